// What the techniques of the real-time frame approximate, by rays from each pixel of a G-buffer.
#pragma once

#include "kernels/image/sampling.h"
#include "kernels/rays/scene.h"
#include "kernels/screen/surfaces.h"
#include "kernels/simt/search.h"

namespace warpline::rays {

enum class Effect : u8 { shadow, occlusion, indirect, reflection, depth };

// `size` is a point light's radius, or the tangent of a directional light's angular radius.
WL_DEVICE Ray ray_to(const shading::Light& light, vec3 from, float size, vec2 unit) {
  const bool parallel = light.kind == shading::LightKind::directional;
  const vec3 to_centre = parallel ? -light.direction : light.position - from;
  const vec3 aside = sampling::basis_about(direction_of(to_centre)) * vec3(size * sampling::in_disc(unit), 0);
  return {from, to_centre + aside, parallel ? 3e38F : 1};
}

// Diffuse light by path tracing. Emitters are both aimed at and run into, and the two are weighed by the balance
// heuristic (Veach 1997). All light here is irradiance over pi.
struct Paths {
  Scene scene;
  vec3 sky;
  u32 bounces;

  // How densely `from_emitters` picks the direction in which this was hit.
  WL_DEVICE float emitter_density(const Hit& hit, vec3 direction) const {
    const float strength = Scene::strength(scene.material(hit));
    if (strength == 0) return 0;
    const float cosine = fabsf(glm::dot(direction_of(hit.triangle->double_area()), direction));
    return strength / scene.emitted * hit.distance * hit.distance / fmaxf(cosine, 1e-10F);
  }

  WL_DEVICE vec3 from_emitters(vec3 start, vec3 normal, float reach, vec2 unit) const {
    if (scene.emitter_count == 0) return vec3(0);
    const u32 index = simt::count_below(scene.emitter_count - 1, unit.x, [&](u32 i) { return scene.emitters[i].end; });
    const float begin = index == 0 ? 0 : scene.emitters[index - 1].end;
    const float along = sqrtf(saturate((unit.x - begin) / (scene.emitters[index].end - begin)));
    Hit hit{scene.bvh.triangles + scene.emitters[index].triangle, 0, {1 - along, along * unit.y, along * (1 - unit.y)}};
    const vec3 offset = hit.triangle->at(hit.weights) - start, direction = direction_of(offset);
    hit.distance = glm::dot(offset, direction);
    const float density = glm::dot(normal, direction) / shading::pi;
    if (density <= 0 || hit.distance >= reach) return vec3(0);
    const Point emitter = scene.point(hit, direction);
    return emitter.emission * scene.transmittance({start, emitter.lifted - start, 1}) *
           (density / (density + emitter_density(hit, direction)));
  }

  // One of them stands for all.
  WL_DEVICE vec3 from_lights(const Point& point, u32 choice) const {
    if (scene.light_count == 0) return vec3(0);
    const shading::Light& light = scene.lights[choice % scene.light_count];
    const auto [to_light, tint, strength] = light.arrival(point.surface.position);
    const vec3 arriving = tint * strength;
    const float cosine = glm::dot(to_light, point.surface.normal);
    if (cosine <= 0 || arriving == vec3(0)) return vec3(0);
    return arriving * scene.transmittance(ray_to(light, point.lifted, 0, vec2(0))) *
           (cosine / shading::pi * static_cast<float>(scene.light_count));
  }

  WL_DEVICE vec3 follow(vec3 start, vec3 normal, float reach, u32 path, u32 seed) const {
    vec3 sum(0), share(1);
    for (u32 bounce = 0; bounce < bounces && share != vec3(0); ++bounce) {
      // Shifts of one sequence would tie each bounce's direction to the last one's.
      const u32 index = bounce == 0 ? path : sampling::hash(path, seed + bounce);
      sum += share * from_emitters(start, normal, reach, sampling::spread_point(index, ~seed));
      const vec3 local = sampling::in_cosine_lobe(sampling::spread_point(index, seed + 1));
      const vec3 direction = sampling::basis_about(normal) * local;
      const Hit hit = scene.trace({start, direction, reach});
      if (!hit) return sum + share * sky;
      const Point point = scene.point(hit, direction);
      const float density = local.z / shading::pi;
      sum += share * point.emission * (density / (density + emitter_density(hit, direction)));
      share *= point.surface.diffuse();
      sum += share * from_lights(point, sampling::hash(index, seed));
      start = point.lifted;
      normal = point.surface.normal;
    }
    return sum;
  }
};

struct CastRays {
  Paths paths;
  screen::Surfaces surfaces;
  screen::Pose pose;
  Effect effect;
  u32 rays, seed;
  u32 light;
  float light_size;
  float radius, radius_in_pixels;  // the first that is above 0 is how far a ray reaches
  bool translucent;
  float* out;
  u32 channels;

  WL_DEVICE float distance_seen(ivec2 pixel) const {
    const vec3 from = surfaces.view.position(vec2(pixel) + 0.5F, 0), to = surfaces.view.position(vec2(pixel) + 0.5F, 1);
    return paths.scene.trace({pose.point(from), pose.turn * (to - from)}).distance;
  }

  WL_DEVICE vec4 reflection(const Ray& ray) const {
    const Scene& scene = paths.scene;
    const Hit hit = scene.trace(ray);
    if (!hit) return vec4(0);
    const Point point = scene.point(hit, ray.direction);
    vec3 color = point.emission + point.surface.lit_by_sky(paths.sky);
    for (u32 i = 0; i < scene.light_count; ++i) color += point.surface.lit_by(scene.lights[i]);
    return {color, 1};
  }

  WL_DEVICE vec3 one_ray(vec3 start, vec3 normal, float reach, u32 index, u32 own_seed) const {
    if (effect == Effect::indirect) return paths.follow(start, normal, reach, index, own_seed);
    const vec2 unit = sampling::spread_point(index, own_seed);
    const Ray ray = effect == Effect::shadow
                        ? ray_to(paths.scene.lights[light], start, light_size, unit)
                        : Ray{start, sampling::basis_about(normal) * sampling::in_cosine_lobe(unit), reach};
    return glm::dot(ray.direction, normal) > 0 ? paths.scene.transmittance(ray, translucent) : vec3(0);
  }

  WL_DEVICE vec4 cast(ivec2 pixel) const {
    if (effect == Effect::depth) return vec4(distance_seen(pixel));
    if (!surfaces.is_covered(pixel)) return vec4(effect == Effect::shadow || effect == Effect::occlusion ? 1 : 0);
    const vec3 seen = surfaces.position(pixel);
    const vec3 normal = direction_of(pose.turn * surfaces.normal(pixel));
    const vec3 to_eye = pose.turn * surfaces.view.to_eye(seen);
    // The rasterizer's snapping has moved the surface by a small part of a pixel.
    const float pixel_size = 1 / surfaces.view.scale_at(-seen.z), gap = paths.scene.gap + pixel_size / 64;
    float reach = radius > 0 ? radius : radius_in_pixels * pixel_size;
    if (reach == 0) reach = Ray{}.length;
    const vec3 start = pose.point(seen) + (normal + to_eye) * gap;
    if (effect == Effect::reflection) return reflection({start, glm::reflect(-to_eye, normal), reach});
    vec3 sum(0);
    for (u32 i = 0; i < rays; ++i) sum += one_ray(start, normal, reach, i, sampling::hash(pixel, seed));
    return {sum / static_cast<float>(rays), 1};
  }

  WL_DEVICE void operator()(uvec3 pixel) const {
    const vec4 value = cast(pixel);
    float* own = out + (size_t{pixel.y} * surfaces.size().x + pixel.x) * channels;
    for (u32 i = 0; i < channels; ++i) own[i] = value[static_cast<int>(i)];
  }
};

}  // namespace warpline::rays
