// How far light travels in skin: d'Eon and Luebke's (2007) six Gaussians, and the tables that follow from them.
// Lengths are in millimetres.
#pragma once

#include "kernels/lighting/environment.h"
#include "kernels/screen/surfaces.h"

namespace warpline::lighting {

// What every method reads and writes.
struct Skin {
  screen::Surfaces surfaces;
  Pixels<const float> mask;  // may be null
  float mm_per_unit;
  Pixels<const Aligned4> colors;
  Pixels<Aligned4> out;

  WL_DEVICE float share(ivec2 pixel) const { return mask ? saturate(mask[pixel]) : 1; }
  WL_DEVICE bool covers(ivec2 pixel) const { return surfaces.is_covered(pixel) && share(pixel) > 0; }
  WL_DEVICE float pixels_per_mm(float distance) const { return surfaces.view.scale_at(distance) / mm_per_unit; }
  WL_DEVICE void store(ivec2 pixel, vec3 change) const {
    out[pixel] = {colors.load(pixel) + vec4(change * share(pixel), 0)};
  }
};

struct SkinProfile {
  static constexpr float reach = 8;

  // `of_gaussian` takes a variance. Each channel's weights add up to 1.
  template <class Function>
  static WL_DEVICE vec3 sum(const Function& of_gaussian) {
    return vec3(0.233F, 0.455F, 0.649F) * of_gaussian(0.0064F) + vec3(0.1F, 0.336F, 0.344F) * of_gaussian(0.0484F) +
           vec3(0.118F, 0.198F, 0) * of_gaussian(0.187F) + vec3(0.113F, 0.007F, 0.007F) * of_gaussian(0.567F) +
           vec3(0.358F, 0.004F, 0) * of_gaussian(1.99F) + vec3(0.078F, 0, 0) * of_gaussian(7.41F);
  }

  // The share of the light that comes out between two parallel lines.
  static WL_DEVICE vec3 between(float from, float to) {
    return sum([&](float variance) { return (erff(to / sqrtf(2 * variance)) - erff(from / sqrtf(2 * variance))) / 2; });
  }
};

// Penner and Borshukov's (2011) table: how far the mean of the clamped cosine on a curved surface exceeds the clamped
// mean. It goes across by the cosine to the light, and down by the square root of the curvature.
struct IntegrateCurvature {
  static constexpr float greatest_curvature = 1;
  static constexpr i32 samples = 64;
  Pixels<Aligned4> out;

  WL_DEVICE void operator()(uvec3 texel) const {
    const vec2 unit = unit_of(texel, out.size);
    const float cosine = 2 * unit.x - 1, angle = acosf(cosine), curvature = unit.y * unit.y * greatest_curvature;
    const auto place = [](float index) {
      return SkinProfile::reach * index * fabsf(index) / (samples * samples / 4.0F);
    };
    vec3 lit(0), signed_sum(0);
    for (i32 i = -samples / 2; i < samples / 2; ++i) {
      const float from = place(static_cast<float>(i)), to = place(static_cast<float>(i + 1));
      const vec3 weight = SkinProfile::between(from, to);
      const float there = cosf(angle + (from + to) / 2 * curvature);
      lit += weight * fmaxf(there, 0);
      signed_sum += weight * there;
    }
    out[texel] = {{lit - glm::max(signed_sum, 0.0F), 0}};
  }
};

}  // namespace warpline::lighting
