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

struct ToneMapPixels {
  const float* in;
  float* out;
  u32 channels;  // a fourth is alpha, by which the others are premultiplied
  float gain;
  ToneCurve curve;

  WL_DEVICE void operator()(size_t index) const {
    const size_t pixel = channels == 4 ? index / 4 * 4 : index;
    const float alpha = channels == 4 && in[pixel + 3] > 0 ? in[pixel + 3] : 1;
    out[index] = index == pixel + 3 ? in[index] : apply_curve(curve, in[index] * gain / alpha) * alpha;
  }
};

}  // namespace warpline::image
