// How one thread sorts the fragments of a pixel.
#pragma once

#include "kernels/abuffer/layer.h"
#include "kernels/abuffer/networks.h"

namespace warpline::abuffer {

// One thread sorts and resolves a pixel up to this depth. Deeper ones go through device memory, where many threads can.
inline constexpr u32 deepest_for_thread = 64;

// An insertion sort. A network first takes the first eight, or in a long list every set of eight that lie evenly
// apart.
WL_DEVICE void sort_nearest_first(i64* layers, u32 count) {
  constexpr u32 in_registers = 8;
  const u32 stride = count > 2 * in_registers ? divide_up(count, in_registers) : 1;
  const u32 networks = count > in_registers / 2 ? stride : 0;
  WL_NO_UNROLL
  for (u32 first = 0; first < networks; ++first) {
    i64 held[in_registers];
    WL_UNROLL
    for (u32 i = 0; i < in_registers; ++i) {
      held[i] = first + i * stride < count ? layers[first + i * stride] : farthest_layer;
    }
    sort_registers(held);
    WL_UNROLL
    for (u32 i = 0; i < in_registers; ++i) {
      if (first + i * stride < count) layers[first + i * stride] = held[in_registers - 1 - i];
    }
  }
  WL_NO_UNROLL
  for (u32 i = networks == 1 ? in_registers : 1; i < count; ++i) {
    const i64 own = layers[i];
    i64* place = layers + i;
    WL_NO_UNROLL
    for (; place != layers && place[-1] < own; --place) *place = place[-1];
    *place = own;
  }
}

}  // namespace warpline::abuffer
