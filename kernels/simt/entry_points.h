// Turns a kernel struct into the entry points of both executors, when the library is built or at run time.
#pragma once

#include "kernels/simt/block.h"

#ifndef __CUDACC_RTC__
#include "kernels/simt/fibers.h"
#endif

namespace warpline::simt {

struct CpuBlock {
  uvec3 index;
  u32 count;
  u64 shuffle_seed;
};

// Adapts a functor of an index to a launch. It has no barriers, so the CPU runs it as a plain loop.
template <class Body>
struct ForEachIndex {
  static constexpr u32 threads = 256;
  Body body;
  size_t count;

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    const size_t index = size_t{block.x} * threads + thread;
    if (index < count) body(index);
  }
};

// Asking for more blocks on a multiprocessor caps a thread's registers.
template <class Kernel>
constexpr u32 wanted_residency() {
  if constexpr (requires { Kernel::blocks_per_processor; }) return Kernel::blocks_per_processor;
  return 0;
}

// The same for a functor of (x, y, layer), in square blocks.
template <class Body>
struct ForEachPixel {
  static constexpr u32 side = 16;
  static constexpr u32 threads = side * side;
  static constexpr u32 blocks_per_processor = wanted_residency<Body>();
  Body body;
  uvec3 extent;

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    const uvec3 pixel(block.x * side + thread % side, block.y * side + thread / side, block.z);
    if (pixel.x < extent.x && pixel.y < extent.y) body(pixel);
  }
};

namespace detail {

template <class Kernel>
concept Cooperative = requires { typename Kernel::Shared; };

template <class Kernel>
concept StartsEarly = Kernel::starts_early;

template <class Kernel>
constexpr u32 shared_bytes() {
  if constexpr (Cooperative<Kernel>) return sizeof(typename Kernel::Shared);
  return 0;
}

#ifndef __CUDACC_RTC__
template <class Kernel>
void run_on_cpu(const void* arguments, const CpuBlock& block) {
  const Kernel& kernel = *static_cast<const Kernel*>(arguments);
  if constexpr (Cooperative<Kernel>) {
    struct Context {
      const Kernel* kernel;
      const CpuBlock* block;
      typename Kernel::Shared shared;
    } context;
    context.kernel = &kernel;
    context.block = &block;
    if (block.shuffle_seed != 0) std::memset(static_cast<void*>(&context.shared), 0xCD, sizeof(context.shared));
    const auto body = [](void* opaque, u32 thread) {
      auto& own = *static_cast<Context*>(opaque);
      Block view{own.block->index.x, own.block->count, thread, Kernel::threads, thread / warp_size};
      (*own.kernel)(view, own.shared);
    };
    cpu::run_threads(Kernel::threads, body, &context, block.shuffle_seed);
  } else {
    for (u32 thread = 0; thread < Kernel::threads; ++thread) kernel(block.index, thread);
  }
}
#endif

#ifdef __CUDACC__
// Data-centre GPUs hold 2048 threads on a multiprocessor. The others can be relied on for half as many.
template <class Kernel>
constexpr u32 possible_residency() {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  return wanted_residency<Kernel>();
#else
  return least(wanted_residency<Kernel>(), 1024 / greatest(Kernel::threads, 64U));
#endif
}

template <class Kernel>
__global__ __launch_bounds__(Kernel::threads,
                             possible_residency<Kernel>()) void run_on_gpu(const __grid_constant__ Kernel kernel) {
  if constexpr (!StartsEarly<Kernel>) await_previous_launch();
  if constexpr (Cooperative<Kernel>) {
    extern __shared__ __align__(16) unsigned char shared_memory[];
    const u32 thread = threadIdx.x;
    __builtin_assume(thread < Kernel::threads);
    // The shuffle tells the compiler that the lanes agree, so what follows from it is held once for the warp.
    const u32 warp = Kernel::threads == warp_size ? 0 : __shfl_sync(~0U, thread / warp_size, 0);
    Block block{blockIdx.x, gridDim.x, thread, Kernel::threads, warp};
    kernel(block, *reinterpret_cast<typename Kernel::Shared*>(shared_memory));
  } else {
    kernel(uvec3(blockIdx.x, blockIdx.y, blockIdx.z), threadIdx.x);
  }
  // Later launches wait for this one alone, so it must not end before its predecessor.
  if constexpr (StartsEarly<Kernel>) await_previous_launch();
}
#endif

}  // namespace detail

}  // namespace warpline::simt
