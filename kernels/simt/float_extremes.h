// The greatest and the least of a warp's floats.
#pragma once

#include "kernels/simt/block.h"
#include "kernels/simt/float_order.h"

namespace warpline::simt {

WL_DEVICE float greatest_in(const Warp& warp, float value) {
  return bit_cast<float>(float_bits_of(warp.max(ordinal_of(bit_cast<u32>(value)))));
}

WL_DEVICE float least_in(const Warp& warp, float value) { return -greatest_in(warp, -value); }

}  // namespace warpline::simt
