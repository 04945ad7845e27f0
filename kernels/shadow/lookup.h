// The light that reaches each pixel of a G-buffer, by any filter of shadow maps. A pixel takes the first cascade that
// holds it, and near that one's edge blends with the next (Engel 2006, "Cascaded shadow maps").
#pragma once

#include "kernels/screen/light_share.h"
#include "kernels/screen/surfaces.h"
#include "kernels/shadow/maps.h"

namespace warpline::shadow {

// Shading normals may be smoothed or mapped, so this comes from depth, unless the surface is too thin to tell.
WL_DEVICE vec3 plane_normal(const screen::Surfaces& surfaces, ivec2 pixel, vec3 shading_normal) {
  const vec3 normal = screen::normal_from_depth(surfaces.view, surfaces.distances, pixel);
  return glm::dot(normal, shading_normal) > 0.5F ? normal : shading_normal;
}

template <class Filter>
struct LookUp {
  static constexpr u32 blocks_per_processor = 6;

  screen::Surfaces surfaces;
  Maps maps;
  Bias bias;
  float band;  // texels across which cascades blend
  Filter filter;
  screen::LightShare out;

  WL_DEVICE vec3 filtered(const Site& site, ivec2 pixel) const {
    const float lit = filter(maps, site, pixel);
    if (maps.tints == nullptr || lit == 0) return vec3(lit);
    const image::Pixels<const Aligned4> tints{maps.tints + site.layer * maps.side * maps.side, ivec2(maps.side)};
    return lit * vec3(tints.bilinear(site.texel));
  }

  WL_DEVICE vec3 in_cascades(vec3 point, vec3 normal, ivec2 pixel) const {
    vec3 light(1);
    float share = 0;  // that the cascades so far have
    for (u32 layer = 0;; ++layer) {
      // The search is apart from the filter, so that lanes in different cascades run that together.
      float room = 0;
      for (; layer < maps.count; ++layer) {
        room = maps.room_around(maps.cascades[layer].texel_of(point)) - maps.margin;
        if (room > 0) break;
      }
      if (layer == maps.count) return light;
      const vec3 own = filtered(maps.in_cascade(layer, point, normal, bias), pixel);
      const float weight = room < band ? (1 - share) * (room / band) : 1 - share;
      light = share == 0 ? own : own + (light - own) * saturate(share / (share + weight));
      if (room >= band) return light;
      share += weight;
    }
  }

  WL_DEVICE vec3 light_at(ivec2 pixel) const {
    const mat3 turn(maps.light_from_view);
    const vec3 point = maps.light_from_view * vec4(surfaces.position(pixel), 1), shading = surfaces.normal(pixel);
    // One test, so that both loads are under way together.
    const bool is_sky = !surfaces.is_covered(pixel);
    if (any_of(is_sky, !(glm::dot(turn * shading, maps.to_light(point)) > 0))) return vec3(is_sky ? 1 : 0);
    const vec3 normal = turn * plane_normal(surfaces, pixel, shading);
    if (maps.is_parallel()) return in_cascades(point, normal, pixel);
    if (maps.count != cube_faces && !(point.z < 0 && maps.room_around(maps.projected(point)) >= maps.margin - 1)) {
      return vec3(0);
    }
    return filtered(maps.in_perspective(point, normal, bias), pixel);
  }

  WL_DEVICE void operator()(uvec3 pixel) const { out.store(pixel, light_at(pixel)); }
};

}  // namespace warpline::shadow
