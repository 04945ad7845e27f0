// Copies of floats from device to shared memory that pass through no register. `await_copies` waits for them.
#pragma once

#include "kernels/simt/copying.h"

namespace warpline::simt {

// One float or four; both addresses are aligned to their size.
template <int Count = 1>
WL_DEVICE void start_copy(float* shared, const float* source) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const auto target = static_cast<u32>(__cvta_generic_to_shared(shared));
  if constexpr (Count == 4) {  // NOLINT(bugprone-branch-clone): the instructions differ.
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(__cvta_generic_to_global(source)));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(target), "l"(__cvta_generic_to_global(source)));
  }
#else
  for (int i = 0; i < Count; ++i) shared[i] = source[i];
#endif
}

}  // namespace warpline::simt
