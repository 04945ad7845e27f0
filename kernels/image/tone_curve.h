// From scene light to the range of a display. Results stay linear; encoding as sRGB is the saver's job.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::image {

enum class ToneCurve : u8 { none, filmic, reinhard };

WL_DEVICE float apply_curve(ToneCurve curve, float light) {
  if (curve == ToneCurve::none) return light;
  light = clamped(light, 0.0F, 1e6F);
  if (curve == ToneCurve::reinhard) return light / (1 + light);
  // Narkowicz's rational fit of the ACES curve.
  light *= 0.6F;
  return saturate(light * (2.51F * light + 0.03F) / (light * (2.43F * light + 0.59F) + 0.14F));
}

struct ToneMap {
  float gain;
  ToneCurve curve;

  WL_DEVICE float operator()(float light) const { return apply_curve(curve, light * gain); }

  // The colour is premultiplied.
  WL_DEVICE Aligned4 operator()(Aligned4 pixel) const {
    const float alpha = pixel.value.a > 1e-30F ? pixel.value.a : 1;
    const vec3 light = vec3(pixel.value) * (1 / alpha);
    return {vec4(vec3((*this)(light.r), (*this)(light.g), (*this)(light.b)) * alpha, pixel.value.a)};
  }
};

template <class Value>
struct ToneMapValues {
  const Value* in;
  Value* out;
  ToneMap map;

  WL_DEVICE void operator()(size_t index) const { out[index] = map(in[index]); }
};

}  // namespace warpline::image
