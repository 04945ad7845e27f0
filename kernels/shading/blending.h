// Blend shaders for premultiplied colour.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::shading {

struct BlendOver {
  WL_DEVICE void operator()(Aligned4& target, vec4 source) const {
    WL_UNROLL
    for (int i = 0; i < 4; ++i) target.value[i] = fmaf(target.value[i], 1 - source.a, source[i]);
  }
};

enum class BlendMode : u8 { over, replace, under, add, multiply, min, max, keep };

struct BlendByMode {
  BlendMode mode;

  WL_DEVICE void operator()(Aligned4& target, vec4 source) const {
    vec4& value = target.value;
    switch (mode) {
      case BlendMode::over: BlendOver{}(target, source); break;
      case BlendMode::replace: value = source; break;
      case BlendMode::under: value += source * (1 - value.a); break;
      case BlendMode::add: value += source; break;
      case BlendMode::multiply: value *= source + (1 - source.a); break;
      case BlendMode::min: value = glm::min(value, source); break;
      case BlendMode::max: value = glm::max(value, source); break;
      case BlendMode::keep: break;
    }
  }
};

}  // namespace warpline::shading
