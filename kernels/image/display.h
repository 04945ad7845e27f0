// Linear colour as 8-bit sRGB with straight alpha.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::image {

WL_DEVICE u8 to_byte(float value) { return static_cast<u8>(round_to_int(saturate(value) * 255)); }

// Fine enough to be within 0.03 of a step of the exact curve.
inline constexpr u32 srgb_steps = 65535;

// Red is the lowest byte. `table` has the byte for each step from 0 to 1.
WL_DEVICE u32 encode_color(vec4 premultiplied, const u8* table) {
  vec3 rgb(premultiplied);
  if (premultiplied.a > 0 && premultiplied.a < 1) rgb /= premultiplied.a;
  const auto encoded = [&](float linear) -> u32 { return table[round_to_int(saturate(linear) * srgb_steps)]; };
  return encoded(rgb.r) | encoded(rgb.g) << 8 | encoded(rgb.b) << 16 | u32{to_byte(premultiplied.a)} << 24;
}

struct EncodeColors {
  const Aligned4* colors;
  const u8* table;
  u32* encoded;

  WL_DEVICE void operator()(size_t pixel) const { encoded[pixel] = encode_color(Aligned4(colors[pixel]).value, table); }
};

}  // namespace warpline::image
