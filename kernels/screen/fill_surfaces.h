// Fills a G-buffer: from the keys of a frame, or from images of depth and colour.
#pragma once

#include "kernels/screen/surfaces.h"
#include "kernels/shading/materials.h"

namespace warpline::screen {

struct SurfaceTargets {
  Pixels<float> distances;
  Pixels<Aligned4> normals, colors, emissions;
  Pixels<Aligned2> motions;
};

// How points that stand still in the world move in the picture.
struct CameraMotion {
  Viewpoint view, previous_view;
  mat4x3 previous_from_view;

  // A distance of 0 is the sky, which is infinitely far.
  WL_DEVICE vec2 at(ivec2 pixel, float distance) const {
    const vec2 centre = vec2(pixel) + 0.5F;
    if (distance == 0 && view.parallel) return vec2(0);
    const vec3 before = previous_from_view * vec4(view.position(centre, distance > 0 ? distance : 1), distance > 0);
    return before.z < 0 || view.parallel ? centre - previous_view.pixel_of(before) : vec2(0);
  }
};

struct ResolveSurfaces {
  static constexpr u32 blocks_per_processor = 3;

  struct Values {
    vec4 normal, color;
    vec3 emission;
    vec2 motion;
  };

  raster::Frame frame;
  const raster::DepthKey* keys;
  shading::SceneTables scene;
  mat3 view_from_world;
  CameraMotion camera;
  bool moves;
  SurfaceTargets out;

  WL_DEVICE Values shade(const shading::SurfacePoint& point) const {
    const auto& fragment = point.fragment;
    const shading::Material& material = scene.material(fragment.draw);
    const vec3 base = material.base_color * fragment.in.color * scene.sample(material.base_color_map, fragment);
    const vec4 finish = scene.sample(material.metallic_roughness_map, fragment);
    vec3 outward = shading::outward_normal(scene, fragment);
    float roughness = material.roughness * finish.g;
    if (outward != vec3(0)) shading::apply_normal_map(scene, material, fragment, outward, roughness);
    Values values{{view_from_world * (fragment.front ? outward : -outward), roughness},
                  {base, material.metallic * finish.b},
                  material.emissive * vec3(scene.sample(material.emissive_map, fragment)),
                  vec2(0)};
    // A black metal takes no light.
    if (material.unlit || outward == vec3(0)) values = {{0, 0, 1, 1}, {0, 0, 0, 1}, base, vec2(0)};
    if (!moves) return values;
    const vec4 before =
        transform_point(shading::Placement(scene.placement(fragment.draw)).previous_clip_from_object, point.in_object);
    if (before.w > 0) {
      const raster::View& view = frame.views[0];
      values.motion =
          vec2(fragment.pixel) + 0.5F -
          (vec2(before) / before.w * view.subpixels_per_unit + vec2(view.centre)) / float{raster::subpixels};
    }
    return values;
  }

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec2 pixel(at);
    const raster::DepthKey key = keys[frame.index_of(at)];
    const Values values = key != 0 ? shade(shading::SurfacePoint::of(frame, scene, key, at))
                                   : Values{{0, 0, 1, 1}, vec4(0), vec3(0), moves ? camera.at(pixel, 0) : vec2(0)};
    out.distances[pixel] = key == 0 ? 0 : frame.views[0].distance(vec2(pixel) + 0.5F, raster::depth_of(key));
    out.normals[pixel] = {values.normal};
    out.colors[pixel] = {values.color};
    if (out.emissions) out.emissions[pixel] = {vec4(values.emission, 0)};
    out.motions[pixel] = {values.motion};
  }
};

struct SurfacesFromImages {
  Pixels<const float> distances;
  Pixels<const vec3> world_normals;  // may be null, as may the colours
  Pixels<const Aligned4> colors;
  mat3 view_from_world;
  CameraMotion camera;
  bool moves;
  float metallic, roughness;
  SurfaceTargets out;

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec2 pixel(at);
    const float distance = distances[pixel] > 0 && is_finite(distances[pixel]) ? distances[pixel] : 0;
    vec3 normal(0);
    if (distance > 0) {
      normal = world_normals ? direction_of(view_from_world * world_normals[pixel])
                             : normal_from_depth(camera.view, distances, pixel);
      if (glm::dot(normal, camera.view.to_eye(camera.view.position(vec2(pixel) + 0.5F, distance))) < 0) normal *= -1;
    }
    out.distances[pixel] = distance;
    out.normals[pixel] = {{glm::dot(normal, normal) > 0 ? normal : vec3(0, 0, 1), roughness}};
    out.colors[pixel] = {{colors ? vec3(colors.load(pixel)) : vec3(0.8F), metallic}};
    out.motions[pixel] = {moves ? camera.at(pixel, distance) : vec2(0)};
  }
};

// The planes that are packed or in view space, as plain arrays. Any may be null.
struct UnpackSurfaces {
  Surfaces surfaces;
  mat3 world_from_view;
  Pixels<vec3> normals, colors;

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec2 pixel(at);
    if (normals) normals[pixel] = surfaces.is_covered(pixel) ? world_from_view * surfaces.normal(pixel) : vec3(0);
    if (colors) colors[pixel] = surfaces.colors.load(pixel);
  }
};

}  // namespace warpline::screen
