// Floats as unsigned integers in the same order. -0 equals +0, and all NaNs are equal and come last.
#pragma once

#include "kernels/simt/block.h"

namespace warpline::simt {

WL_DEVICE u32 ordinal_of(u32 float_bits) {
  // The sum turns -0 into +0. On a GPU it also turns every NaN into 0x7FFFFFFF.
  const float sum = bit_cast<float>(float_bits) + 0.0F;
#ifndef __CUDA_ARCH__
  if (std::isnan(sum)) return ~0U;
#endif
  return bit_cast<u32>(sum) ^ (static_cast<u32>(bit_cast<i32>(sum) >> 31) | 1U << 31);
}

WL_DEVICE u32 float_bits_of(u32 ordinal) { return ordinal >> 31 != 0 ? ordinal ^ 1U << 31 : ~ordinal; }

WL_DEVICE float greatest_in(const Warp& warp, float value) {
  return bit_cast<float>(float_bits_of(warp.max(ordinal_of(bit_cast<u32>(value)))));
}

WL_DEVICE float least_in(const Warp& warp, float value) { return -greatest_in(warp, -value); }

}  // namespace warpline::simt
