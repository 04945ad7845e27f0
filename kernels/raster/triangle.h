// A triangle from snapped corners to its depth plane. All that decides ids and depth is exact or IEEE.
#pragma once

#include "kernels/raster/frame.h"

namespace warpline::raster {

// Snapped positions are in subpixels, offset so that a pixel's centre is its last: a shift then rounds to centres.
inline constexpr i32 snap_offset = subpixels / 2 - 1;
// Triangles less than this across need only 32-bit arithmetic.
inline constexpr i32 small_extent = 32 * subpixels;

struct alignas(16) Corner {
  static constexpr i32 unsnapped = -(1 << 30);  // as x: the vertex needs clipping, or is not finite
  ivec2 at;
  float depth;
  u32 sides;  // of the view volume that it is beyond; 0 is always allowed
};

WL_DEVICE bool needs_no_clipping(const View& view, vec4 clip) {
  // The bounds refuse infinities, and every comparison refuses NaN.
  return all_of(fabsf(clip.x) <= view.guard_band.x * clip.w, fabsf(clip.y) <= view.guard_band.y * clip.w,
                clip.z <= clip.w, clip.z > -1e30F, clip.w > 1e-30F, clip.w < 1e30F);
}

WL_DEVICE Corner snap(const View& view, vec4 clip) {
  const float scale = moderate_reciprocal(clip.w);
  return {{round_to_int(clip.x * scale * view.subpixels_per_unit.x) + (view.centre.x + snap_offset),
           round_to_int(clip.y * scale * view.subpixels_per_unit.y) + (view.centre.y + snap_offset)},
          clip.z * scale};
}

WL_DEVICE ivec2 centre_of(ivec2 pixel) { return pixel * subpixels + (subpixels - 1); }

// Positive if `v` turns clockwise from `u` on the screen.
template <class Wide>
WL_DEVICE Wide cross(ivec2 u, ivec2 v) {
  return Wide{u.x} * v.y - Wide{v.x} * u.y;
}

// Corners in clockwise order.
struct Outline {
  ivec2 a, b, c;

  WL_DEVICE ivec2 low() const { return {least(a.x, b.x, c.x), least(a.y, b.y, c.y)}; }
  WL_DEVICE ivec2 high() const { return {greatest(a.x, b.x, c.x), greatest(a.y, b.y, c.y)}; }

  WL_DEVICE Outline moved(ivec2 step) const { return {a + step, b + step, c + step}; }

  WL_DEVICE i32 extent() const { return greatest(high().x - low().x, high().y - low().y); }

  // The pixels that it can cover. By the top-left rule, its right and bottom extremes cover nothing.
  WL_DEVICE Box box(i32 reach) const {
    return {(low() - least(reach, subpixels / 2 - 1)) >> subpixel_bits, (high() + reach) >> subpixel_bits};
  }
};

// Depth at a triangle's first corner, and its change per subpixel.
struct DepthPlane {
  float value, per_x, per_y;

  // Offsets from that corner are whole numbers, which floats hold exactly however they were summed.
  WL_DEVICE float at(vec2 offset) const { return fmaf(per_x, offset.x, fmaf(per_y, offset.y, value)); }
};

struct Triangle {
  Outline outline;
  DepthPlane plane;
  u32 id;
  bool front, cutout;

  // Conservative coverage reaches outside the triangle, where its plane may run far past its own depths.
  WL_DEVICE vec2 depth_range() const {
    const float b = plane.at(vec2(outline.b - outline.a)), c = plane.at(vec2(outline.c - outline.a));
    return {least(plane.value, b, c), greatest(plane.value, b, c)};
  }
};

// What decides whether a draw's triangles are kept.
struct Filter {
  Box scissor;
  i32 reach;
  bool mirrored;
  float least_clockwise, most_counter_clockwise;  // signed areas beyond these face the right way

  WL_DEVICE Filter(const Draw& draw, const View& view, i32 sample_reach)
      : scissor(view.scissor),
        reach(sample_reach),
        mirrored(draw.mirrored),
        least_clockwise(draw.cull == (mirrored ? Cull::front : Cull::back) ? 3e38F : 0),
        most_counter_clockwise(draw.cull == (mirrored ? Cull::back : Cull::front) ? -3e38F : 0) {}
};

// Three snapped corners on their way to being a triangle.
struct Candidate {
  Corner a, b, c;
  float area;  // twice it, in square subpixels; rounded, but never to zero
  bool front, faces_rightly;
  Box box;
  i32 extent;

  WL_DEVICE Outline outline() const { return {a.at, b.at, c.at}; }

  // Puts the corners in clockwise order. False if the triangle can cover nothing.
  template <class Wide = i64>
  WL_DEVICE bool orient(const Filter& filter) {
    box = outline().box(filter.reach).clipped_to(filter.scissor);
    extent = outline().extent();
    const auto signed_size = static_cast<float>(cross<Wide>(b.at - a.at, c.at - a.at));
    const bool counter_clockwise = signed_size < 0;
    const Corner second = b;
    b = choose(counter_clockwise, c, b);
    c = choose(counter_clockwise, second, c);
    area = fabsf(signed_size);
    front = counter_clockwise != filter.mirrored;
    faces_rightly = any_of(signed_size > filter.least_clockwise, signed_size < filter.most_counter_clockwise);
    return all_of(faces_rightly, !box.empty());
  }

  WL_DEVICE DepthPlane plane() const {
    const vec2 u(b.at - a.at), v(c.at - a.at);
    const float scale = moderate_reciprocal(area);
    const float along_u = (b.depth - a.depth) * scale, along_v = (c.depth - a.depth) * scale;
    return {a.depth, fmaf(along_u, v.y, -along_v * u.y), fmaf(along_v, u.x, -along_u * v.x)};
  }

  WL_DEVICE Triangle finish(u32 id, bool cutout, const PrimitiveStyle& style) const {
    Candidate turned = *this;
    // Across a large triangle depth may fall by orders of magnitude. Starting low keeps the relative error small.
    if (extent >= small_extent) {
      const bool from_b = b.depth < a.depth, from_c = c.depth < fminf(a.depth, b.depth);
      turned.a = choose(from_c, c, choose(from_b, b, a));
      turned.b = choose(from_c, a, choose(from_b, c, b));
      turned.c = choose(from_c, b, choose(from_b, a, c));
    }
    DepthPlane biased = turned.plane();
    if (style.has_bias()) {
      biased.value -= style.depth_bias * 0x1p-23F * fmaxf(fmaxf(a.depth, b.depth), c.depth) +
                      style.slope_bias * subpixels * fmaxf(fabsf(biased.per_x), fabsf(biased.per_y));
    }
    return {turned.outline(), biased, id, front, cutout};
  }

  // Field by field, or the compiler branches.
  static WL_DEVICE Corner choose(bool first, const Corner& p, const Corner& q) {
    const auto pick = [first](auto one, auto other) { return first ? one : other; };
    return {{pick(p.at.x, q.at.x), pick(p.at.y, q.at.y)}, pick(p.depth, q.depth)};
  }
};

}  // namespace warpline::raster
