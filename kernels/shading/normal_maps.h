// LEAN mapping (Olano and Baker 2010). A normal map is stored as slopes and their squares, which filter linearly, and
// the variance that filtering reveals widens the highlight. Roughness is the same in all directions here, so the
// covariance counts by its trace, as in Baker's CLEAN (2011).
#pragma once

#include "kernels/shading/texture.h"

namespace warpline::shading {

inline constexpr float steepest_slope = 4;

struct Slopes {
  vec2 mean;
  float variance;  // summed over both axes

  // From glTF's normal, at the length of 127.5: +X is right in the picture, and +Y is up.
  static WL_DEVICE Texel encode(vec3 normal) {
    Texel texel;
    for (int axis = 0; axis < 2; ++axis) {
      const float share = clamped(normal[axis] / fmaxf(normal.z, 1) / steepest_slope, -1.0F, 1.0F);
      texel.channels[axis] = static_cast<u16>(round_to_int((share + 1) * 32767.5F));
      texel.channels[axis + 2] = static_cast<u16>(share * share * 65535);
    }
    return texel;
  }

  static WL_DEVICE Slopes of(vec4 filtered, float scale) {
    const vec2 share = 2.0F * vec2(filtered) - 1.0F;
    scale *= steepest_slope;
    return {share * scale, fmaxf(filtered.z + filtered.w - glm::dot(share, share), 0) * scale * scale};
  }

  // `right` and `up` are the picture's axes on the surface, at any length.
  WL_DEVICE vec3 tilt(vec3 normal, vec3 right, vec3 up) const {
    const vec3 tangent = fused::direction(fused::fma(normal, -fused::dot(normal, right), right));
    const vec3 across = fused::cross(normal, tangent);
    return fused::direction(
        fused::fma(tangent, mean.x, fused::fma(across, fused::dot(across, up) < 0 ? -mean.y : mean.y, normal)));
  }

  // The variance of the microfacets' slopes is roughness to the fourth power.
  WL_DEVICE float widen(float roughness) const {
    const float alpha = roughness * roughness;
    return fminf(sqrtf(sqrtf(alpha * alpha + variance)), 1);
  }
};

}  // namespace warpline::shading
