// Arithmetic on doubles that keeps clear of the GPU's slow conversions and divisions.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::simt {

WL_DEVICE double exact_double(i32 value) {
#ifdef __CUDA_ARCH__
  return __hiloint2double(0x43300000, value ^ static_cast<i32>(0x80000000)) - 0x1.000008p52;
#else
  return value;
#endif
}

// Within a unit in the last place, for magnitudes from 1e-300 to 1e300.
WL_DEVICE double quick_reciprocal(double value) {
#ifdef __CUDA_ARCH__
  double estimate;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(value));
  const double error = fma(-value, estimate, 1.0);
  return fma(estimate, fma(error, error, error), estimate);
#else
  return 1 / value;
#endif
}

// With `raised_zero` added, a double's high word is `raised_zero_word` plus its floor, up to magnitudes of 2^19.
// Beyond those, the word is at least as far out, on the same side.
inline constexpr double raised_zero = 0x1.8p20;
inline constexpr i32 raised_zero_word = 0x41380000;

WL_DEVICE i32 high_word(double value) { return static_cast<i32>(bit_cast<i64>(value) >> 32); }

// A sum whose floor is that of  a * b + whole,  which is below 2^53.
WL_DEVICE double fma_down(double a, double b, double whole) {
#ifdef __CUDA_ARCH__
  return __fma_rd(a, b, whole);
#else
  return std::floor(a * b) + whole;
#endif
}

}  // namespace warpline::simt
