// What a user's source file sees without including anything. See docs/shaders.md.
#pragma once

#include "kernels/shading/materials.h"
#include "kernels/user/values.h"

namespace warpline::user {

using raster::Vertex;
using SurfaceVaryings = shading::SurfaceVertexShader::Varyings;
using Fragment = raster::Fragment<SurfaceVaryings>;

struct Scene : shading::SceneTables {
  bool lit;
  shading::AlphaUse alpha_use;

  // The built-in shaders.
  WL_DEVICE vec4 transform(const Vertex& vertex, SurfaceVaryings& out) const {
    return shading::SurfaceVertexShader{*this}(vertex, out);
  }
  WL_DEVICE vec4 shade(Fragment& fragment) const { return shading::MaterialShader{*this, lit, alpha_use}(fragment); }

  // Not premultiplied.
  template <class Varyings>
  WL_DEVICE vec4 base_color(const raster::Fragment<Varyings>& fragment) const {
    const shading::Material& own = material(fragment.draw);
    return own.base_color * fragment.in.color * sample(own.base_color_map, fragment);
  }

  // In world space, on the side that is seen.
  template <class Varyings>
  WL_DEVICE vec3 normal(const raster::Fragment<Varyings>& fragment) const {
    const vec3 outward = shading::outward_normal(*this, fragment);
    return fragment.front ? outward : -outward;
  }
};

}  // namespace warpline::user
