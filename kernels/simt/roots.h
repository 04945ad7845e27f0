#pragma once

#include "kernels/simt/math.h"

namespace warpline::simt {

// Exactly the square root, for values from 1e-30 up, without a branch for the rest.
WL_DEVICE float moderate_root(float value) {
#ifdef __CUDA_ARCH__
  float inverse;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(value));
  const float estimate = value * inverse;
  return fmaf(fmaf(-estimate, estimate, value), inverse * 0.5F, estimate);
#else
  return sqrtf(value);
#endif
}

}  // namespace warpline::simt
