// Screen-space contact shadows (Sousa, Kasyan and Schulz 2011, "Secrets of CryENGINE 3 graphics technology"): a short
// ray towards the light is marched through the depth buffer.
#pragma once

#include "kernels/image/sampling.h"
#include "kernels/shadow/lookup.h"

namespace warpline::shadow {

struct MarchContacts {
  static constexpr u32 blocks_per_processor = 6;

  screen::Surfaces surfaces;
  shading::Light light;     // in view space
  float length, thickness;  // in pixels, at the receiver's distance
  u32 steps;
  screen::LightShare given, out;

  WL_DEVICE bool is_lit(ivec2 pixel) const {
    const screen::Viewpoint& view = surfaces.view;
    const vec3 point = surfaces.position(pixel), shading = surfaces.normal(pixel);
    const vec3 to_light = light.arrival(point).to_light;
    const bool is_sky = !surfaces.is_covered(pixel);
    if (any_of(is_sky, !(glm::dot(shading, to_light) > 0))) return is_sky;

    // A depth holds for its pixel's centre alone, so the ray starts clear of the surface, and of any wall beside it.
    const float width = 1 / view.scale_at(-point.z);
    const vec3 start = point + (0.75F * plane_normal(surfaces, pixel, shading) + 1.5F * to_light) * width;
    float reach = length * width;
    if (light.kind != shading::LightKind::directional) reach = fminf(reach, glm::distance(light.position, point));
    if (!view.parallel && to_light.z > 0) reach = fminf(reach, -start.z / (2 * to_light.z));
    const vec3 end = start + to_light * reach;
    return !is_blocked(start, end, thickness * width, sampling::dither(pixel));
  }

  // A step has no division and no conversion, which would take most of its time: pixels are in fixed point, and the
  // distance is a ratio, whose terms are both linear along the ray's picture.
  WL_DEVICE bool is_blocked(vec3 start, vec3 end, float depth, float phase) const {
    constexpr u32 fraction_bits = 12;
    const screen::Viewpoint& view = surfaces.view;
    const auto terms = [&](vec3 point) {
      return vec4(view.pixel_of(point) * float{1 << fraction_bits},
                  view.parallel ? vec2(-point.z, 1) : vec2(1, -1 / point.z));
    };
    const auto fixed = [](vec4 value) { return glm::uvec2(round_to_int(value.x), round_to_int(value.y)); };
    const vec4 stride = (terms(end) - terms(start)) / static_cast<float>(steps), first = terms(start) + stride * phase;
    const glm::uvec2 move = fixed(stride);
    depth += fabsf(end.z - start.z) / static_cast<float>(steps);
    glm::uvec2 at = fixed(first);
    vec2 ratio(first.z, first.w);
    bool blocked = false;
    for (u32 step = 0; step < steps; ++step, at += move, ratio += vec2(stride.z, stride.w)) {
      const ivec2 under(at >> fraction_bits);
      const bool inside = surfaces.distances.holds(under);
      const float seen = surfaces.distances[inside ? under : ivec2(0)];
      const float behind = ratio.x - seen * ratio.y;
      blocked |= all_of(inside, seen > 0, behind > 0, behind < depth * ratio.y);
    }
    return blocked;
  }

  WL_DEVICE void operator()(uvec3 pixel) const {
    const vec3 before = given.at(pixel);
    out.store(pixel, before == vec3(0) || is_lit(pixel) ? before : vec3(0));
  }
};

}  // namespace warpline::shadow
