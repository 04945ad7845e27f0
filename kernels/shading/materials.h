// The built-in shaders, and the tables of a scene that they read. Colours come out linear and premultiplied.
#pragma once

#include "kernels/raster/shaders.h"
#include "kernels/shading/lighting.h"
#include "kernels/shading/normal_maps.h"
#include "kernels/simt/streaming.h"

namespace warpline::shading {

enum class AlphaMode : u8 { opaque, mask, blend };

struct MaterialFactors {
  vec4 base_color{0.8F, 0.8F, 0.8F, 1};
  vec3 emissive{0};
  float metallic = 0, roughness = 0.6F;
  float alpha_cutoff = 0.5F, normal_scale = 1;
  AlphaMode alpha_mode = AlphaMode::opaque;
  bool double_sided = true, unlit = false;
  bool lean = true;  // bumps too small to see add to the roughness
};

struct alignas(16) Material : MaterialFactors {
  // Each may be null.
  const Texture* base_color_map;
  const Texture* metallic_roughness_map;
  const Texture* emissive_map;
  const Texture* normal_map;
};

// One for each draw. Positions are taken from the eye, along the world's axes, which keeps them precise far from the
// origin.
struct alignas(16) Placement {
  mat4x3 eye_from_object;
  mat3 normal_from_object;
  mat4 previous_clip_from_object;
  u32 material, object;
};

struct Eye {
  vec3 position;
  vec3 parallel_view;  // towards an orthographic camera; zero for a perspective one
};

struct SceneTables {
  const Placement* placements;
  const Material* materials;
  const Eye* eyes;
  const Light* lights;  // for each view, all of them
  u32 light_count;
  vec3 sky;
  u32 anisotropy;

  WL_DEVICE const Placement& placement(const raster::Draw* draw) const { return placements[draw->index]; }
  WL_DEVICE const Material& material(const raster::Draw* draw) const { return materials[placement(draw).material]; }

  // Reads a map with the `uv` of any fragment's varyings.
  template <class Varyings>
  WL_DEVICE vec4 sample(const Texture* map, const raster::Fragment<Varyings>& fragment) const {
    if (map == nullptr) return vec4(1);
    return in_device_memory(map)->sample(fragment.in.uv, fragment.ddx.uv, fragment.ddy.uv, anisotropy);
  }
};

template <class T>
WL_DEVICE T attribute_or(const T* values, const raster::Vertex& vertex, T fallback) {
  return values != nullptr ? in_device_memory(values)[vertex.index] : fallback;
}

struct SurfaceVertexShader {
  static constexpr bool keeps_positions = true;
  struct Varyings {
    vec3 position, normal;
    vec2 uv;
    vec4 color;
  };
  SceneTables scene;

  WL_DEVICE vec4 operator()(const raster::Vertex& vertex, Varyings& out) const {
    const raster::Mesh& mesh = vertex.draw->mesh;
    const Placement& placement = scene.placement(vertex.draw);
    out = {fused::transform(placement.eye_from_object, vertex.position),
           fused::transform(placement.normal_from_object, attribute_or(mesh.normals, vertex, vec3(0))),
           attribute_or(mesh.uvs, vertex, vec2(0)), attribute_or(mesh.colors, vertex, vec4(1))};
    return vertex.clip_position();
  }
};

// The fragment that `SurfaceVertexShader` would lead to, for a primitive that is shaded at one point. Each attribute is
// interpolated as it arrives and then transformed once, and those that the mesh lacks cost nothing.
struct SurfacePoint {
  raster::Fragment<SurfaceVertexShader::Varyings> fragment{};
  vec3 in_object;

  // `offset` is from the pixel's centre, in subpixels. The pixel may be outside the frame.
  WL_DEVICE SurfacePoint(const raster::Frame& frame, const SceneTables& scene, const raster::Draw& draw,
                         const mat4& clip_from_object, u32 id, uvec3 pixel, ivec2 offset) {
    const raster::Mesh mesh = raster::Draw(draw).mesh;
    // Hidden from the compiler, which would hold the corners for the few shaders that read them again.
    const uvec3 corners = mesh.corners(id - simt::load_ahead<false>(&draw.first_id));
    const vec3* positions = in_device_memory(mesh.positions);
    const vec4 clip[3] = {transform_point(clip_from_object, positions[corners.x]),
                          transform_point(clip_from_object, positions[corners.y]),
                          transform_point(clip_from_object, positions[corners.z])};
    raster::Weights weights;
    weights.place(frame, draw, clip, pixel);
    const raster::Shares shares = weights.shares_at(pixel, offset);
    auto &in = fragment.in, &ddx = fragment.ddx, &ddy = fragment.ddy;
    const auto mix = [&](const auto* values, auto& value, auto& per_x, auto& per_y) {
      values = in_device_memory(values);
      WL_UNROLL
      for (int i = 0; i < value.length(); ++i) {
        shares.mix(values[corners.x][i], values[corners.y][i], values[corners.z][i], value[i], per_x[i], per_y[i]);
      }
    };
    mix(positions, in_object, ddx.position, ddy.position);
    if (mesh.normals != nullptr) mix(mesh.normals, in.normal, ddx.normal, ddy.normal);
    if (mesh.uvs != nullptr) mix(mesh.uvs, in.uv, ddx.uv, ddy.uv);
    in.color = vec4(1);
    if (mesh.colors != nullptr) mix(mesh.colors, in.color, ddx.color, ddy.color);

    const Placement placement = scene.placement(&draw);
    in.position = fused::transform(placement.eye_from_object, in_object);
    ddx.position = fused::transform(mat3(placement.eye_from_object), ddx.position);
    ddy.position = fused::transform(mat3(placement.eye_from_object), ddy.position);
    in.normal = fused::transform(placement.normal_from_object, in.normal);
    ddx.normal = fused::transform(placement.normal_from_object, ddx.normal);
    ddy.normal = fused::transform(placement.normal_from_object, ddy.normal);
    fragment.barycentrics = shares.here;
    fragment.draw = &draw;
    fragment.pixel = pixel;
    fragment.id = id;
    fragment.front = weights.front();
    fragment.samples = frame.sampling.samples;
    fragment.coverage = 1;
  }

  // Of a key that is not the background's.
  static WL_DEVICE SurfacePoint of(const raster::Frame& frame, const SceneTables& scene, raster::DepthKey key,
                                   uvec3 pixel, ivec2 offset = ivec2(0)) {
    const auto id = static_cast<u32>(raster::id_of(key));
    const raster::Draw& draw = frame.draw_of_id(pixel.z, id);
    SurfacePoint point(frame, scene, draw, raster::Draw(draw).clip_from_object, id, pixel, offset);
    point.fragment.depth = raster::depth_of(key);
    return point;
  }
};

// The interpolated normal, or the face's where the mesh has none. Zero for a point or a line without one.
template <class Varyings>
WL_DEVICE vec3 outward_normal(const SceneTables& scene, const raster::Fragment<Varyings>& fragment) {
  const vec3 smooth = fused::direction(fragment.in.normal);
  if (smooth != vec3(0)) return smooth;
  const raster::Mesh& mesh = fragment.draw->mesh;
  const uvec3 corners = mesh.corners(fragment.id - fragment.draw->first_id);
  const vec3 first = mesh.positions[corners.x];
  const vec3 face = glm::cross(mesh.positions[corners.y] - first, mesh.positions[corners.z] - first);
  return fused::direction(fused::transform(scene.placement(fragment.draw).normal_from_object, face));
}

// Applies the material's normal map, if it has one. Its axes come from the triangle, so the mesh needs no tangents.
template <class Varyings>
WL_DEVICE void apply_normal_map(const SceneTables& scene, const Material& material,
                                const raster::Fragment<Varyings>& fragment, vec3& outward, float& roughness) {
  if (material.normal_map == nullptr) return;
  const raster::Mesh& mesh = fragment.draw->mesh;
  if (mesh.uvs == nullptr) return;
  const Slopes slopes = Slopes::of(scene.sample(material.normal_map, fragment), material.normal_scale);
  const uvec3 corners = mesh.corners(fragment.id - fragment.draw->first_id);
  const auto edge = [&](u32 to) {
    return fused::transform(mat3(scene.placement(fragment.draw).eye_from_object),
                            mesh.positions[to] - mesh.positions[corners.x]);
  };
  const vec3 first = edge(corners.y), second = edge(corners.z);
  const vec2 a = mesh.uvs[corners.y] - mesh.uvs[corners.x], b = mesh.uvs[corners.z] - mesh.uvs[corners.x];
  const float sign = a.x * b.y < a.y * b.x ? -1 : 1;
  outward = slopes.tilt(outward, (first * b.y - second * a.y) * sign, (first * b.x - second * a.x) * sign);
  if (material.lean) roughness = slopes.widen(roughness);
}

struct CutoutVertexShader {
  static constexpr bool keeps_positions = true;
  struct Varyings {
    vec2 uv;
    float alpha;
  };

  WL_DEVICE vec4 operator()(const raster::Vertex& vertex, Varyings& out) const {
    const raster::Mesh& mesh = vertex.draw->mesh;
    out = {attribute_or(mesh.uvs, vertex, vec2(0)), attribute_or(mesh.colors, vertex, vec4(1)).a};
    return vertex.clip_position();
  }
};

struct CutoutShader {
  struct Flat {
    const Texture* map;
    float alpha, cutoff;
  };
  SceneTables scene;
  bool alpha_to_coverage;

  WL_DEVICE Flat flat(u32 /*id*/, const raster::Draw& draw) const {
    const Material& material = scene.material(&draw);
    return {material.base_color_map, material.base_color.a, material.alpha_cutoff};
  }

  // True only if no fragment of the primitive can be cut out. Without a map, its corners say so.
  WL_DEVICE bool keeps_all(u32 id, const raster::Draw& draw) const {
    const Flat mask = flat(id, draw);
    if (mask.map != nullptr) return false;
    const uvec3 corners = draw.mesh.corners(id - draw.first_id);
    const auto alpha = [&](u32 index) {
      return mask.alpha * (draw.mesh.colors != nullptr ? draw.mesh.colors[index].a : 1);
    };
    const float a = alpha(corners.x), b = alpha(corners.y), c = alpha(corners.z);
    const float rounding = 1e-5F * (fabsf(a) + fabsf(b) + fabsf(c));
    return least(a, b, c) - rounding >= (alpha_to_coverage ? 1 : mask.cutoff);
  }

  WL_DEVICE float operator()(raster::Fragment<CutoutVertexShader::Varyings>& fragment, const Flat& mask) const {
    const float alpha = mask.alpha * fragment.in.alpha * scene.sample(mask.map, fragment).a;
    if (alpha_to_coverage) {
      fragment.alpha_to_coverage(alpha);
    } else if (!(alpha >= mask.cutoff)) {
      fragment.discard();
    }
    return alpha;
  }
};

// What alpha does: what the material says; always scale the colour; or nothing, where coverage is settled already.
enum class AlphaUse : u8 { by_material, never_mask, ignored };

struct MaterialShader {
  using Fragment = raster::Fragment<SurfaceVertexShader::Varyings>;
  SceneTables scene;
  bool lit = true;
  AlphaUse alpha_use = AlphaUse::by_material;
  float alpha_factor = 1;

  WL_DEVICE vec4 operator()(Fragment& fragment) const {
    const Material& material = scene.material(fragment.draw);
    const vec4 base = material.base_color * fragment.in.color * scene.sample(material.base_color_map, fragment);
    float alpha = material.alpha_mode == AlphaMode::opaque || alpha_use == AlphaUse::ignored ? 1 : base.a;
    if (material.alpha_mode == AlphaMode::mask && alpha_use == AlphaUse::by_material) {
      if (!(alpha >= material.alpha_cutoff)) fragment.discard();
      alpha = 1;
    }
    const vec3 normal = outward_normal(scene, fragment);
    const bool shaded = lit && !material.unlit && normal != vec3(0);
    return vec4(shaded ? light(material, vec3(base), normal, fragment) : vec3(base), 1) * (alpha * alpha_factor);
  }

  WL_DEVICE vec3 light(const Material& material, vec3 base_color, vec3 normal, const Fragment& fragment) const {
    const vec4 finish = scene.sample(material.metallic_roughness_map, fragment);
    float roughness = material.roughness * finish.g;
    apply_normal_map(scene, material, fragment, normal, roughness);
    const vec3 parallel_view = scene.eyes[fragment.pixel.z].parallel_view;
    const Surface surface{fragment.in.position,
                          fragment.front ? normal : -normal,
                          parallel_view != vec3(0) ? parallel_view : fused::direction(-fragment.in.position),
                          base_color,
                          material.metallic * finish.b,
                          roughness};
    const vec3 ambient =
        fused::fma(material.emissive, scene.sample(material.emissive_map, fragment), surface.lit_by_sky(scene.sky));
    const Microfacets facets = surface.microfacets();
    Gathered sums;
    WL_NO_UNROLL
    for (u32 i = 0; i < scene.light_count; ++i) {
      facets.gather(scene.lights[fragment.pixel.z * scene.light_count + i].arrival(surface.position), sums);
    }
    return ambient + surface.diffuse_of(sums) + surface.specular_of(sums);
  }
};

// A given colour for each primitive.
struct FlatShader {
  using Flat = Aligned4;
  const Aligned4* colors;  // not premultiplied
  float alpha;

  // Arithmetic here would wait for the load.
  WL_DEVICE Flat flat(u32 id, const raster::Draw& /*draw*/) const { return colors[id]; }

  WL_DEVICE vec4 operator()(raster::Fragment<raster::NoVaryings>& /*fragment*/, Flat color) const {
    return vec4(vec3(color.value), 1) * (color.value.a * alpha);
  }
};

// Turns the alpha of another shader's premultiplied colour into coverage, if `enabled`.
template <class Shader>
struct WithAlphaToCoverage : Shader {
  bool enabled;

  template <class Varyings, class... Flat>
  WL_DEVICE vec4 operator()(raster::Fragment<Varyings>& fragment, const Flat&... flat) const {
    const vec4 color = Shader::operator()(fragment, flat...);
    if (!enabled) return color;
    fragment.alpha_to_coverage(color.a);
    return color.a > 0 ? color / color.a : color;
  }
};

}  // namespace warpline::shading
