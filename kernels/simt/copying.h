// Loads that need no register to land in, so that a warp can have any number of them under way.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::simt {

// One word or four from device to shared memory. Both addresses are aligned to their size.
template <int Count = 1, class Word>
WL_DEVICE void start_copy(Word* shared, const Word* source) {
  static_assert(sizeof(Word) == 4);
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

// Waits for this thread's copies.
WL_DEVICE void await_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace warpline::simt
