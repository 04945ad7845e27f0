// Where light is gathered: at a G-buffer's pixels, or on both sides of the surfels for one more bounce.
#pragma once

#include "kernels/points/cube.h"
#include "kernels/screen/surfaces.h"

namespace warpline::points {

// Every `step`-th pixel, in rows.
struct PixelGrid {
  screen::Surfaces surfaces;
  screen::Pose pose;
  i32 step;
  image::Pixels<Aligned4> light;  // one of these two is null
  image::Pixels<float> open;

  WL_DEVICE ivec2 cell(u32 index) const {
    const u32 width = light ? light.size.x : open.size.x;
    return {index % width, index / width};
  }
  WL_DEVICE bool is_covered(u32 index) const { return surfaces.is_covered(cell(index) * step); }

  // Moved a little towards the eye, as the rasterizer's snapping may have put it behind a wall that it touches.
  WL_DEVICE vec3 position(u32 index) const {
    const vec3 seen = surfaces.position(cell(index) * step);
    return pose.point(seen + surfaces.view.to_eye(seen) / (128 * surfaces.view.scale_at(-seen.z)));
  }
  WL_DEVICE vec3 normal(u32 index) const { return direction_of(pose.turn * surfaces.normal(cell(index) * step)); }

  WL_DEVICE void store(u32 index, vec4 gathered) const {
    if (light) light.data[index] = {vec4(vec3(gathered), is_covered(index) ? 1 : 0)};
    if (open) open.data[index] = gathered.w;
  }
};

// Sixteen places within a pixel, no two in one row or column.
WL_DEVICE vec2 jitter_of(ivec2 cell, u32 seed) {
  const ivec2 turn = (cell + ivec2(seed, seed / 4 + 2 * seed)) & 3;
  return (vec2(4 * turn.x + turn.y, 4 * turn.y + 3 - turn.x) + 0.5F) / 16.0F;
}

struct GatherCubes {
  static constexpr u32 threads = 128, warps = threads / simt::warp_size, blocks_per_processor = 6;
  struct Shared {
    CubeTile::Shared tiles[warps];
  };

  Tree tree;
  Batch batch;
  CubeOptions options;
  PixelGrid pixels;
  // If these are set, receivers 2i and 2i + 1 are the front and the back of surfel i.
  const SurfelLight* direct;
  SurfelLight* bounced;
  u32 seed;

  WL_DEVICE bool find(u32 index, Receiver& receiver) const {
    const u32 own_seed = sampling::hash(index, seed);
    if (bounced == nullptr) {
      receiver = {pixels.position(index), pixels.normal(index), jitter_of(pixels.cell(index), seed), own_seed, 0};
      return pixels.is_covered(index);
    }
    const Hull hull = tree.hull(index / 2);
    const SurfelLight light = tree.surfel_light(index / 2);
    receiver = {light.position(hull), direction_of(index % 2 == 0 ? hull.normal() : -hull.normal()),
                jitter_of(ivec2(index / 2, index / 8), seed), own_seed, sqrtf(hull.area)};
    return hull.role == Role::surface && !light.albedo.is_zero();
  }

  WL_DEVICE void store(u32 index, vec4 gathered) const {
    if (bounced == nullptr) return pixels.store(index, gathered);
    const SurfelLight own = direct[index / 2];
    const vec3 reflected = own.albedo.value() * vec3(gathered);
    SurfelLight& out = bounced[index / 2];
    if (index % 2 == 0) {
      out.front = Rgbe::nearest(own.front.value() + reflected);
      out.albedo = own.albedo;
      out.offset = own.offset;
    } else {
      out.back = Rgbe::nearest(own.back.value() + reflected);
    }
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (block.warp_in_launch() >= batch.count) return;
    const simt::Warp warp = block.warp();
    const u32 index = batch[block.warp_in_launch()];
    Receiver receiver{};
    const vec4 gathered =
        find(index, receiver) ? gather_cube(tree, options, receiver, warp, shared.tiles[warp.index]) : vec4(0, 0, 0, 1);
    if (warp.lane == 0) store(index, gathered);
  }
};

}  // namespace warpline::points
