// Interleaved sampling (Keller and Heidrich 2001). A moment is one point of the pixel's area, the shutter and the lens.
// Each pixel of a small tile has a run of moments to itself, and every tile deals the runs out differently.
#pragma once

#include "kernels/shading/materials.h"

namespace warpline::motion {

struct alignas(16) Transform {
  mat4 clip_from_object;
};

// Corners in clip space. Nothing is clipped or snapped: a sample is tested in homogeneous coordinates.
struct ClipTriangle {
  vec4 a, b, c;

  static WL_DEVICE ClipTriangle of(const mat4& clip_from_object, const mat3& corners) {
    return {transform_point(clip_from_object, corners[0]), transform_point(clip_from_object, corners[1]),
            transform_point(clip_from_object, corners[2])};
  }

  // The corners' weights at a point of the screen, not normalised. Two triangles get opposite values from the edge
  // that they share, bit for bit, so nothing falls between them (Woop et al. 2013).
  WL_DEVICE vec3 weights_at(vec2 point) const {
    const auto from = [&](vec4 corner) {
      return vec2(fmaf(-point.x, corner.w, corner.x), fmaf(-point.y, corner.w, corner.y));
    };
    const auto cross = [](vec2 u, vec2 v) { return u.x * v.y - u.y * v.x; };
    return {cross(from(b), from(c)), cross(from(c), from(a)), cross(from(a), from(b))};
  }

  // For the weights at any point, w is the corners' determinant: positive if they turn counter-clockwise.
  WL_DEVICE vec4 weighted(vec3 weights) const {
    const auto sum = [&](i32 i) { return fmaf(a[i], weights.x, fmaf(b[i], weights.y, c[i] * weights.z)); };
    return {sum(0), sum(1), sum(2), sum(3)};
  }
};

WL_DEVICE mat3 corners_of(const raster::Draw& draw, u32 id) {
  const uvec3 indices = draw.mesh.corners(id - draw.first_id);
  return {draw.mesh.positions[indices.x], draw.mesh.positions[indices.y], draw.mesh.positions[indices.z]};
}

struct Moments {
  raster::Frame frame;          // at the middle of the exposure
  const Transform* transforms;  // for each moment, each draw's
  u32 samples;                  // in a pixel
  i32 tile_bits;
  ivec2 tiles, picture_size;
  vec2 units_per_pixel;  // of x/w and y/w

  WL_DEVICE u32 tile_pixels() const { return 1U << 2 * tile_bits; }
  WL_DEVICE u32 count() const { return samples * tile_pixels(); }
  WL_DEVICE u32 key_count() const { return count() * tiles.x * tiles.y; }

  WL_DEVICE u32 shuffle_of(ivec2 tile) const {
    const u32 mixed = static_cast<u32>(tile.x) * 0x7FEB352DU ^ static_cast<u32>(tile.y) * 0x9E3779B9U;
    return mixed * 0x846CA68BU >> 26 & (tile_pixels() - 1);
  }
  WL_DEVICE u32 run_of(ivec2 pixel) const {
    const ivec2 within = pixel & ((1 << tile_bits) - 1);
    return (within.y << tile_bits | within.x) ^ shuffle_of(pixel >> tile_bits);
  }
  WL_DEVICE ivec2 pixel_of(ivec2 tile, u32 run) const {
    const u32 place = run ^ shuffle_of(tile);
    return (tile << tile_bits) + ivec2(place & low_bits(tile_bits), place >> tile_bits);
  }

  // A moment's samples lie together, so that they stay in the cache while it is drawn.
  WL_DEVICE u32 key_index(u32 moment, ivec2 tile) const { return (moment * tiles.y + tile.y) * tiles.x + tile.x; }

  WL_DEVICE vec2 to_clip(vec2 position) const {
    return {fmaf(position.x, units_per_pixel.x, -1), fmaf(position.y, units_per_pixel.y, 1)};
  }
  WL_DEVICE vec2 to_pixels(vec2 point) const { return (point + vec2(1, -1)) * vec2(picture_size) * vec2(0.5F, -0.5F); }

  WL_DEVICE const mat4& transform(u32 moment, const raster::Draw& draw) const {
    return transforms[moment * frame.draw_count + draw.index].clip_from_object;
  }
};

}  // namespace warpline::motion
