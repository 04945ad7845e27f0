// Sorting networks on registers (Batcher 1968): odd-even merges within a thread, and bitonic ones across a warp.
#pragma once

#include "kernels/simt/block.h"

namespace warpline::abuffer {

// Ascending. `Count` is a power of two.
template <u32 Run = 1, u32 Step = 1, class T, u32 Count>
WL_DEVICE void sort_registers(T (&values)[Count]) {
  if constexpr (Run < Count) {
    WL_UNROLL
    for (u32 i = Step % Run; i < Count - Step; ++i) {
      if ((i - Step % Run) / Step % 2 != 0 || i / (2 * Run) != (i + Step) / (2 * Run)) continue;
      const T first = values[i], second = values[i + Step];
      values[i] = second < first ? second : first;
      values[i + Step] = second < first ? first : second;
    }
    sort_registers<(Step > 1 ? Run : 2 * Run), (Step > 1 ? Step / 2 : 2 * Run)>(values);
  }
}

// Afterwards lane 0 has the least values, in order, lane 1 the next, and so on.
template <u32 Count>
WL_DEVICE void sort_across_lanes(const simt::Warp& warp, u32 (&values)[Count]) {
  const auto exchange = [&](u32 partner, u32 lower_bit, bool mirrored) {
    u32 others[Count];
    WL_UNROLL
    for (u32 i = 0; i < Count; ++i) others[i] = warp.shuffle_xor(values[mirrored ? Count - 1 - i : i], partner);
    WL_UNROLL
    for (u32 i = 0; i < Count; ++i) {
      values[i] = (warp.lane & lower_bit) == 0 ? least(values[i], others[i]) : greatest(values[i], others[i]);
    }
  };
  sort_registers(values);
  WL_UNROLL
  for (u32 level = 0; level < 5; ++level) {
    exchange((2U << level) - 1, 1U << level, true);
    WL_UNROLL
    for (u32 step = 1; step <= level; ++step) exchange(1U << (level - step), 1U << (level - step), false);
    sort_registers(values);
  }
}

}  // namespace warpline::abuffer
