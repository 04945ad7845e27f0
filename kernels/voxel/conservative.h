// Every voxel that a triangle touches: the separating-axis test in the form of Schwarz and Seidel 2010, "Fast parallel
// surface and solid voxelization on GPUs", solved for whole runs along z.
//
//   sink:  void operator()(ivec3 voxel, u32 bits, u32 id) const  sets voxels upwards from `voxel`
#pragma once

#include "kernels/voxel/rows.h"

namespace warpline::voxel {

struct Conservative {
  static constexpr bool projects_along_z = false;
  ivec3 size;

  template <class Number>
  struct Shape {
    Outline<Number> xy, xz, yz;
    Plane<Number> plane;
    Number front, back;
    u32 lower_middles;

    // A voxel stops short of its top on each axis, unless that axis has a bit in `closed`.
    WL_DEVICE void prepare(const Corners<Number>& corners, u32 closed) {
      const auto is_open = [&](int axis) { return (closed >> axis & 1) == 0; };
      const auto to_best_corner = [&](int u, int v) {
        const ivec2 limit(is_open(u) ? 0 : 0x7FFFFFFF, is_open(v) ? 0 : 0x7FFFFFFF);
        return [limit](Number inward_u, Number inward_v) {
          const bool strict = any_of(sign_word(inward_u) > limit.x, sign_word(inward_v) > limit.y);
          return plus_product<Number>(margin<Number>(strict), magnitude(inward_u) + magnitude(inward_v), centre);
        };
      };
      Triple<Number> n = corners.normal;
      lower_middles = (xy.template set<0, 1>(corners, n.z < 0, to_best_corner(0, 1)) ? 1 : 0) |
                      (xz.template set<0, 2>(corners, n.y > 0, to_best_corner(0, 2)) ? 2 : 0) |
                      (yz.template set<1, 2>(corners, n.x < 0, to_best_corner(1, 2)) ? 4 : 0);

      if (n.z < 0) n = {-n.x, -n.y, -n.z};
      const auto height = plane.set(n, corners.at[0]);
      const Number across = magnitude(n.x) + magnitude(n.y) + n.z;
      const bool top_is_open =
          any_of(all_of(n.x > 0, is_open(0)), all_of(n.y > 0, is_open(1)), all_of(n.z > 0, is_open(2)));
      const bool bottom_is_open = any_of(all_of(n.x < 0, is_open(0)), all_of(n.y < 0, is_open(1)));
      front = height.plus(plus_product<Number>(top_is_open ? Number{-1} : 0, across, centre));
      back = height.plus(minus_product<Number>(bottom_is_open ? 0 : Number{-1}, across, centre));
    }
  };

  WL_DEVICE Box box_of(const Triangle& triangle) const {
    const ivec3 lowest = triangle.lowest();
    const ivec3 on_far_face(glm::equal(lowest, size * steps));
    return Box{(lowest - on_far_face) >> step_bits, (triangle.highest() >> step_bits) + 1}.clipped_to({ivec3(0), size});
  }

  // The last layer on each axis is closed, so a triangle that reaches its far face is drawn there apart.
  WL_DEVICE Piece piece(const Triangle& triangle, const Box& box, u32 closed) const {
    Piece made{triangle, box, closed};
    if (closed == 0 && !glm::any(glm::equal(box.high, size))) return made;
    const ivec3 highest = triangle.highest();
    u32 far_faces = 0;
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const bool reaches = all_of(box.high[axis] == size[axis], highest[axis] >= size[axis] * steps);
      far_faces |= reaches ? 1U << axis : 0;
      if ((closed >> axis & 1) != 0) {
        made.box.low[axis] = reaches ? greatest(box.low[axis], size[axis] - 1) : max_side;
      } else if (reaches) {
        made.box.high[axis] -= 1;
      }
    }
    made.is_last = closed >= far_faces;
    return made;
  }

  template <class Number, class Sink>
  WL_DEVICE void draw_row(const Shape<Number>& shape, const Row& row, const Sink& sink) const {
    const Number x = number<Number>(static_cast<i32>(row.x));
    const u32 middles = shape.lower_middles;
    const Run ys = shape.xy.narrow(Run::up_to(row.length), x * steps, (middles & 1) != 0);
    const Run zs = shape.xz.narrow(Run::up_to(row.depth), x * steps, (middles & 2) != 0);
    if (any_of(ys.empty(), zs.empty())) return;

    const Outline<Number> side = shape.yz;
    const Plane<Number> plane = shape.plane;
    Number y = number<Number>(ys.first - cut_zero);
    const Number offset = plus_product(plane.per_x * x, plane.per_y, y);
    Number front = shape.front + offset, back = shape.back + offset;
    y *= steps;
    ivec3 voxel = row.corner + ivec3(row.x, ys.first - cut_zero, 0);
    WL_NO_UNROLL
    for (const i32 end = voxel.y + (ys.end - ys.first); voxel.y < end; ++voxel.y) {
      const Run run =
          side.narrow({greatest(zs.first, plane.cut(front)), least(zs.end, plane.cut(back))}, y, (middles & 4) != 0);
      if (!run.empty()) sink(voxel, run.bits(), row.id);
      y += steps;
      front += plane.per_y;
      back += plane.per_y;
    }
  }
};

}  // namespace warpline::voxel
