#include "kernels/simt/cuda_fetch.h"
#include "kernels/simt/cuda_graph.h"

namespace warpline::simt::cuda {
namespace {

__global__ void copy_words(u32* to, const u32* from, size_t count) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) to[i] = from[i];
}

}  // namespace

void fetch_words(cudaStream_t stream, u32* mailbox, const u32* device, size_t count) {
  constexpr u32 threads = 256;
  void* arguments[] = {static_cast<void*>(&mailbox), static_cast<void*>(&device), &count};
  check(cudaLaunchKernel(reinterpret_cast<const void*>(copy_words), static_cast<u32>(divide_up<size_t>(count, threads)),
                         threads, arguments, 0, stream),
        "reading counters");
}

}  // namespace warpline::simt::cuda
