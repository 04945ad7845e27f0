// Pre-integrated skin (Penner and Borshukov 2011): a table by curvature, and a smoother normal and a softer shadow for
// the channels that travel far. A ring of the G-buffer's pixels stands in for their blurred maps.
#pragma once

#include "kernels/lighting/crowded_tiles.h"
#include "kernels/lighting/skin_profile.h"
#include "kernels/screen/light_share.h"

namespace warpline::lighting {

// It adds the difference from Lambert's cosine to an image that is lit already.
struct PreintegratedSkin {
  static constexpr u32 threads = Tile::per_block * simt::warp_size, blocks_per_processor = 5;
  static constexpr bool favours_cache = true;
  using Shared = LampQueues;
  using Sums = vec3;
  Skin skin;
  Pose pose;
  Lights lights;
  screen::LightShare shadow;
  Pixels<const Aligned4> table;
  CrowdedTiles crowded;

  struct Point {
    vec3 position, normal, smooth_normal;  // that is a mean, and so shorter than 1
    vec3 spread;                           // how far each channel goes from the sharp values to the smooth ones
    float row;                             // of the table
    vec3 lit, softly_lit;
    Sums sums;
  };
  struct SkinTile {
    Tile tile;
    Point points[Tile::per_lane];
  };

  WL_DEVICE Point point_at(ivec2 pixel) const {
    const screen::Surfaces& surfaces = skin.surfaces;
    const vec3 position = surfaces.position(pixel), normal = surfaces.normal(pixel);
    const vec3 to_light =
        lights.everywhere_count == 0 ? vec3(0) : lights.everywhere->arrival(pose.point(position)).to_light * pose.turn;
    // A shadow is black wherever a surface faces away from the light, which says nothing of what lies in between.
    const auto shadow_at = [&](ivec2 at, vec3 facing) {
      return vec4(shadow.at(at), 1) * (glm::dot(facing, to_light) > 0 ? 1.0F : 0.0F);
    };
    const vec4 own = shadow_at(pixel, normal);
    const float scale = skin.pixels_per_mm(-position.z);
    float total = 3.5F;  // the pixel itself keeps the narrow part of the profile
    vec3 normals = normal * total;
    vec4 shadows = own * total;
    float spanned = 1e-10F;
    WL_UNROLL
    for (u32 i = 0; i < 8; ++i) {
      const vec2 way = (i % 2 == 0 ? 1.0F : -1.0F) * (i < 4 ? vec2(i < 2, i >= 2) : vec2(1, i < 6 ? 1 : -1));
      const ivec2 at =
          image::pixel_under(vec2(pixel) + 0.5F + way * fmaxf(scale * (i < 4 ? 1.2F : 2.3F), 1), surfaces.size());
      const vec3 offset = (surfaces.position(at) - position) * skin.mm_per_unit, other = surfaces.normal(at);
      const float squared = fminf(glm::dot(offset, offset), 1e3F);
      const float weight = surfaces.is_covered(at) ? exp2f(-0.14F * squared) : 0;
      normals += other * weight;
      shadows += shadow_at(at, other) * weight;
      spanned += squared * weight;
      total += weight;
    }
    normals /= total;
    spanned /= total;
    // The mixture of the pixel and its ring is given the profile's variance.
    const vec3 spread = glm::min(SkinProfile::sum([](float variance) { return variance; }) * (2 / spanned), 1.0F);
    const vec3 soft = shadow.values == nullptr ? vec3(1) : vec3(shadows) / fmaxf(shadows.w, 1e-10F);
    // The more the normals differ, the shorter is their mean.
    const float curvature = sqrtf(saturate(1 - glm::dot(normals, normals)) / fmaxf(spanned, 1e-3F));
    return {pose.point(position),
            pose.turn * normal,
            pose.turn * normals,
            spread,
            sqrtf(curvature / IntegrateCurvature::greatest_curvature),
            own,
            own.w > 0 ? glm::mix(vec3(own), soft, spread) : soft};
  }

  WL_DEVICE void take(const shading::Arrival& arrival, Point& point, vec3 lit, vec3 softly_lit) const {
    if (!(arrival.share > 0)) return;
    const float n_l = glm::dot(point.normal, arrival.to_light);
    const vec3 cosines = n_l + (glm::dot(point.smooth_normal, arrival.to_light) - n_l) * point.spread;
    const vec3 scattered = glm::max(cosines, 0.0F) + vec3(look_up(table, {cosines.r / 2 + 0.5F, point.row}));
    point.sums += arrival.color * arrival.share * (scattered * softly_lit - fmaxf(n_l, 0) * lit);
  }

  // Pixels that are not skin count as sky.
  WL_DEVICE SkinTile tile_at(const simt::Warp& warp, u32 index) const {
    SkinTile own{Tile::of(warp, index, skin.surfaces), {}};
    own.tile.prefetch(skin.surfaces.normals, skin.surfaces.colors, skin.colors);
    WL_UNROLL
    for (u32 i = 0; i < Tile::per_lane; ++i) {
      float& distance = own.tile.distances[i];
      if (distance > 0 && skin.share(own.tile.pixels[i]) == 0) distance = 0;
      if (distance != 0) own.points[i] = point_at(own.tile.pixels[i]);
    }
    return own;
  }

  WL_DEVICE u32 take_lamps(const simt::Warp& warp, LampQueue& queue, SkinTile& own, Reading reading) const {
    const auto take_lamp = [&](const shading::Lamp& lamp) {
      WL_UNROLL
      for (Point& point : own.points) take(lamp.arrival(point.position), point, vec3(1), vec3(1));
    };
    return queue.for_each(
        warp, lights, TileBounds::of(warp, own.tile, skin.surfaces.view, pose), reading,
        [](const shading::Lamp& /*lamp*/) { return true; }, take_lamp);
  }

  WL_DEVICE vec3 change_of(ivec2 pixel, const Point& point) const {
    return skin.surfaces.surface(pixel).diffuse_of({point.sums, vec3(0), vec3(0)});
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const simt::Warp warp = block.warp();
    SkinTile own = tile_at(warp, block.warp_in_launch());
    WL_UNROLL
    for (u32 i = 0; i < Tile::per_lane; ++i) {
      Point& point = own.points[i];
      for (u32 index = 0; own.tile.distances[i] != 0 && index < lights.everywhere_count; ++index) {
        take(lights.everywhere[index].arrival(point.position), point, index == 0 ? point.lit : vec3(1),
             index == 0 ? point.softly_lit : vec3(1));
      }
    }
    if (lights.group_count != 0 && !own.tile.is_empty(warp)) {
      crowded.note(block, take_lamps(warp, shared.of_warp[warp.index], own, crowded.first_reading()));
    }
    WL_UNROLL
    for (u32 i = 0; i < Tile::per_lane; ++i) {
      const ivec2 pixel = own.tile.pixels[i];
      if (own.tile.inside[i]) skin.store(pixel, own.tile.distances[i] > 0 ? change_of(pixel, own.points[i]) : vec3(0));
    }
  }

  // These two are for `ShadeCrowdedTiles`.
  WL_DEVICE SkinTile gather(const simt::Warp& warp, LampQueue& queue, u32 tile, Reading reading) const {
    SkinTile own = tile_at(warp, tile);
    take_lamps(warp, queue, own, reading);
    return own;
  }

  WL_DEVICE void add(ivec2 pixel, const Point& point) const {
    skin.out[pixel] = {skin.out.load(pixel) + vec4(change_of(pixel, point) * skin.share(pixel), 0)};
  }
};

}  // namespace warpline::lighting
