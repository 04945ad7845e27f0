// Functions for `MapWords`, which make one grid from others.
#pragma once

#include "kernels/voxel/grid.h"

namespace warpline::voxel {

// For each voxel of the word `own`, which starts at `at`, whether the voxel across one of its faces is set.
WL_DEVICE u32 neighbours(const Bits& bits, ivec3 at, u32 own, i32 face) {
  if (face < 4) return bits.word(at + Ranks::across(face));
  const u32 next = bits.word(at + 32 * Ranks::across(face));
  return face == 4 ? own << 1 | next >> 31 : own >> 1 | next << 31;
}

struct Union {
  Bits one, other;
  WL_DEVICE u32 operator()(ivec3 at) const { return one.word(at) | other.word(at); }
};

// Drops the voxels whose six neighbours are all set.
struct Hollow {
  Bits bits;

  WL_DEVICE u32 operator()(ivec3 at) const {
    const u32 own = bits.word(at);
    if (own == 0) return 0;
    u32 hidden = own;
    WL_UNROLL
    for (i32 face = 0; face < 6; ++face) hidden &= neighbours(bits, at, own, face);
    return own & ~hidden;
  }
};

// A voxel for each 2x2x2, set if any of those is.
struct Halve {
  Bits finer;

  WL_DEVICE u32 operator()(ivec3 at) const {
    u32 word = 0;
    WL_UNROLL
    for (i32 half = 0; half < 2; ++half) {
      u32 bits = 0;
      WL_UNROLL
      for (i32 i = 0; i < 4; ++i) bits |= finer.word(at * 2 + ivec3(i % 2, i / 2, 32 * half));
      bits = (bits | bits >> 1) & 0x55555555;
      WL_UNROLL
      for (u32 gap = 1; gap < 16; gap *= 2) bits = (bits | bits >> gap) & ~0U / ((1U << (2 * gap)) + 1);
      word |= bits << (16 * half);
    }
    return word;
  }
};

// Drops the voxels whose value is false: a target of bits.
struct KeepWhere {
  Bits bits;
  Ranks ranks;
  const bool* values;
  u32 count;

  WL_DEVICE u32 operator()(ivec3 at) const {
    u32 word = bits.word(at);
    for (u32 valued = word & ranks.bits.word(at); valued != 0;) {
      const u32 z = take_highest_bit(valued);
      const u32 rank = ranks.of(at + ivec3(0, 0, z));
      if (rank < count && !values[rank]) word ^= 1U << z;
    }
    return word;
  }
};

}  // namespace warpline::voxel
