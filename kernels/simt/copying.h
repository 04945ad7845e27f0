// Loads that need no register to land in, so that a warp can have any number of them under way.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::simt {

// Four words from device to shared memory, both aligned to 16 bytes.
WL_DEVICE void start_copy(u32* shared, const u32* source) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(static_cast<u32>(__cvta_generic_to_shared(shared))),
               "l"(__cvta_generic_to_global(source))
               : "memory");
#else
  for (u32 i = 0; i < 4; ++i) shared[i] = source[i];
#endif
}

// Waits for this thread's copies.
WL_DEVICE void await_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace warpline::simt
