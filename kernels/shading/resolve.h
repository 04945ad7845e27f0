// From the keys of a frame to the outputs that people ask for. All but colour describe a pixel's first sample.
#pragma once

#include "kernels/raster/visibility.h"
#include "kernels/shading/materials.h"

namespace warpline::shading {

template <class T>
WL_DEVICE void store_if_wanted(T* output, size_t index, const T& value) {
  if (output != nullptr) output[index] = value;
}

// Any output may be null, here and below.
struct ResolveIds {
  raster::Frame frame;
  const raster::DepthKey* keys;
  SceneTables scene;
  i32* ids;
  float* distances;
  i32* objects;
  i32* materials;

  WL_DEVICE void operator()(uvec3 pixel) const {
    const size_t index = frame.index_of(pixel);
    const raster::DepthKey key = keys[index * frame.sampling.samples];
    const i32 id = raster::id_of(key);
    store_if_wanted(ids, index, id);
    if (distances != nullptr) {
      const vec2 at = vec2(pixel) + 0.5F + vec2(frame.sampling.offset(0)) / float{raster::subpixels};
      distances[index] = id < 0 ? 0 : frame.views[pixel.z].distance(at, raster::depth_of(key));
    }
    if (objects == nullptr && materials == nullptr) return;
    const Placement* placement = id < 0 ? nullptr : &scene.placement(&frame.draw_of_id(pixel.z, id));
    store_if_wanted(objects, index, id < 0 ? -1 : static_cast<i32>(placement->object));
    store_if_wanted(materials, index, id < 0 ? -1 : static_cast<i32>(placement->material));
  }
};

struct ResolveAttributes {
  struct Varyings : SurfaceVertexShader::Varyings {
    vec4 custom;
    vec4 clip, previous_clip;
  };
  struct VertexShader {
    using Varyings = ResolveAttributes::Varyings;
    SceneTables scene;

    WL_DEVICE vec4 operator()(const raster::Vertex& vertex, Varyings& out) const {
      out.custom = attribute_or(vertex.draw->mesh.custom, vertex, vec4(0));
      out.previous_clip = transform_point(scene.placement(vertex.draw).previous_clip_from_object, vertex.position);
      return out.clip = SurfaceVertexShader{scene}(vertex, out);
    }
  };
  struct Values {
    vec3 barycentrics, position, normal;
    vec2 uv, motion;
    vec4 custom;
  };

  raster::Frame frame;
  const raster::DepthKey* keys;
  SceneTables scene;
  vec3 *barycentrics, *positions, *normals;
  vec2 *uvs, *motions;
  float* custom;
  u32 custom_components;

  WL_DEVICE void operator()(uvec3 pixel) const {
    const auto read = [&](const raster::Fragment<Varyings>& fragment) {
      const Varyings& in = fragment.in;
      const vec2 moved =
          in.previous_clip.w > 0 ? vec2(in.clip) / in.clip.w - vec2(in.previous_clip) / in.previous_clip.w : vec2(0);
      return Values{fragment.barycentrics,
                    scene.eyes[pixel.z].position + in.position,
                    outward_normal(scene, fragment),
                    in.uv,
                    moved * frame.views[pixel.z].subpixels_per_unit / float{raster::subpixels},
                    in.custom};
    };
    Values values{};
    raster::shade_visible(frame, keys, pixel, 1, true, VertexShader{scene}, read,
                          [&](const Values& seen, u32) { values = seen; });
    const size_t index = frame.index_of(pixel);
    store_if_wanted(barycentrics, index, values.barycentrics);
    store_if_wanted(positions, index, values.position);
    store_if_wanted(normals, index, values.normal);
    store_if_wanted(uvs, index, values.uv);
    store_if_wanted(motions, index, values.motion);
    WL_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      if (i < custom_components) {
        store_if_wanted(custom, index * custom_components + i, values.custom[static_cast<int>(i)]);
      }
    }
  }
};

template <class Shader>
struct ResolveShaded {
  static constexpr u32 blocks_per_processor = 3;
  raster::Frame frame;
  const raster::DepthKey* keys;
  Shader shader;
  bool per_sample;
  vec4 background;
  Aligned4* colors;

  WL_DEVICE void operator()(uvec3 pixel) const {
    const u32 samples = frame.sampling.samples;
    vec4 sum(0);
    u32 uncovered = samples;
    raster::shade_visible(frame, keys, pixel, low_bits(samples), per_sample, SurfaceVertexShader{shader.scene}, shader,
                          [&](vec4 color, u32 coverage) {
                            sum += color * static_cast<float>(popcount(coverage));
                            uncovered -= popcount(coverage);
                          });
    colors[frame.index_of(pixel)] = {(sum + background * static_cast<float>(uncovered)) / static_cast<float>(samples)};
  }
};

using ResolveColor = ResolveShaded<MaterialShader>;

struct AverageSamples {
  const Aligned4* samples;
  u32 count;
  Aligned4* pixels;

  WL_DEVICE void operator()(size_t pixel) const {
    vec4 sum(0);
    for (u32 i = 0; i < count; ++i) sum += Aligned4(samples[pixel * count + i]).value;
    pixels[pixel] = {sum / static_cast<float>(count)};
  }
};

struct FirstStencils {
  const u8* samples;
  u32 count;
  i32* pixels;

  WL_DEVICE void operator()(size_t pixel) const { pixels[pixel] = samples[pixel * count]; }
};

}  // namespace warpline::shading
