// A unit is what one warp of setup works on: a cluster, or a part of one. These are its snapped vertices, and the
// primitives that are still to be drawn.
#pragma once

#include "kernels/raster/mesh.h"
#include "kernels/voxel/chip.h"
#include "kernels/voxel/speck.h"

namespace warpline::voxel {

inline constexpr u32 unit_rounds = raster::cluster_primitives / simt::warp_size;
static_assert(raster::cluster_vertices == raster::cluster_primitives);

// It lives in shared memory. The functions that sift `count` candidates give the number that are left.
struct Unit {
  struct alignas(16) Corner {
    ivec3 at;
  } corners[raster::cluster_vertices];
  raster::PackedPrimitive candidates[raster::cluster_primitives];

  WL_DEVICE Triangle triangle_of(raster::PackedPrimitive primitive) const {
    const auto corner = [&](u32 which) { return Corner(corners[primitive.corner(which)]).at; };
    return {corner(0), corner(1), corner(2)};
  }

  // Whether many triangles are smaller than a voxel, judged by one edge of some.
  WL_DEVICE bool looks_fine(const simt::Warp& warp, u32 count) const {
    const Triangle sample = triangle_of(candidates[warp.lane * count / simt::warp_size]);
    return popcount(warp.ballot(largest_of(glm::abs(sample.a - sample.b)) < steps * 3 / 4)) >= 12;
  }

  // Keeps those for which `test(triangle)` holds.
  template <class Test>
  WL_DEVICE u32 sift(const simt::Warp& warp, u32 count, Test test) {
    u32 kept = 0;
    WL_NO_UNROLL
    for (u32 first = 0; first < count; first += simt::warp_size) {
      const raster::PackedPrimitive candidate = candidates[first + warp.lane];
      const bool keep = first + warp.lane < count && test(triangle_of(candidate));
      warp.sync();
      kept = append_if(warp, kept, candidate, keep);
    }
    warp.sync();
    return kept;
  }

  // Draws the conservative coverage of what lies in 2x2x2 voxels, and of a few in 3x3x3. `cells` has room for a word
  // for each vertex.
  template <class Sink>
  WL_DEVICE u32 draw_specks(const simt::Warp& warp, u32 vertices, u32 count, ivec3 size, u32* cells, const Sink& sink) {
    if (!draw_vertices(warp, vertices, size, cells, sink)) return count;
    i32 farthest = 0;
    const u32 left_over = sift(warp, drop_within_two_voxels(warp, count, cells), [&](const Triangle& triangle) {
      const ivec3 low = triangle.lowest() >> step_bits;
      const Triangle around = triangle.from(low + 1);
      const bool is_inside = all_of(least(low.x, low.y, low.z) >= 0, largest_of(triangle.highest() - size * steps) < 0);
      const i32 reach = is_inside ? largest_of(around.highest()) : max_coordinate;
      farthest = greatest(farthest, reach);
      if (reach >= steps) return true;
      const Speck speck = Speck::of(around);
      for (u32 left = speck.is_tied ? 0 : speck.beside_corners; left != 0;) {
        const u32 octant = take_highest_bit(left);
        sink.set(low + ivec3(octant & 1, octant >> 1 & 1, octant >> 2));
      }
      return speck.is_tied;
    });
    if (warp.any(any_of(farthest >= 2 * steps, left_over > 3 * Chip::per_warp))) return left_over;
    draw_chips(warp, left_over, sink);
    return 0;
  }

 private:
  static constexpr u32 outside = ~0U;  // the cell of a vertex that is not in the grid

  template <class Sink>
  WL_DEVICE void draw_chips(const simt::Warp& warp, u32 count, const Sink& sink) const {
    WL_NO_UNROLL
    for (u32 first = 0; first < count; first += Chip::per_warp) {
      const u32 end = least(first + Chip::per_warp, count), own = first + warp.lane / Chip::lanes;
      const Triangle triangle = triangle_of(candidates[least(own, end - 1)]);
      const ivec3 low = triangle.lowest() >> step_bits;
      const u32 touched = Chip::touched(warp, triangle.from(low));
      ivec3 voxel = low + ivec3(warp.lane % Chip::lanes, 0, 0);
      for (u32 left = own < end ? touched : 0; left != 0; left >>= 3, ++voxel.y) {
        if ((left & 7) != 0) sink(voxel, left & 7, 0);
      }
    }
  }

  WL_DEVICE u32 append_if(const simt::Warp& warp, u32 kept, raster::PackedPrimitive candidate, bool keep) {
    const u32 keepers = warp.ballot(keep);
    if (keep) candidates[kept + popcount(keepers & warp.lanes_below())] = candidate;
    return kept + popcount(keepers);
  }

  // Gives each its cell too. False, with nothing drawn, unless all are close together.
  template <class Sink>
  WL_DEVICE bool draw_vertices(const simt::Warp& warp, u32 vertices, ivec3 size, u32* cells, const Sink& sink) const {
    const ivec3 base = (corners[0].at >> step_bits) - 256;
    ivec3 voxels[unit_rounds];
    u32 spread = 0;
    WL_UNROLL
    for (u32 round = 0; round < unit_rounds; ++round) {
      const u32 i = round * simt::warp_size + warp.lane;
      voxels[round] = Corner(corners[least(i, vertices - 1)]).at >> step_bits;
      const uvec3 near(voxels[round] - base);
      spread |= near.x | near.y | near.z;
      cells[i] = Bits{{size}}.contains(voxels[round]) ? (near.x << 20) + (near.y << 10) + near.z : outside;
    }
    if (warp.any(spread >= 512)) return false;
    warp.sync();
    // Atomics on one word take turns, so a vertex leaves its voxel to either of the two before it.
    WL_UNROLL
    for (u32 round = 0; round < unit_rounds; ++round) {
      const u32 i = round * simt::warp_size + warp.lane;
      const bool is_new = i < 2 || all_of(cells[i] != cells[i - 1], cells[i] != cells[i - 2]);
      if (all_of(is_new, cells[i] != outside)) sink.set(voxels[round]);
    }
    return true;
  }

  // A triangle in one voxel, or in two that share a face, touches just those of its corners. In a fine mesh, most do.
  WL_DEVICE u32 drop_within_two_voxels(const simt::Warp& warp, u32 count, const u32* cells) {
    raster::PackedPrimitive own[unit_rounds];
    bool keep[unit_rounds];
    WL_UNROLL
    for (u32 round = 0; round < unit_rounds; ++round) {
      own[round] = candidates[round * simt::warp_size + warp.lane];
      const u32 a = cells[own[round].corner(0)], b = cells[own[round].corner(1)], c = cells[own[round].corner(2)];
      const u32 last = greatest(a, b, c), span = last - least(a, b, c);
      // Cells that are one step apart on an axis, with the third equal to either.
      const bool within_two = all_of((span & (~0x100401 | (span - 1))) == 0, any_of(a == b, b == c, c == a));
      keep[round] = all_of(round * simt::warp_size + warp.lane < count, any_of(!within_two, last == outside));
    }
    warp.sync();
    u32 kept = 0;
    WL_UNROLL
    for (u32 round = 0; round < unit_rounds; ++round) kept = append_if(warp, kept, own[round], keep[round]);
    warp.sync();
    return kept;
  }
};

}  // namespace warpline::voxel
