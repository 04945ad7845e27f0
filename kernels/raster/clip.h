// Clipping to the near plane and the guard band (Sutherland and Hodgman 1974), in doubles and in registers. The far
// plane is a test on each sample's depth instead.
#pragma once

#include "kernels/raster/triangle.h"

namespace warpline::raster {

inline constexpr u32 clip_planes = 5;
inline constexpr u32 max_polygon_corners = 3 + clip_planes;
inline constexpr u32 max_polygon_triangles = max_polygon_corners - 2;

inline constexpr u32 not_finite_bit = 1 << 6;

// The view volume's sides that a point lies beyond, one bit each.
WL_DEVICE u32 sides_beyond(const View& view, vec4 clip) {
  const vec2 limit = view.reach * clip.w;
  const bool beyond[] = {clip.x > limit.x, clip.x<-limit.x, clip.y> limit.y, clip.y<-limit.y, clip.z> clip.w,
                         clip.z < 0, !is_finite(clip.x + clip.y + clip.z + clip.w)};
  u32 sides = 0;
  WL_UNROLL
  for (u32 side = 0; side < 7; ++side) sides |= static_cast<u32>(beyond[side]) << side;
  return sides;
}

WL_DEVICE bool may_show(u32 a_sides, u32 b_sides, u32 c_sides) {
  return ((a_sides & b_sides & c_sides) | ((a_sides | b_sides | c_sides) & not_finite_bit)) == 0;
}

struct ClipPlane {
  u32 index;
  vec2 guard_band;

  WL_DEVICE double distance_inside(const dvec4& point) const {
    if (index == 0) return point.w - point.z;
    const double along = index <= 2 ? point.x : point.y;
    return (index <= 2 ? guard_band.x : guard_band.y) * point.w + (index % 2 == 0 ? along : -along);
  }

  // Always from the inner end, so that both triangles of an edge get the same point.
  WL_DEVICE dvec4 crossing(const dvec4& inner, const dvec4& outer) const {
    const double depth = distance_inside(inner);
    return inner + (outer - inner) * (depth / (depth - distance_inside(outer)));
  }
};

// Rounding can leave a clipped point just outside, and snapped coordinates have no room to spare.
WL_DEVICE bool snap_clipped(const View& view, const dvec4& clipped, Corner& corner) {
  const vec4 point(clipped);
  const vec2 limit = view.guard_band * point.w;
  corner = snap(view, {glm::clamp(vec2(point), -limit, limit), point.z, point.w});
  return all_of(point.w > 1e-30F, point.w < 1e30F);
}

// Eight lanes clip one triangle, each holding a corner of the polygon. All of a warp's lanes make each call.
class SharedPolygon {
 public:
  static constexpr u32 lanes = max_polygon_corners;

  // The first three lanes give the triangle.
  WL_DEVICE SharedPolygon(const simt::Warp& warp, vec4 corner, bool present)
      : warp_(warp),
        first_lane_(warp.lane / lanes * lanes),
        own_(warp.lane % lanes),
        count_(present ? 3 : 0),
        point_(corner) {}

  WL_DEVICE void clip(const ClipPlane& plane) {
    const u32 all = low_bits(count_);
    const u32 inside = own_lanes(plane.distance_inside(point_) >= 0) & all;
    if (!warp_.any(inside != all)) return;

    // The corners inside are one run, as the polygon is convex. They come first, then where it leaves and enters.
    const bool cut = all_of(inside != all, inside != 0);
    const u32 follows_inside = (inside << 1 | inside >> (greatest(count_, 1U) - 1)) & all;
    const u32 start = cut ? lowest_bit(inside & ~follows_inside) : 0, kept = popcount(inside);
    const auto wrapped = [&](u32 step) { return start + step < count_ ? start + step : start + step - count_; };
    const dvec4 inner = point_of(own_ > kept ? start : wrapped(least(own_, kept - 1)));
    const dvec4 outer = point_of(wrapped(own_ > kept ? count_ - 1 : kept));
    point_ = all_of(cut, own_ >= kept) ? plane.crossing(inner, outer) : inner;
    count_ = cut ? kept + 2 : kept;
  }

  // Gives lane i the i-th triangle of the polygon's fan. False if there is none.
  WL_DEVICE bool piece(const View& view, Candidate& candidate) const {
    Corner corner;
    const bool sound = (own_lanes(!snap_clipped(view, point_, corner)) & low_bits(count_)) == 0;
    const auto corner_of = [&](u32 index) {
      return Corner{warp_.shuffle_value(corner.at, first_lane_ + index % lanes),
                    warp_.shuffle_value(corner.depth, first_lane_ + index % lanes), 0};
    };
    candidate.a = corner_of(0);
    candidate.b = corner_of(own_ + 1);
    candidate.c = corner_of(own_ + 2);
    return all_of(sound, own_ + 2 < count_);
  }

 private:
  WL_DEVICE u32 own_lanes(bool vote) const { return warp_.ballot(vote) >> first_lane_ & low_bits(lanes); }
  WL_DEVICE dvec4 point_of(u32 index) const { return warp_.shuffle_value(point_, first_lane_ + index % lanes); }

  simt::Warp warp_;
  u32 first_lane_, own_, count_;
  dvec4 point_;
};

// A line is drawn as a rectangle around what is left of it, and a point as a square.
struct Stroke {
  Corner from, to;
  ivec2 across;

  // A point has the same two ends. False if nothing is left.
  WL_DEVICE bool build(dvec4 first, dvec4 second, Topology topology, const View& view, const PrimitiveStyle& style) {
    WL_NO_UNROLL
    for (u32 index = 0; index < clip_planes; ++index) {
      const ClipPlane plane{index, view.guard_band};
      const bool first_inside = plane.distance_inside(first) >= 0, second_inside = plane.distance_inside(second) >= 0;
      if (!first_inside && !second_inside) return false;
      if (!first_inside) first = plane.crossing(second, first);
      if (!second_inside) second = plane.crossing(first, second);
    }
    if (!snap_clipped(view, first, from) || !snap_clipped(view, second, to)) return false;
    widen(topology, style);
    return true;
  }

  WL_DEVICE void widen(Topology topology, const PrimitiveStyle& style) {
    if (topology == Topology::points) {
      across = {0, round_to_int(style.point_size * subpixels / 2)};
      from.at.x -= across.y;
      to.at.x += across.y;
    } else {
      const vec2 along(to.at - from.at);
      const float scale =
          style.line_width * subpixels / 2 / greatest(sqrtf(fmaf(along.x, along.x, along.y * along.y)), 1.0F);
      across = {round_to_int(-along.y * scale), round_to_int(along.x * scale)};
    }
  }

  WL_DEVICE Candidate half(u32 index) const {
    const Corner between = Candidate::choose(index == 0, {to.at + across, to.depth}, {from.at - across, from.depth});
    return {{from.at + across, from.depth}, between, {to.at - across, to.depth}};
  }
};

}  // namespace warpline::raster
