// Numbers the set voxels.
#pragma once

#include "kernels/simt/atomic.h"
#include "kernels/voxel/grid.h"

namespace warpline::voxel {

// Runs over the bricks. Summing `before_brick` then gives ranks; without it, this only counts.
struct CountVoxels {
  Ranks ranks;
  u64* total;

  WL_DEVICE void operator()(size_t brick) const {
    u32 count = 0;
    const size_t first = ranks.bits.first_slot(brick);
    for (size_t slot = first; slot < first + brick_words && !ranks.bits.has_no_words(brick); slot += 4) {
      const Words words = *reinterpret_cast<const Words*>(ranks.bits.words + slot);
      struct alignas(8) Counts {
        u16 at[4];
      } before;
      WL_UNROLL
      for (u32 i = 0; i < 4; ++i) {
        before.at[i] = static_cast<u16>(count);
        count += popcount(words.at[i]);
      }
      // Only a word with voxels is ever asked for its rank.
      if (ranks.before_word != nullptr && count != before.at[0]) {
        *reinterpret_cast<Counts*>(ranks.before_word + slot) = before;
      }
    }
    if (ranks.before_brick != nullptr) ranks.before_brick[brick] = count;
    if (count != 0) simt::atomic_add(total, count);
  }
};

}  // namespace warpline::voxel
