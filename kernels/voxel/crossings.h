// Where triangles cross the lines through voxel centres. A line that meets an edge is moved by (e, e^2) for an
// infinitesimal e, so it crosses a closed surface once wherever it passes through it.
#pragma once

#include "kernels/voxel/conservative.h"

namespace warpline::voxel {

// The first voxel whose centre is at or above `at`.
WL_DEVICE ivec3 next_centre(ivec3 at) { return (at + (centre - 1)) >> step_bits; }

// Finds on each line along z the voxel that holds the crossing, or else the first whose centre is at or above it.
template <class Number, bool Holding>
struct CrossingShape {
  Outline<Number> xy;
  Plane<Number> plane;
  Number below;  // the plane's function one voxel under the box
  bool lower_middle, entering, edge_on;

  WL_DEVICE void prepare(const Corners<Number>& corners, u32 /*variant*/) {
    Triple<Number> n = corners.normal;
    entering = n.z < 0;
    edge_on = n.z == 0;
    lower_middle = xy.template set<0, 1>(corners, n.z < 0, [](Number inward_u, Number inward_v) {
      return margin<Number>((inward_u != 0 ? inward_u : inward_v) <= 0);
    });
    if (n.z < 0) n = {-n.x, -n.y, -n.z};
    below = plane.set(n, corners.at[0]).plus(Holding ? plus_product<Number>(-1, n.z, centre) : 0) - n.z;
  }

  // Calls `visit(voxel)`. A voxel below or above the box is given as the one next to it.
  template <class Visit>
  WL_DEVICE void for_each(const Row& row, Visit visit) const {
    const Number x = number<Number>(static_cast<i32>(row.x));
    const Run ys = xy.narrow(Run::up_to(row.length), x * steps, lower_middle);
    if (any_of(ys.empty(), edge_on)) return;
    const Plane<Number> own = plane;
    Number value = plus_product(plus_product(below, own.per_x, x), own.per_y, number<Number>(ys.first - cut_zero));
    WL_NO_UNROLL
    for (i32 y = ys.first - cut_zero; y < ys.end - cut_zero; ++y, value += own.per_y) {
      const i32 z = clamped(own.cut(value), cut_zero, cut_zero + static_cast<i32>(row.depth) + 1) - cut_zero - 1;
      visit(row.corner + ivec3(row.x, y, z));
    }
  }
};

//   sink:  void operator()(ivec3 voxel, bool entering) const  gets the first voxel whose centre is at or above the
//          crossing. Its z is 0 for a crossing below the grid, and the grid's size for one above.
struct Crossings {
  static constexpr bool projects_along_z = true;
  template <class Number>
  using Shape = CrossingShape<Number, false>;
  ivec3 size;

  WL_DEVICE Box box_of(const Triangle& triangle) const {
    Box box{next_centre(triangle.lowest()), next_centre(triangle.highest())};
    box.low.z = least(box.low.z, size.z - 1);
    box.high.z = greatest(box.high.z, 0) + 1;
    return box.clipped_to({ivec3(0), size});
  }

  WL_DEVICE bool meets_lines(const Triangle& triangle) const { return !box_of(triangle).empty(); }

  static WL_DEVICE Piece piece(const Triangle& triangle, const Box& box, u32 /*index*/) { return {triangle, box}; }

  template <class Number, class Sink>
  WL_DEVICE void draw_row(const Shape<Number>& shape, const Row& row, const Sink& sink) const {
    const bool entering = shape.entering;
    shape.for_each(row, [&](ivec3 voxel) {
      voxel.z = greatest(voxel.z, 0);
      if (any_of(static_cast<u32>(voxel.z - row.corner.z) < row.depth, voxel.z == size.z)) sink(voxel, entering);
    });
  }
};

WL_DEVICE u32 packed_crossing(u32 z, bool entering) { return 2 * z + (entering ? 1 : 0); }

// The centres from `start` on whose winding number is not 0. `winding` is taken from below all the crossings to above
// them. Each centre counts modulo 32 in one bit of five words, so there may be 15 crossings, or 31 from a winding of 0.
template <class Packed>
WL_DEVICE u32 nonzero_word(const Packed* crossings, u32 count, u32 start, i32& winding) {
  if (count == 0) return winding != 0 ? ~0U : 0;
  const i32 near = clamped(winding, -16, 16);
  u32 digits[5];
  WL_UNROLL
  for (u32 i = 0; i < 5; ++i) digits[i] = (near >> i & 1) != 0 ? ~0U : 0;
  for (u32 i = 0; i < count; ++i) {
    const u32 crossing = crossings[i], leaving = crossing % 2 - 1;
    u32 carry = bits_from(greatest(crossing / 2, start) - start);
    WL_UNROLL
    for (u32& digit : digits) {
      digit ^= carry;
      carry &= ~(digit ^ leaving);
    }
    winding += static_cast<i32>(leaving | 1);
  }
  return digits[0] | digits[1] | digits[2] | digits[3] | digits[4];
}

// The voxels in which a triangle crosses one of the three lines through the centre. A path from centre to centre by
// faces runs along those lines, so the result is 6-separating (Laine 2013, "A topological approach to voxelization").
struct Thin {
  static constexpr bool projects_along_z = false;
  static constexpr u32 capped = 4;  // beside the turns in a variant: it ends on the far face, in the last voxel
  template <class Number>
  using Shape = CrossingShape<Number, true>;
  ivec3 size;

  WL_DEVICE Box box_of(const Triangle& triangle) const { return Conservative{size}.box_of(triangle); }

  static WL_DEVICE bool meets_lines(const Triangle& triangle) {
    const ivec3 spans(glm::notEqual(next_centre(triangle.lowest()), next_centre(triangle.highest())));
    return spans.x + spans.y + spans.z >= 2;
  }

  WL_DEVICE Piece piece(Triangle triangle, Box box, u32 turns) const {
    ivec3 sides = size;
    WL_NO_UNROLL
    for (u32 turn = 0; turn < turns; ++turn) {
      triangle = triangle.turned();
      box = {Triangle::turned(box.low), Triangle::turned(box.high)};
      sides = Triangle::turned(sides);
    }
    const Box lines{{ivec2(next_centre(triangle.lowest())), 0}, {ivec2(next_centre(triangle.highest())), sides.z}};
    const bool is_capped = all_of(box.high.z == sides.z, triangle.highest().z == sides.z * steps);
    return {triangle, lines.clipped_to(box), turns | (is_capped ? capped : 0), turns == 2 || box.empty()};
  }

  template <class Number, class Sink>
  WL_DEVICE void draw_row(const Shape<Number>& shape, const Row& row, const Sink& sink) const {
    const u32 turns = row.variant % capped;
    const i32 top = row.corner.z + static_cast<i32>(row.depth - row.variant / capped);
    shape.for_each(row, [&](ivec3 voxel) {
      voxel.z = least(voxel.z, top);
      if (static_cast<u32>(voxel.z - row.corner.z) >= row.depth) return;
      if (turns != 0) voxel = Triangle::turned(voxel);
      sink(turns == 1 ? Triangle::turned(voxel) : voxel, 1, row.id);
    });
  }
};

}  // namespace warpline::voxel
