// A grid as an array of shape (X, Y, Z).
#pragma once

#include "kernels/voxel/grid.h"

namespace warpline::voxel {

WL_DEVICE ivec3 voxel_at(size_t index, ivec3 size) {
  const auto line = static_cast<u32>(index / size.z);
  return {line / size.y, line % size.y, index % size.z};
}

// Sixteen bytes of 0 or 1 for each index. `cells` has room for whole sixteens.
struct SpreadBits {
  static constexpr u32 cells_each = sizeof(Words);
  Bits bits;
  Words* cells;

  WL_DEVICE void operator()(size_t index) const {
    const ivec3 size = bits.size();
    u32 set = 0;
    ivec3 at = voxel_at(index * cells_each, size);
    for (i32 done = 0; done < static_cast<i32>(cells_each);) {
      set |= bits.word(at) >> (at.z & 31) << done;
      const i32 run = least(32 - (at.z & 31), size.z - at.z);
      done += run;
      at.z += run;
      if (at.z == size.z) at = at.y + 1 < size.y ? ivec3(at.x, at.y + 1, 0) : ivec3(at.x + 1, 0, 0);
    }
    const auto spread = [&](u32 first) { return (set >> first & 15) * 0x00204081 & 0x01010101; };
    cells[index] = {{spread(0), spread(4), spread(8), spread(12)}};
  }
};

// One word of a voxel's value for each index.
struct SpreadValues {
  Bits bits;
  Ranks ranks;
  const u32* values;
  u32 value_count, channels, unset;
  u32* cells;

  WL_DEVICE void operator()(size_t index) const {
    const ivec3 at = voxel_at(index / channels, bits.size());
    const u32 rank = bits.is_set(at) ? ranks.at_or_beside(at) : Ranks::none;
    cells[index] = rank < value_count ? values[size_t{rank} * channels + index % channels] : unset;
  }
};

}  // namespace warpline::voxel
