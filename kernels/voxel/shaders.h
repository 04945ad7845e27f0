// The built-in voxel shaders, and their targets.
#pragma once

#include "kernels/shading/materials.h"
#include "kernels/voxel/program.h"

namespace warpline::voxel {

struct SurfaceVertexShader {
  struct Varyings {
    vec4 color, custom;
    vec3 normal;
    vec2 uv;
  };

  WL_DEVICE vec3 operator()(const raster::Vertex& vertex, Varyings& out) const {
    using shading::attribute_or;
    const raster::Mesh& mesh = vertex.draw->mesh;
    out = {attribute_or(mesh.colors, vertex, vec4(1)), attribute_or(mesh.custom, vertex, vec4(0)),
           attribute_or(mesh.normals, vertex, vec3(0)), attribute_or(mesh.uvs, vertex, vec2(0))};
    return vertex.position;
  }
};
using SurfaceFragment = Fragment<SurfaceVertexShader::Varyings>;

// Filtered over the voxel.
WL_DEVICE vec4 base_color(const shading::SceneTables& scene, const SurfaceFragment& fragment) {
  const shading::Material& material = scene.material(fragment.draw);
  vec4 color = material.base_color * fragment.in.color;
  if (const shading::Texture* map = material.base_color_map) {
    color *= map->sample(fragment.in.uv, fragment.ddx.uv, fragment.ddy.uv, scene.anisotropy);
  }
  return {vec3(color), material.alpha_mode == shading::AlphaMode::opaque ? 1 : color.a};
}

// This and the next give a weighted value and its weight, to be added.
struct ColorShader {
  shading::SceneTables scene;

  WL_DEVICE vec4 operator()(const SurfaceFragment& fragment) const {
    const vec4 color = base_color(scene, fragment);
    return vec4(vec3(color), 1) * (fragment.weight() * greatest(color.a, 1e-3F));
  }
};

struct NormalShader {
  shading::SceneTables scene;

  WL_DEVICE vec4 operator()(const SurfaceFragment& fragment) const {
    const vec3 smooth = direction_of(scene.placement(fragment.draw).normal_from_object * fragment.in.normal);
    return vec4(smooth != vec3(0) ? smooth : fragment.normal, 1) * fragment.weight();
  }
};

struct MeanTarget {
  vec3* values;
  bool normalized;

  WL_DEVICE void operator()(u32 rank, vec4 sum) const {
    values[rank] = normalized ? direction_of(vec3(sum)) : vec3(sum) / sum.w;
  }
};

// The greatest key is of the material with the most weight, or the lowest such.
struct MaterialShader {
  shading::SceneTables scene;

  WL_DEVICE u64 operator()(const SurfaceFragment& fragment) const {
    return u64{bit_cast<u32>(fragment.weight())} << 32 | ~scene.placement(fragment.draw).material;
  }
};

struct MaterialTarget {
  u32* values;
  WL_DEVICE void operator()(u32 rank, u64 key) const { values[rank] = ~static_cast<u32>(key); }
};

struct AlphaTestShader {
  shading::SceneTables scene;

  WL_DEVICE bool operator()(const SurfaceFragment& fragment) const {
    const shading::Material& material = scene.material(fragment.draw);
    return material.alpha_mode != shading::AlphaMode::mask || base_color(scene, fragment).a >= material.alpha_cutoff;
  }
};

// A vertex attribute. It is its own blend and target.
struct AttributeProgram {
  enum class Blend : u8 { mean, add, min, max };
  struct Value {
    vec4 value;
    float weight;
  };
  Blend blend;
  float* values;
  u32 components;

  WL_DEVICE Value operator()(const SurfaceFragment& fragment) const {
    const float weight = blend == Blend::mean ? fragment.weight() : 1;
    return {fragment.in.custom * weight, weight};
  }

  WL_DEVICE void operator()(Value& target, const Value& source) const {
    if (blend == Blend::min) {
      Min{}(target.value, source.value);
    } else if (blend == Blend::max) {
      Max{}(target.value, source.value);
    } else {
      target = {target.value + source.value, target.weight + source.weight};
    }
  }

  WL_DEVICE void operator()(u32 rank, const Value& result) const {
    const vec4 value = blend == Blend::mean ? result.value / result.weight : result.value;
    for (u32 i = 0; i < components; ++i) values[size_t{rank} * components + i] = value[static_cast<int>(i)];
  }
};

}  // namespace warpline::voxel
