// The GPU memory of one stream. Small blocks are kept for reuse, as cudaFree waits for every stream of the GPU.
// Large ones still go through it, so no memory is unmapped under a caller's kernel that reads a result.
#pragma once

#include <map>
#include <mutex>

namespace warpline::simt::cuda {

class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  ~Memory() { free_kept(); }

  // On the current GPU. Null when it is full.
  void* take(size_t bytes);
  void give(void* memory, size_t bytes);

 private:
  void free_kept();

  std::mutex mutex_;
  std::multimap<size_t, void*> kept_;
  size_t kept_bytes_ = 0;
};

}  // namespace warpline::simt::cuda
