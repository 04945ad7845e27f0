// Primitives that are not one snapped triangle: those that cross the near plane or the guard band (Sutherland and
// Hodgman 1974), lines and points. Each becomes a convex polygon. The far plane is a test on each sample's depth.
#pragma once

#include "kernels/raster/triangle.h"

namespace warpline::raster {

// The view volume's sides that a point lies beyond, one bit each.
WL_DEVICE u32 sides_beyond(const View& view, vec4 clip) {
  const vec2 limit = view.reach * clip.w;
  const float slack = fabsf(clip.w) * 0x1p-16F;
  const bool beyond[] = {clip.x > limit.x,  clip.x < -limit.x,       clip.y > limit.y,
                         clip.y < -limit.y, clip.z > clip.w + slack, clip.z < -slack};
  u32 sides = 0;
  WL_UNROLL
  for (u32 side = 0; side < 6; ++side) sides |= static_cast<u32>(beyond[side]) << side;
  return sides;
}

struct ClipPrimitive {
  vec4 corners[3];

  WL_DEVICE bool finite() const {
    const vec4 sum = corners[0] + corners[1] + corners[2];
    return is_finite(sum.x + sum.y + sum.z + sum.w);
  }

  WL_DEVICE bool outside(const View& view) const {
    return (sides_beyond(view, corners[0]) & sides_beyond(view, corners[1]) & sides_beyond(view, corners[2])) != 0;
  }
};

struct Polygon {
  static constexpr u32 planes = 5;
  static constexpr u32 max_corners = 3 + planes;
  static constexpr u32 max_triangles = max_corners - 2;
  Corner corners[max_corners];
  u32 count = 0;

  // The triangles of its fan.
  WL_DEVICE Candidate piece(u32 index) const { return {corners[0], corners[index + 1], corners[index + 2]}; }

  WL_DEVICE void build(const ClipPrimitive& primitive, Topology topology, const View& view, const PrimitiveStyle& style) {
    if (!primitive.finite() || primitive.outside(view)) return;
    clip(primitive, static_cast<u32>(topology), view);
    if (count == 0 || topology == Topology::triangles) return;
    if (topology == Topology::points) {
      widen_point(style.point_size);
    } else {
      widen_line(style.line_width);
    }
  }

 private:
  static WL_DEVICE double distance_inside(const dvec4& point, u32 plane, const View& view) {
    if (plane == 0) return point.w - point.z;
    const double along = plane <= 2 ? point.x : point.y;
    return (plane <= 2 ? view.guard_band.x : view.guard_band.y) * point.w + (plane % 2 == 0 ? along : -along);
  }

  WL_DEVICE void clip(const ClipPrimitive& primitive, u32 size, const View& view) {
    const bool closed = size == 3;
    dvec4 rings[2][max_corners];
    dvec4 *from = rings[0], *to = rings[1];
    u32 crossed = 0;
    for (u32 i = 0; i < size; ++i) {
      const dvec4 corner = from[i] = dvec4(primitive.corners[i]);
      WL_UNROLL
      for (u32 plane = 0; plane < planes; ++plane) crossed |= static_cast<u32>(distance_inside(corner, plane, view) < 0) << plane;
    }
    for (; crossed != 0; crossed &= crossed - 1) {
      const u32 plane = lowest_bit(crossed);
      u32 kept = 0;
      WL_NO_UNROLL
      for (u32 i = 0; i < size && kept < max_corners; ++i) {
        const u32 next = i + 1 < size ? i + 1 : 0;
        const bool inside = distance_inside(from[i], plane, view) >= 0;
        if (inside) to[kept++] = from[i];
        const bool crosses = inside != (distance_inside(from[next], plane, view) >= 0) && (closed || next != 0);
        if (!crosses || kept == max_corners) continue;
        // Always from the inner end, so that both triangles of an edge get the same point.
        const dvec4& inner = from[inside ? i : next];
        const dvec4& outer = from[inside ? next : i];
        const double depth = distance_inside(inner, plane, view);
        to[kept++] = inner + (outer - inner) * (depth / (depth - distance_inside(outer, plane, view)));
      }
      size = kept;
      dvec4* spare = from;
      from = to;
      to = spare;
    }
    WL_NO_UNROLL
    for (u32 i = 0; i < size; ++i) {
      vec4 point(from[i]);
      if (!all_of(point.w > 1e-30F, point.w < 1e30F)) return;
      // Rounding can leave a new point just outside, and snapped coordinates have no room to spare.
      for (int axis = 0; axis < 2; ++axis) {
        const float limit = view.guard_band[axis] * point.w;
        point[axis] = clamped(point[axis], -limit, limit);
      }
      corners[i] = snap(view, point);
    }
    count = size;
  }

  WL_DEVICE void widen_point(float size) {
    const i32 half = round_to_int(size * subpixels / 2);
    const Corner point = corners[0];
    sweep({point.at - ivec2(half, 0), point.depth}, {point.at + ivec2(half, 0), point.depth}, {0, half});
  }

  WL_DEVICE void widen_line(float width) {
    const vec2 along(corners[1].at - corners[0].at);
    const float length = sqrtf(fmaf(along.x, along.x, along.y * along.y));
    const vec2 across = vec2(-along.y, along.x) * (width * subpixels / 2 / greatest(length, 1.0F));
    sweep(corners[0], corners[1], {round_to_int(across.x), round_to_int(across.y)});
  }

  WL_DEVICE void sweep(Corner from, Corner to, ivec2 across) {
    corners[0] = {from.at + across, from.depth};
    corners[1] = {to.at + across, to.depth};
    corners[2] = {to.at - across, to.depth};
    corners[3] = {from.at - across, from.depth};
    count = 4;
  }
};

}  // namespace warpline::raster
