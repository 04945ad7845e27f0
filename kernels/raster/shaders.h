// What vertex and fragment shaders are given, and the interpolation between them (Olano and Greer 1997).
//
//   vertex shader:    a type `Varyings` of floats, and  vec4 operator()(const Vertex&, Varyings&) const
//   fragment shader:  Output operator()(Fragment<Varyings>&) const
//                     or, to do something once for each primitive,  Flat flat(u32 id, const Draw&) const  and
//                     Output operator()(Fragment<Varyings>&, const Flat&) const
//   blend shader:     void operator()(Pixel& target, const Output& source) const
#pragma once

#include <type_traits>

#include "kernels/raster/triangle.h"

namespace warpline::raster {

struct Vertex {
  const Draw* draw;
  u32 index;  // into the draw's mesh
  vec3 position;

  WL_DEVICE vec4 clip_position() const { return transform_point(draw->clip_from_object, position); }
};

// A vertex shader that always returns `clip_position()` can say so, and whole clusters are culled by their boxes.
template <class VertexShader>
concept KeepsPositions = VertexShader::keeps_positions;

struct NoVaryings {};

struct PlainVertexShader {
  static constexpr bool keeps_positions = true;
  using Varyings = NoVaryings;

  WL_DEVICE vec4 operator()(const Vertex& vertex, Varyings& /*out*/) const { return vertex.clip_position(); }
};

template <class Varyings>
struct Fragment {
  Varyings in;        // perspective-correct
  Varyings ddx, ddy;  // their change from one pixel to the next
  vec3 barycentrics;  // this and `draw` only where there are varyings
  const Draw* draw;
  uvec3 pixel;  // column, row, view
  float depth;  // from 1 at the near plane to 0 at the far plane
  u32 id;
  bool front;
  u32 samples;
  u32 coverage;  // a bit for each sample; a shader may clear some

  WL_DEVICE void discard() { coverage = 0; }

  // Keeps a share of the samples. The 2x2 dither gives four times as many levels as there are samples.
  WL_DEVICE void alpha_to_coverage(float alpha) {
    const u32 dither = (pixel.x ^ pixel.y) % 2 * 2 + pixel.y % 2;
    coverage &= low_bits(static_cast<u32>(saturate(alpha) * static_cast<float>(samples) + (dither + 0.5F) / 4));
  }
};

// A primitive's varyings as functions of the screen. It works from the unclipped corners, so clipping has no effect.
template <class Varyings>
struct Interpolator {
  static constexpr u32 components = sizeof(Varyings) / sizeof(float);
  struct Floats {
    float values[components];
  };
  const Draw* draw;
  ivec2 origin;
  vec3 weights, weights_per_x, weights_per_y;  // the barycentrics at `origin`, before they are normalised
  Floats corners[3];

  // `near` is a pixel close to the primitive, so that the products below do not cancel.
  template <class VertexShader>
  WL_DEVICE void prepare(const Frame& frame, const VertexShader& shader, const Draw& own, u32 id, ivec2 near) {
    const View& view = frame.views[own.view];
    const uvec3 indices = own.mesh.corners(id - own.first_id);
    const vec2 centre = view.to_device_coordinates(vec2(near) + 0.5F);
    vec3 points[3];
    WL_UNROLL
    for (int i = 0; i < 3; ++i) {
      Varyings out{};
      const vec4 clip = shader(Vertex{&own, indices[i], own.mesh.positions[indices[i]]}, out);
      corners[i] = bit_cast<Floats>(out);
      const vec2 shifted(fmaf(-centre.x, clip.w, clip.x), fmaf(-centre.y, clip.w, clip.y));
      points[i] = vec3(shifted * view.subpixels_per_unit / float{subpixels}, clip.w);
    }
    vec3 mask(1);
    if (own.mesh.topology != Topology::triangles) {
      // A third corner at infinity, across the line, makes varyings constant in that direction.
      const vec2 along = vec2(points[1]) * points[0].z - vec2(points[0]) * points[1].z;
      points[2] = direction_of(vec3(-along.y, along.x, 0));
      mask.z = 0;
    }
    const vec3 a = glm::cross(points[1], points[2]), b = glm::cross(points[2], points[0]);
    const vec3 c = glm::cross(points[0], points[1]);
    draw = &own;
    origin = near;
    weights_per_x = vec3(a.x, b.x, c.x) * mask;
    weights_per_y = vec3(a.y, b.y, c.y) * mask;
    weights = vec3(a.z, b.z, c.z) * mask;
  }

  WL_DEVICE bool front() const {
    return draw->mesh.topology != Topology::triangles || (weights.x + weights.y + weights.z < 0) != draw->mirrored;
  }

  // `offset` is from the centre of the fragment's pixel, in subpixels.
  WL_DEVICE void interpolate(Fragment<Varyings>& fragment, ivec2 offset) const {
    const vec2 at = vec2(ivec2(fragment.pixel) - origin) + vec2(offset) / float{subpixels};
    const vec3 raw = weights + weights_per_x * at.x + weights_per_y * at.y;
    const float sum = raw.x + raw.y + raw.z;
    const bool usable = fabsf(sum) > 1e-37F;
    const float scale = usable ? 1 / sum : 0;
    // Snapping, multisampling and conservative coverage all shade points just outside the primitive.
    vec3 share = usable ? glm::max(raw * scale, 0.0F) : vec3(1, 0, 0);
    share *= 1 / (share.x + share.y + share.z);
    const auto derivative = [&](vec3 step) { return (step - share * (step.x + step.y + step.z)) * scale; };
    const vec3 per_x = derivative(weights_per_x), per_y = derivative(weights_per_y);

    Floats in, ddx, ddy;
    WL_UNROLL
    for (u32 i = 0; i < components; ++i) {
      const float first = corners[0].values[i];
      const float u = corners[1].values[i] - first, v = corners[2].values[i] - first;
      in.values[i] = fmaf(u, share.y, fmaf(v, share.z, first));
      ddx.values[i] = fmaf(u, per_x.y, v * per_x.z);
      ddy.values[i] = fmaf(u, per_y.y, v * per_y.z);
    }
    fragment.in = bit_cast<Varyings>(in);
    fragment.ddx = bit_cast<Varyings>(ddx);
    fragment.ddy = bit_cast<Varyings>(ddy);
    fragment.barycentrics = share;
    fragment.draw = draw;
  }
};

template <class FragmentShader>
struct FlatOf {
  using Type = NoVaryings;
};

template <class FragmentShader>
  requires requires { typename FragmentShader::Flat; }
struct FlatOf<FragmentShader> {
  using Type = typename FragmentShader::Flat;
};

// All that the fragments of one primitive share.
template <class VertexShader, class FragmentShader>
struct PrimitiveShading {
  using Varyings = typename VertexShader::Varyings;
  using Flat = typename FlatOf<FragmentShader>::Type;
  static constexpr bool varies = !std::is_empty_v<Varyings>, has_flat = !std::is_empty_v<Flat>;
  Flat flat;
  std::conditional_t<varies, Interpolator<Varyings>, NoVaryings> interpolator;
  bool front;

  WL_DEVICE void prepare(const Frame& frame, const VertexShader& vertex_shader, const FragmentShader& fragment_shader,
                         u32 id, uvec3 near) {
    const Draw& draw = frame.draw_of_id(near.z, id);
    if constexpr (varies) interpolator.prepare(frame, vertex_shader, draw, id, ivec2(near));
    if constexpr (has_flat) flat = fragment_shader.flat(id, draw);
  }

  // Shades the point `offset` subpixels from the pixel's centre. The shader may clear bits of `coverage`.
  WL_DEVICE auto shade(const FragmentShader& shader, const Frame& frame, uvec3 pixel, ivec2 offset, DepthKey key,
                       u32& coverage) const {
    Fragment<Varyings> fragment{};
    fragment.pixel = pixel;
    fragment.depth = depth_of(key);
    fragment.id = static_cast<u32>(id_of(key));
    fragment.front = front;
    fragment.samples = frame.sampling.samples;
    fragment.coverage = coverage;
    if constexpr (varies) interpolator.interpolate(fragment, offset);
    const auto output = [&] {
      if constexpr (has_flat) {
        return shader(fragment, flat);
      } else {
        return shader(fragment);
      }
    }();
    coverage &= fragment.coverage;
    return output;
  }
};

}  // namespace warpline::raster
