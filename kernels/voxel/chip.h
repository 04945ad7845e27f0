// Conservative coverage of a triangle that lies in 3x3x3 voxels: the tests of Schwarz and Seidel 2010, "Fast parallel
// surface and solid voxelization on GPUs", on nine voxels at a time. Three lanes share a triangle, so a few of them
// cost a warp a third of what their rows would.
#pragma once

#include "kernels/simt/block.h"
#include "kernels/voxel/triangle.h"

namespace warpline::voxel {

class Chip {
 public:
  static constexpr u32 lanes = 3, per_warp = simt::warp_size / lanes;

  // Bit 3y + z for each voxel that is touched at the lane's own x. `triangle` is from the lowest voxel.
  static WL_DEVICE u32 touched(const simt::Warp& warp, const Triangle& triangle) {
    const u32 x = warp.lane % lanes, first = warp.lane - x;
    const auto seen = [&](ivec3 at) { return ivec2(x == 0 ? at.y : at.x, x == 2 ? at.y : at.z); };
    const u32 own = in_shadow(seen(triangle.a), seen(triangle.b), seen(triangle.c));
    const u32 yz = warp.shuffle(own, first), zs = warp.shuffle(own, (first + 1) % simt::warp_size) >> 3 * x & 7;
    const u32 ys = warp.shuffle(own, (first + 2) % simt::warp_size) >> 3 * x;
    return yz & zs * each_row & ((ys & 1) | (ys & 2) << 2 | (ys & 4) << 4) * 7 &
           on_plane(triangle, static_cast<i32>(x));
  }

 private:
  static constexpr u32 each_row = 0b001'001'001;

  // How far a linear function rises within a voxel, given the sum of its positive slopes. The upper faces are open.
  static WL_DEVICE i32 rise(i32 slopes) { return slopes * steps - least(slopes, 1); }

  // Bit 3u + v where `value(u, v)`, in steps, is not negative.
  template <class Value>
  static WL_DEVICE u32 where(Value value) {
    u32 negative = 0;
    WL_UNROLL
    for (i32 i = 8; i >= 0; --i) negative = negative << 1 | static_cast<u32>(value(i / 3 * steps, i % 3 * steps)) >> 31;
    return ~negative;
  }

  static WL_DEVICE u32 in_shadow(ivec2 a, ivec2 b, ivec2 c) {
    const i32 turn = (b.x - a.x) * (c.y - a.y) < (b.y - a.y) * (c.x - a.x) ? -1 : 1;
    const auto edge = [&](ivec2 from, ivec2 to) {
      const ivec2 inward = ivec2(from.y - to.y, to.x - from.x) * turn;
      return ivec3(inward, rise(greatest(inward.x, 0) + greatest(inward.y, 0)) - inward.x * from.x - inward.y * from.y);
    };
    const ivec3 edges[] = {edge(a, b), edge(b, c), edge(c, a)};
    const ivec2 last = glm::max(glm::max(a, b), c) >> step_bits;
    return low_bits(3 * last.x + 3) & low_bits(last.y + 1) * each_row & where([&](i32 u, i32 v) {
             const auto at = [&](ivec3 line) { return line.z + line.x * u + line.y * v; };
             return at(edges[0]) | at(edges[1]) | at(edges[2]);
           });
  }

  static WL_DEVICE u32 on_plane(const Triangle& triangle, i32 x) {
    const ivec3 a = triangle.a, u = triangle.b - a, v = triangle.c - a;
    const Triple<i32> n = Triple<i32>{u.x, u.y, u.z}.cross({v.x, v.y, v.z});
    const i32 height = n.x * (x * steps - a.x) - n.y * a.y - n.z * a.z;
    const i32 up = greatest(n.x, 0) + greatest(n.y, 0) + greatest(n.z, 0);
    const i32 front = height + rise(up), back = rise(up - n.x - n.y - n.z) - height;
    return where([&](i32 y, i32 z) { return (front + n.y * y + n.z * z) | (back - n.y * y - n.z * z); });
  }
};

}  // namespace warpline::voxel
