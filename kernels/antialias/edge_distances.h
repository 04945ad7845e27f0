// Malan, "Distance-to-Edge Anti-Aliasing" (DEAA), and Persson, "Geometry Buffer Antialiasing" (GBAA), both 2011.
// DEAA keeps a pixel's distances to its triangle's edges in four directions, and GBAA only the least of them.
#pragma once

#include "kernels/antialias/visible.h"

namespace warpline::antialias {

// A byte for each side: how far short of the next pixel's centre the triangle ends, in 255ths. 0 if it does not.
using Shortfalls = u32;

// The rasterizer snaps corners, so an edge may seem to lie just past a centre that it has left out.
WL_DEVICE u32 shortfall_of(float distance) {
  return distance < 1.01F ? greatest(round_to_int(saturate(1 - distance) * 255), 1) : 0;
}

WL_DEVICE Shortfalls nearest_alone(Shortfalls all) {
  u32 nearest = 0;
  WL_UNROLL
  for (u32 side = 0; side < 4; ++side) nearest = greatest(nearest, byte_of(all, side) << 2 | side);
  return nearest >> 2 << 8 * (nearest & 3);
}

using Triangle = raster::Interpolator<shading::CutoutVertexShader::Varyings>;

// The pixels that show a masked material beside something else, in any order. There is room for all.
struct MaskedPixels {
  u32* count;
  u32* places;  // y above x, in 16 bits each

  WL_DEVICE void add(ivec2 pixel) const { places[simt::atomic_add(count, 1U)] = pixel.y << 16 | pixel.x; }
  WL_DEVICE ivec2 operator[](u32 index) const { return {places[index] & 0xFFFF, places[index] >> 16}; }
};

struct FindEdgeDistances {
  static constexpr u32 blocks_per_processor = 6;
  VisibleTriangles visible;
  bool keeps_all_sides;
  Pixels<Shortfalls> out;
  MaskedPixels masked;

  // A bit for each neighbour that shows something else.
  WL_DEVICE u32 open_sides(ivec2 pixel) const {
    const i32 id = visible.id_at(pixel);
    u32 sides = 0;
    WL_UNROLL
    for (u32 side = 0; side < 4; ++side) sides |= static_cast<u32>(visible.id_at(pixel + step_to(side)) != id) << side;
    return sides;
  }

  // To each side, in pixels.
  static WL_DEVICE vec4 distances_to_edges(const Triangle& triangle) {
    const float scale = 1 / (triangle.weights.x + triangle.weights.y + triangle.weights.z);
    const vec3 per_weight = scale / glm::max(triangle.weights * scale, 1e-9F);
    const vec3 x = triangle.weights_per_x * per_weight, y = triangle.weights_per_y * per_weight;
    const auto first_zero = [](vec3 falls) { return 1 / fmaxf(fmaxf(falls.x, falls.y), fmaxf(falls.z, 0.5F)); };
    return {first_zero(x), first_zero(-x), first_zero(y), first_zero(-y)};
  }

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec2 pixel(at);
    const u32 sides = open_sides(pixel);
    const raster::Draw* draw = sides != 0 ? visible.draw_of(visible.id_at(pixel)) : nullptr;
    Shortfalls all = 0;
    if (draw != nullptr) {
      Triangle triangle;
      triangle.prepare(visible.frame, shading::CutoutVertexShader{}, *draw, visible.id_at(pixel), pixel);
      const vec4 distances = distances_to_edges(triangle);
      WL_UNROLL
      for (i32 side = 0; side < 4; ++side) {
        if ((sides >> side & 1) != 0) all |= shortfall_of(distances[side]) << 8 * side;
      }
      if (!keeps_all_sides) all = nearest_alone(all);
      if (draw->cutout) masked.add(pixel);
    }
    out[pixel] = all;
  }
};

// Adds the edges where alpha crosses its cutoff between a pixel and its neighbour. Five lanes take a pixel: one for
// each side, and the last for its centre.
struct FindMaskDistances {
  static constexpr u32 threads = 128, blocks_per_processor = 8;
  static constexpr u32 centre = 4, lanes = centre + 1, per_warp = simt::warp_size / lanes;
  using Shared = simt::NoShared;
  VisibleTriangles visible;
  bool keeps_all_sides;
  MaskedPixels masked;
  Pixels<Shortfalls> shortfalls;

  // How far the alpha of a pixel's triangle is above its cutoff, at that pixel or beside it.
  WL_DEVICE float margin_at(ivec2 pixel, u32 place) const {
    const i32 id = visible.id_at(pixel);
    const raster::Draw& draw = visible.frame.draw_of_id(0, id);
    Triangle triangle;
    triangle.prepare(visible.frame, shading::CutoutVertexShader{}, draw, id, pixel);
    raster::Fragment<shading::CutoutVertexShader::Varyings> fragment{};
    fragment.pixel = uvec3(place == centre ? pixel : pixel + step_to(place), 0);
    triangle.interpolate(fragment, ivec2(0));
    const shading::CutoutShader shader{visible.scene, false};
    const auto mask = shader.flat(id, draw);
    return shader(fragment, mask) - mask.cutoff;
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const simt::Warp warp = block.warp();
    const u32 count = *masked.count, place = warp.lane % lanes;
    const u32 first_lane = least(warp.lane / lanes, per_warp - 1) * lanes;
    for (u32 first = block.warp_in_launch() * per_warp; first < count; first += block.warps_in_launch() * per_warp) {
      const u32 index = first + warp.lane / lanes;
      const ivec2 pixel = masked[least(index, count - 1)];
      const bool is_needed = all_of(index < count, warp.lane < per_warp * lanes) &&
                             (place == centre || visible.id_at(pixel + step_to(place)) != visible.id_at(pixel));
      const float margin = is_needed ? margin_at(pixel, place) : 0;
      const float here = warp.shuffle_value(margin, first_lane + centre), fall = here - margin;
      const u32 own = is_needed && fall > 0 ? shortfall_of(here / fall) : 0;
      const Shortfalls of_edges = is_needed && place == centre ? shortfalls[pixel] : 0;
      Shortfalls all = 0;
      WL_UNROLL
      for (u32 side = 0; side < 4; ++side) {
        all |= greatest(warp.shuffle(own, first_lane + side), byte_of(of_edges, side)) << 8 * side;
      }
      if (is_needed && place == centre) shortfalls[pixel] = keeps_all_sides ? all : nearest_alone(all);
    }
  }
};

struct BlendByDistances {
  Pixels<const Aligned4> in;
  Pixels<const Shortfalls> shortfalls;
  Pixels<const raster::DepthKey> keys;
  bool keeps_all_sides;
  Pixels<Aligned4> out;

  // How much of a pixel lies beyond the edge on one side. Behind an outline, only the neighbour knows where that is.
  WL_DEVICE float share_beyond(ivec2 pixel, u32 side, u32 own, u32 theirs) const {
    if (own != 0 && theirs != 0 && keys.clamped(pixel + step_to(side)) > keys[pixel]) own = 0;
    if (own != 0) return fmaxf(static_cast<float>(own) / 255 - 0.5F, 0);
    return theirs != 0 ? fmaxf(0.5F - static_cast<float>(theirs) / 255, 0) : 0;
  }

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec2 pixel(at);
    const vec4 color = in.load(pixel);
    const Shortfalls own = shortfalls[pixel];
    vec4 shares;
    WL_UNROLL
    for (u32 side = 0; side < 4; ++side) {
      const u32 theirs = byte_of(shortfalls.clamped(pixel + step_to(side)), side ^ 1);
      shares[static_cast<i32>(side)] = share_beyond(pixel, side, byte_of(own, side), theirs);
    }
    // DEAA blends with all sides; but a slanting edge is met along both axes, and must not count twice.
    const float across = shares.x + shares.y, down = shares.z + shares.w;
    vec4 blend = color;
    if (across + down > 0) {
      const float scale = fmaxf(across, down) / (across + down);
      float largest = 0;
      WL_UNROLL
      for (i32 side = 0; side < 4; ++side) {
        if (shares[side] <= largest) continue;
        const vec4 change = (in.clamped(pixel + step_to(side)) - color) * shares[side];
        blend = keeps_all_sides ? blend + change * scale : color + change;
        if (!keeps_all_sides) largest = shares[side];
      }
    }
    out[pixel] = {blend};
  }
};

}  // namespace warpline::antialias
