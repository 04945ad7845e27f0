// A tile's surfaces, and the sums of the light that they have gathered.
#pragma once

#include "kernels/lighting/light_tiles.h"

namespace warpline::lighting {

struct LitTile {
  struct Point {
    vec3 position;
    shading::Microfacets facets;
    float roughness;
    shading::Gathered sums;

    WL_DEVICE shading::Surface surface(vec4 color) const {
      return {position, facets.normal, facets.to_eye, color, color.w, roughness};
    }
    WL_DEVICE vec4 for_light_buffer() const { return {sums.diffuse, image::luminance_of(sums.specular)}; }
  };
  Tile tile;
  Point points[Tile::per_lane];

  // The sky's points have no normal, and so take no light.
  WL_DEVICE LitTile(const Tile& own, const screen::Surfaces& surfaces, const Pose& pose) : tile(own) {
    WL_UNROLL
    for (u32 i = 0; i < Tile::per_lane; ++i) {
      const vec4 normal = surfaces.normals.load(tile.pixels[i]);
      const vec3 seen = surfaces.view.position(vec2(tile.pixels[i]) + 0.5F, tile.distances[i]);
      points[i] = {pose.point(seen),
                   shading::Microfacets::of(tile.distances[i] > 0 ? pose.turn * vec3(normal) : vec3(0),
                                            pose.turn * surfaces.view.to_eye(seen), normal.w),
                   normal.w};
    }
  }

  WL_DEVICE void gather(const shading::Lamp& lamp) {
    const shading::Arrival first = lamp.arrival(points[0].position), second = lamp.arrival(points[1].position);
    points[0].facets.gather(first, points[0].sums);
    points[1].facets.gather(second, points[1].sums);
  }

  // Returns what `LampQueue::for_each` does.
  WL_DEVICE u32 gather_lamps(const simt::Warp& warp, LampQueue& queue, const Lights& lights, const TileBounds& bounds,
                             Reading reading) {
    // A box around the tile's planes tells which lamps are behind all of them.
    const auto greatest_of = [&](const auto& of_point) {
      return simt::greatest_in(warp, fmaxf(tile.distances[0] > 0 ? of_point(points[0]) : -3e38F,
                                           tile.distances[1] > 0 ? of_point(points[1]) : -3e38F));
    };
    vec3 low, high;
    WL_UNROLL
    for (i32 axis = 0; axis < 3; ++axis) {
      low[axis] = -greatest_of([&](const Point& point) { return -point.facets.normal[axis]; });
      high[axis] = greatest_of([&](const Point& point) { return point.facets.normal[axis]; });
    }
    const float height =
        greatest_of([&](const Point& point) { return glm::dot(point.facets.normal, bounds.start - point.position); });
    const auto is_in_front = [&](const shading::Lamp& lamp) {
      const vec3 offset = lamp.position - bounds.start;
      return glm::dot(glm::max(low * offset, high * offset), vec3(1)) + height > 0;
    };
    return queue.for_each(warp, lights, bounds, reading, is_in_front, [&](const shading::Lamp& lamp) { gather(lamp); });
  }
};

}  // namespace warpline::lighting
