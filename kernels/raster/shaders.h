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
#include "kernels/simt/fused.h"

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

// Barycentrics at a point, and their change from one pixel to the next.
struct Shares {
  vec3 here, per_x, per_y;

  WL_DEVICE void mix(float a, float b, float c, float& value, float& ddx, float& ddy) const {
    const float u = b - a, v = c - a;
    value = fmaf(u, here.y, fmaf(v, here.z, a));
    ddx = fmaf(u, per_x.y, v * per_x.z);
    ddy = fmaf(u, per_y.y, v * per_y.z);
  }
};

// A primitive's barycentrics as functions of the screen. They come from the unclipped corners, so clipping has no
// effect.
struct Weights {
  const Draw* draw;
  ivec2 origin;
  vec3 weights, weights_per_x, weights_per_y;  // the barycentrics at `origin`, before they are normalised

  // `near` is a pixel close to the primitive, so that the products below do not cancel.
  WL_DEVICE void place(const Frame& frame, const Draw& own, const vec4 (&clip)[3], ivec2 near) {
    const View view = frame.views[own.view];
    const vec2 scale = view.subpixels_per_unit / float{subpixels};
    const vec2 to_centre = vec2(view.centre - (near * subpixels + subpixels / 2)) / float{subpixels};
    vec3 points[3];
    WL_UNROLL
    for (int i = 0; i < 3; ++i) {
      const vec4 at = clip[i];
      points[i] = {fmaf(to_centre.x, at.w, at.x * scale.x), fmaf(to_centre.y, at.w, at.y * scale.y), at.w};
    }
    vec3 c = fused::cross(points[0], points[1]);
    if (own.mesh.topology != Topology::triangles) {
      // A third corner at infinity, across the line, makes varyings constant in that direction.
      const vec2 along = vec2(points[1]) * points[0].z - vec2(points[0]) * points[1].z;
      points[2] = fused::direction(vec3(-along.y, along.x, 0));
      c = vec3(0);
    }
    const vec3 a = fused::cross(points[1], points[2]), b = fused::cross(points[2], points[0]);
    draw = &own;
    origin = near;
    weights_per_x = vec3(a.x, b.x, c.x);
    weights_per_y = vec3(a.y, b.y, c.y);
    weights = vec3(a.z, b.z, c.z);
  }

  WL_DEVICE bool front() const {
    return draw->mesh.topology != Topology::triangles || (weights.x + weights.y + weights.z < 0) != draw->mirrored;
  }

  // `offset` is from the pixel's centre, in subpixels.
  WL_DEVICE Shares shares_at(ivec2 pixel, ivec2 offset) const {
    const vec2 at = vec2(pixel - origin) + vec2(offset) / float{subpixels};
    const vec3 raw = fused::fma(weights_per_x, at.x, fused::fma(weights_per_y, at.y, weights));
    const float sum = raw.x + raw.y + raw.z;
    const bool usable = fabsf(sum) > 1e-37F;
    const float scale = usable ? 1 / sum : 0;
    // Snapping, multisampling and conservative coverage all shade points just outside the primitive.
    const auto positive = [&](float weight) { return fmaxf(weight * scale, 0); };
    vec3 share = usable ? vec3(positive(raw.x), positive(raw.y), positive(raw.z)) : vec3(1, 0, 0);
    share *= fused::reciprocal(fminf(share.x + share.y + share.z, 1e30F));
    const auto derivative = [&](vec3 step) { return fused::fma(share, -(step.x + step.y + step.z), step) * scale; };
    return {share, derivative(weights_per_x), derivative(weights_per_y)};
  }
};

// The same with the corners' varyings.
template <class Varyings>
struct Interpolator : Weights {
  static constexpr u32 components = sizeof(Varyings) / sizeof(float);
  struct Floats {
    float values[components];
  };
  Floats corners[3];

  template <class VertexShader>
  WL_DEVICE void prepare(const Frame& frame, const VertexShader& shader, const Draw& own, u32 id, ivec2 near) {
    const uvec3 indices = own.mesh.corners(id - own.first_id);
    vec4 clip[3];
    WL_UNROLL
    for (int i = 0; i < 3; ++i) {
      Varyings out{};
      clip[i] = shader(Vertex{&own, indices[i], in_device_memory(own.mesh.positions)[indices[i]]}, out);
      corners[i] = bit_cast<Floats>(out);
    }
    place(frame, own, clip, near);
  }

  WL_DEVICE void interpolate(Fragment<Varyings>& fragment, ivec2 offset) const {
    const Shares shares = shares_at(fragment.pixel, offset);
    Floats in, ddx, ddy;
    WL_UNROLL
    for (u32 i = 0; i < components; ++i) {
      shares.mix(corners[0].values[i], corners[1].values[i], corners[2].values[i], in.values[i], ddx.values[i],
                 ddy.values[i]);
    }
    fragment.in = bit_cast<Varyings>(in);
    fragment.ddx = bit_cast<Varyings>(ddx);
    fragment.ddy = bit_cast<Varyings>(ddy);
    fragment.barycentrics = shares.here;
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
