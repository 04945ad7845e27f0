#include "kernels/simt/cuda_memory.h"

#include <bit>

#include "kernels/simt/cuda_graph.h"

namespace warpline::simt::cuda {
namespace {

constexpr size_t largest_kept = 16 << 20, most_kept = 128 << 20;

// Two sizes to each power of two, so that meshes of about one size share blocks.
size_t block_size(size_t bytes) {
  if (bytes > largest_kept) return bytes;
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 2, 512);
  return divide_up(bytes, step) * step;
}

}  // namespace

void* Memory::take(size_t bytes) {
  const size_t size = block_size(bytes);
  const std::scoped_lock lock(mutex_);
  if (const auto kept = kept_.extract(size)) {
    kept_bytes_ -= size;
    return kept.mapped();
  }
  void* memory = nullptr;
  cudaError_t status = cudaMalloc(&memory, size);
  if (status == cudaErrorMemoryAllocation) {
    free_kept();
    status = cudaMalloc(&memory, size);
    cudaGetLastError();
  }
  if (status == cudaErrorMemoryAllocation) return nullptr;
  check(status, "allocating memory");
  return memory;
}

void Memory::give(void* memory, size_t bytes) {
  const size_t size = block_size(bytes);
  if (size > largest_kept) {
    cudaFree(memory);
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (kept_bytes_ + size > most_kept) free_kept();
  kept_.emplace(size, memory);
  kept_bytes_ += size;
}

void Memory::free_kept() {
  for (const auto& [size, memory] : kept_) cudaFree(memory);
  kept_.clear();
  kept_bytes_ = 0;
}

}  // namespace warpline::simt::cuda
