// Bloom: a share of the light is spread by the mean of ever wider blurs, which a pyramid makes. No light is added.
#pragma once

#include "kernels/image/view.h"

namespace warpline::image {

// What is not finite does not glow.
WL_DEVICE float light_above(float value, float threshold) { return is_finite(value) ? fmaxf(value - threshold, 0) : 0; }

struct HalveLight {
  View in, out;
  float threshold;

  WL_DEVICE void operator()(i32 x, i32 y, i32 channel) const {
    constexpr float tent[4] = {0.125F, 0.375F, 0.375F, 0.125F};
    float sum = 0;
    WL_UNROLL
    for (i32 i = 0; i < 16; ++i) {
      const float value = in.nearest(2 * x - 1 + i % 4, 2 * y - 1 + i / 4, channel);
      sum = fmaf(tent[i % 4] * tent[i / 4], light_above(value, threshold), sum);
    }
    out.at(x, y, channel) = sum;
  }
};

// A quadratic B-spline: bilinear taps would leave squares and creases around a small light.
WL_DEVICE float doubled(const View& half, i32 x, i32 y, i32 channel) {
  constexpr float weights[3] = {9.0F / 32, 22.0F / 32, 1.0F / 32};
  const ivec2 away(x % 2 == 0 ? 1 : -1, y % 2 == 0 ? 1 : -1);
  float sum = 0;
  WL_UNROLL
  for (i32 i = 0; i < 9; ++i) {
    const ivec2 at = ivec2(x / 2, y / 2) + away * ivec2(i % 3 - 1, i / 3 - 1);
    sum = fmaf(weights[i % 3] * weights[i / 3], half.nearest(at.x, at.y, channel), sum);
  }
  return sum;
}

struct AddWiderGlow {
  View half, level;
  WL_DEVICE void operator()(i32 x, i32 y, i32 channel) const {
    level.at(x, y, channel) += doubled(half, x, y, channel);
  }
};

struct ApplyGlow {
  View in, glow, out;
  float threshold, strength, share_of_level;

  WL_DEVICE void operator()(i32 x, i32 y, i32 channel) const {
    const float value = in.at(x, y, channel);
    const float gained = fmaf(share_of_level, doubled(glow, x, y, channel), -light_above(value, threshold));
    out.at(x, y, channel) = channel == 3 ? value : fmaf(strength, gained, value);
  }
};

}  // namespace warpline::image
