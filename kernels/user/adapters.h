// A user's functions as the functors that kernels take. Their layout does not depend on the user's types, so the host
// fills them in without ever having seen those.
#pragma once

#include "kernels/shading/blending.h"
#include "kernels/user/prelude.h"

namespace warpline::user {

// At run time, `Code` is defined between the user's file and this one, with whatever of these that file has.
struct Defaults {
  struct Params {};
  using Varyings = SurfaceVaryings;
};
#ifndef WARPLINE_USER_CODE
struct Code : Defaults {};
#endif

template <class Own = Code>
WL_DEVICE const typename Own::Params& params_in(const Values& values) {
  return *reinterpret_cast<const typename Own::Params*>(values.bytes);
}

struct State {
  Scene scene;
  Values values;
};

template <bool Moves>
struct VertexShader : State {
  static constexpr bool is_users = true, keeps_positions = !Moves;
  using Varyings = Code::Varyings;

  template <class Out, class Own = Code>
  WL_DEVICE vec4 operator()(const Vertex& vertex, Out& out) const {
    if constexpr (Moves) {
      return Own::vertex_shader(params_in(values), scene, vertex, out);
    } else {
      return scene.transform(vertex, out);
    }
  }
};

struct FragmentShader : State {
  float alpha = 1;

  template <class Varyings, class Own = Code>
  WL_DEVICE vec4 operator()(raster::Fragment<Varyings>& fragment) const {
    if constexpr (requires { Own::has_fragment_shader; }) {
      return Own::fragment_shader(params_in(values), scene, fragment) * alpha;
    } else {
      return scene.shade(fragment) * alpha;
    }
  }
};

struct BlendShader {
  Values values;
  shading::BlendByMode otherwise;

  template <class Own = Code>
  WL_DEVICE void operator()(Aligned4& target, vec4 source) const {
    if constexpr (requires { Own::has_blend_shader; }) {
      Own::blend_shader(params_in(values), target.value, source);
    } else {
      otherwise(target, source);
    }
  }
};

struct ImageShader {
  Values values;
  ivec2 size;
  u32 channels;
  float* out;

  template <class Own = Code>
  WL_DEVICE void operator()(uvec3 pixel) const {
    const vec4 color = Own::image_shader(params_in(values), ivec2(pixel), size);
    const size_t index = size_t{pixel.y} * static_cast<u32>(size.x) + pixel.x;
    if (channels == 4) {
      reinterpret_cast<Aligned4*>(out)[index] = {color};
      return;
    }
    WL_UNROLL
    for (u32 i = 0; i < 3; ++i) {
      if (i < channels) out[index * channels + i] = color[static_cast<int>(i)];
    }
  }
};

}  // namespace warpline::user
