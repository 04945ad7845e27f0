// What an open surface's curtains add to the winding number of each centre, as far as the threshold can tell: in
// halves, odd only where it is within the tolerance of an odd half.
#pragma once

#include "kernels/voxel/crossings.h"

namespace warpline::voxel {

// Above the error of the sums, so that a winding number of exactly a half is outside.
inline constexpr float winding_threshold = 0.5005F;

WL_DEVICE i32 halves_in(float turns) {
  return static_cast<i32>(floorf(turns + winding_threshold) + ceilf(turns - winding_threshold));
}
WL_DEVICE bool is_inside(i32 crossings, i32 halves) { return abs(2 * crossings + halves) > 1; }

// A tile has the same halves throughout, or is open, and has a slot for its leaves.
struct alignas(8) TurnTile {
  static constexpr u32 no_slot = ~0U;
  i32 halves;
  u32 slot;
};

// The 8x8x8 centres of a leaf hold their halves above the lowest, one bit in each plane.
struct alignas(16) TurnLeaf {
  static constexpr i32 bits = 3, side = 1 << bits, per_tile = 64;
  struct Plane {
    u8 lines[side][side];  // by y and x
  };
  i32 lowest;
  u32 first_plane, planes;

  static WL_DEVICE u32 place_of(ivec3 voxel) {
    const ivec3 leaf = voxel >> bits & 3;
    return (leaf.y * 4 + leaf.x) * 4 + leaf.z;
  }
};

struct Turns {
  Tiling tiling;
  TurnTile* tiles;   // null for a closed surface
  TurnLeaf* leaves;  // for each slot
  TurnLeaf::Plane* planes;
  u32 slots;

  struct OfTile {
    i32 halves;
    const TurnLeaf* leaves;  // if not all have those halves
  };
  WL_DEVICE OfTile around(ivec3 voxel) const {
    if (tiles == nullptr) return {};
    const TurnTile tile = tiles[tiling.index_of(voxel >> tile_bits)];
    if (tile.slot >= slots) return {tile.halves};
    return {0, leaves + size_t{tile.slot} * TurnLeaf::per_tile};
  }

  // Of the centres from `voxel` to the top of its leaf.
  WL_DEVICE void read_line(const OfTile& tile, ivec3 voxel, i32 (&halves)[TurnLeaf::side]) const {
    const TurnLeaf leaf = tile.leaves != nullptr ? tile.leaves[TurnLeaf::place_of(voxel)] : TurnLeaf{tile.halves};
    WL_UNROLL
    for (i32& own : halves) own = leaf.lowest;
    WL_NO_UNROLL
    for (u32 plane = 0; plane < leaf.planes; ++plane) {
      const i32 line = planes[leaf.first_plane + plane].lines[voxel.y & 7][voxel.x & 7];
      WL_UNROLL
      for (i32 z = 0; z < TurnLeaf::side; ++z) halves[z] += (line >> z & 1) << plane;
    }
  }

  // As `nonzero_word`, for the centres from `voxel` on that are inside.
  template <class Packed>
  WL_DEVICE u32 inside_word(ivec3 voxel, const Packed* crossings, u32 count, i32 start, i32& winding) const {
    const OfTile tile = around(voxel);
    if (all_of(tile.leaves == nullptr, tile.halves == 0)) return nonzero_word(crossings, count, start, winding);
    if (all_of(tile.leaves == nullptr, count == 0)) return is_inside(winding, tile.halves) ? ~0U : 0;
    const i32 below = winding;
    u32 word = 0;
    WL_NO_UNROLL
    for (i32 first = 0; first < tile_side; first += TurnLeaf::side) {
      i32 halves[TurnLeaf::side];
      read_line(tile, voxel + ivec3(0, 0, first), halves);
      winding = below;
      WL_NO_UNROLL
      for (u32 i = 0; i < count; ++i) {
        const i32 height = crossings[i] / 2 - start - first, change = crossings[i] % 2 * 2 - 1;
        WL_UNROLL
        for (i32 z = 0; z < TurnLeaf::side; ++z) halves[z] += z >= height ? 2 * change : 0;
        winding += change;
      }
      WL_UNROLL
      for (i32 z = 0; z < TurnLeaf::side; ++z) word |= is_inside(below, halves[z]) ? 1U << (first + z) : 0;
    }
    return word;
  }
};

}  // namespace warpline::voxel
