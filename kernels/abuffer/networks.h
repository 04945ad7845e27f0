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

// Sorts a bitonic sequence.
template <u32 Count>
WL_DEVICE void merge_registers(u32 (&values)[Count]) {
  WL_UNROLL
  for (u32 step = Count / 2; step > 0; step /= 2) {
    WL_UNROLL
    for (u32 i = 0; i < Count; ++i) {
      if ((i & step) != 0) continue;
      const u32 first = values[i], second = values[i | step];
      values[i] = least(first, second);
      values[i | step] = greatest(first, second);
    }
  }
}

WL_DEVICE u32 either_end(u32 one, u32 other, bool lower) { return lower ? least(one, other) : greatest(one, other); }

// With the lane whose number differs in the bits of `flipped`. The one without `lower_bit` keeps the lesser values.
template <u32 Count>
WL_DEVICE void exchange_across_lanes(const simt::Warp& warp, u32 (&values)[Count], u32 flipped, u32 lower_bit,
                                     bool mirrored) {
  u32 others[Count];
  WL_UNROLL
  for (u32 i = 0; i < Count; ++i) others[i] = warp.shuffle_xor(values[mirrored ? Count - 1 - i : i], flipped);
  WL_UNROLL
  for (u32 i = 0; i < Count; ++i) values[i] = either_end(values[i], others[i], (warp.lane & lower_bit) == 0);
}

// Afterwards lane 0 has the least values, in order, lane 1 the next, and so on.
template <u32 Count>
WL_DEVICE void sort_across_lanes(const simt::Warp& warp, u32 (&values)[Count]) {
  sort_registers(values);
  WL_UNROLL
  for (u32 level = 0; level < 5; ++level) {
    exchange_across_lanes(warp, values, (2U << level) - 1, 1U << level, true);
    WL_UNROLL
    for (u32 step = 1; step <= level; ++step) {
      exchange_across_lanes(warp, values, 1U << (level - step), 1U << (level - step), false);
    }
    merge_registers(values);
  }
}

}  // namespace warpline::abuffer
