// A triangle from snapped corners to its depth plane. All that decides ids and depth is exact or IEEE.
#pragma once

#include "kernels/raster/frame.h"

namespace warpline::raster {

struct alignas(16) Corner {
  static constexpr i32 unsnapped = -0x7FFFFFFF;  // as x: the vertex needs clipping, or is not finite
  ivec2 at;                                      // in subpixels
  float depth;
};

WL_DEVICE bool needs_no_clipping(const View& view, vec4 clip) {
  // The bounds refuse infinities, and every comparison refuses NaN.
  return all_of(fabsf(clip.x) <= view.guard_band.x * clip.w, fabsf(clip.y) <= view.guard_band.y * clip.w,
                clip.z <= clip.w, clip.z > -1e30F, clip.w > 1e-30F, clip.w < 1e30F);
}

WL_DEVICE Corner snap(const View& view, vec4 clip) {
  const float scale = moderate_reciprocal(clip.w);
  return {{round_to_int(clip.x * scale * view.subpixels_per_unit.x) + view.centre.x,
           round_to_int(clip.y * scale * view.subpixels_per_unit.y) + view.centre.y},
          clip.z * scale};
}

// The first pixel whose centre is at or past a subpixel coordinate.
WL_DEVICE i32 first_centre_from(i32 coordinate) { return (coordinate + subpixels / 2 - 1) >> subpixel_bits; }

WL_DEVICE ivec2 centre_of(ivec2 pixel) { return pixel * subpixels + subpixels / 2; }

// Twice the area: positive if the corners run clockwise on the screen.
WL_DEVICE i64 signed_area(ivec2 a, ivec2 b, ivec2 c) {
  return i64{b.x - a.x} * (c.y - a.y) - i64{c.x - a.x} * (b.y - a.y);
}

// Corners in clockwise order.
struct Outline {
  ivec2 a, b, c;

  WL_DEVICE ivec2 low() const { return {least(a.x, b.x, c.x), least(a.y, b.y, c.y)}; }
  WL_DEVICE ivec2 high() const { return {greatest(a.x, b.x, c.x), greatest(a.y, b.y, c.y)}; }

  // The pixels that it can cover. By the top-left rule, its right and bottom extremes cover nothing.
  WL_DEVICE Box box(i32 reach) const {
    const ivec2 from = low() - least(reach, subpixels / 2 - 1);
    const ivec2 to = high() + reach;
    return {{first_centre_from(from.x), first_centre_from(from.y)}, {first_centre_from(to.x), first_centre_from(to.y)}};
  }
};

// Depth at a triangle's first corner, and its change per subpixel.
struct DepthPlane {
  // Depth is evaluated from the corner of a square of this many pixels. A tile then needs three numbers for a
  // triangle, and code that has no tiles still gets the same bits.
  static constexpr i32 anchor_size = 16;
  float value, per_x, per_y;

  WL_DEVICE float at(vec2 offset) const { return fmaf(per_x, offset.x, fmaf(per_y, offset.y, value)); }

  WL_DEVICE DepthPlane anchored(ivec2 first_corner, ivec2 pixel) const {
    return {at(vec2(centre_of(pixel & -anchor_size) - first_corner)), per_x, per_y};
  }

  static WL_DEVICE vec2 offset_from_anchor(ivec2 pixel) { return vec2((pixel & (anchor_size - 1)) * subpixels); }
};

struct Triangle {
  Outline outline;
  DepthPlane plane;
  u32 id;
  bool front, cutout;
};

// What decides whether a draw's triangles are kept.
struct Filter {
  Box scissor;
  i32 reach;
  bool mirrored, keeps_clockwise, keeps_counter_clockwise;

  WL_DEVICE Filter(const Draw& draw, const View& view, i32 sample_reach)
      : scissor(view.scissor),
        reach(sample_reach),
        mirrored(draw.mirrored),
        keeps_clockwise(draw.cull != (mirrored ? Cull::front : Cull::back)),
        keeps_counter_clockwise(draw.cull != (mirrored ? Cull::back : Cull::front)) {}
};

// Three snapped corners on their way to being a triangle.
struct Candidate {
  Corner a, b, c;
  float area;  // twice it, in square subpixels; rounded, but never to zero
  bool front, faces_rightly;
  Box box;

  WL_DEVICE Outline outline() const { return {a.at, b.at, c.at}; }

  // Puts the corners in clockwise order. False if the triangle can cover nothing.
  WL_DEVICE bool orient(const Filter& filter) {
    const auto signed_size = static_cast<float>(signed_area(a.at, b.at, c.at));
    const bool counter_clockwise = signed_size < 0;
    const Corner second = b;
    b = choose(counter_clockwise, c, b);
    c = choose(counter_clockwise, second, c);
    area = fabsf(signed_size);
    front = counter_clockwise != filter.mirrored;
    faces_rightly = any_of(all_of(counter_clockwise, filter.keeps_counter_clockwise),
                           all_of(signed_size > 0, filter.keeps_clockwise));
    box = outline().box(filter.reach).clipped_to(filter.scissor);
    return all_of(faces_rightly, !box.empty(), fmaxf(fmaxf(a.depth, b.depth), c.depth) >= 0);
  }

  // The plane starts from the farthest corner. That keeps its relative error small where depth is, and gives a
  // triangle the same depths in whatever order its corners are listed.
  WL_DEVICE Triangle finish(u32 id, bool cutout, const PrimitiveStyle& style) const {
    const bool from_b = farther(b, a);
    const bool from_c = farther(c, choose(from_b, b, a));
    const Corner first = choose(from_c, c, choose(from_b, b, a));
    const Corner second = choose(from_c, a, choose(from_b, c, b));
    const Corner third = choose(from_c, b, choose(from_b, a, c));

    const vec2 u(second.at - first.at), v(third.at - first.at);
    const float scale = moderate_reciprocal(area);
    const float along_u = (second.depth - first.depth) * scale, along_v = (third.depth - first.depth) * scale;
    DepthPlane plane{first.depth, fmaf(along_u, v.y, -along_v * u.y), fmaf(along_v, u.x, -along_u * v.x)};
    plane.value = fmaf(-style.depth_bias * 0x1p-23F, fmaxf(second.depth, third.depth), plane.value);
    plane.value = fmaf(-style.slope_bias * subpixels, fmaxf(fabsf(plane.per_x), fabsf(plane.per_y)), plane.value);
    return {{first.at, second.at, third.at}, plane, id, front, cutout};
  }

  // Field by field, or the compiler branches.
  static WL_DEVICE Corner choose(bool first, const Corner& p, const Corner& q) {
    const auto pick = [first](auto one, auto other) { return first ? one : other; };
    return {{pick(p.at.x, q.at.x), pick(p.at.y, q.at.y)}, pick(p.depth, q.depth)};
  }

  static WL_DEVICE bool farther(const Corner& p, const Corner& q) {
    const auto position = [](ivec2 at) { return u64{static_cast<u32>(at.y)} << 32 | static_cast<u32>(at.x); };
    return any_of(p.depth < q.depth, all_of(p.depth == q.depth, position(p.at) < position(q.at)));
  }
};

}  // namespace warpline::raster
