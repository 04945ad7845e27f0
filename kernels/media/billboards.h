// Particles as discs that face the camera, blended nearest first, and faded where they meet a surface.
// Lorach, "Soft Particles", 2007.
#pragma once

#include "kernels/media/canvas.h"
#include "kernels/media/splats.h"

namespace warpline::media {

struct Particles {
  const Aligned4* spheres;  // centre and radius
  const Aligned4* colors;   // linear, and the opacity at the centre
  u32 count;

  WL_DEVICE bool is_valid(size_t id) const {
    const vec4 sphere = spheres[id].value, color = colors[id].value;
    return all_of(sphere.w > 0, color.a > 0, glm::dot(glm::abs(sphere) + glm::abs(color), vec4(1)) < unlimited);
  }
};

// A sprite's unit is the height of one of the frame's pixels.
WL_DEVICE vec2 pitch_of(const screen::Viewpoint& view) { return {-view.per_pixel.x * view.pixels_per_unit.y, 1}; }

struct ProjectParticles {
  Particles particles;
  glm::dvec3 eye;
  mat3 view_from_world;
  screen::Viewpoint view;
  float near, far;
  KeyedSplats out;

  WL_DEVICE void operator()(size_t id) const {
    const vec4 sphere = particles.spheres[id].value;
    const vec3 position = view_from_world * vec3(glm::dvec3(sphere) - eye);
    const float distance = -position.z;
    Splat splat{};
    if (all_of(particles.is_valid(id), distance >= near, distance <= far)) {
      splat = {view.pixel_of(position) * pitch_of(view), fminf(sphere.w * view.scale_at(distance), unlimited),
               distance};
    }
    out.set(id, splat);
  }
};

struct BlendBillboards {
  using Sum = Aligned4;
  struct Paint {
    vec4 color;
    float fade_slope, fade_offset;
  };
  Canvas canvas;
  const Aligned4* colors;
  screen::Viewpoint view;
  float softness;

  WL_DEVICE Pixels<Sum> sums() const { return canvas.colors; }
  WL_DEVICE bool wants(ivec2 pixel) const { return canvas.wants(pixel); }
  WL_DEVICE float limit(ivec2 pixel) const { return canvas.limit(pixel); }

  WL_DEVICE Paint paint(u32 id, const Splat& splat, float dimming) const {
    const vec4 color = colors[id].value;
    const float depth = softness * splat.radius / view.scale_at(splat.distance);
    const float slope = 1 / fmaxf(depth, 1e-5F * fabsf(splat.distance) + 1e-30F);
    return {vec4(vec3(color), 1) * (saturate(color.a) * dimming), slope, -slope * splat.distance};
  }

  static WL_DEVICE float fade(const Paint& paint, float limit) {
    return saturate(fmaf(limit, paint.fade_slope, paint.fade_offset));
  }

  static WL_DEVICE void add(Sum& sum, const Paint& paint, float share) {
    sum.value += paint.color * (share - share * sum.value.a);
  }

  static WL_DEVICE bool is_settled(const Sum& sum) { return sum.value.a > 1 - darkest; }
  static WL_DEVICE void join(Sum& sum, Sum behind) { sum.value = over(sum.value, behind.value); }
  WL_DEVICE void finish(ivec2 pixel, const Sum& sum) const { canvas.finish(pixel, sum.value); }
};

}  // namespace warpline::media
