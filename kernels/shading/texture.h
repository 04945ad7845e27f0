// Trilinear and anisotropic filtering in software. It decides alpha tests, so it uses neither texture hardware nor
// libm.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::shading {

inline constexpr u32 max_texture_side = 16384;

// Linear light. Sixteen bits keep the darkest sRGB steps apart, and need no decoding.
struct alignas(8) Texel {
  u16 channels[4];
};

enum class Wrap : u8 { repeat, clamp, mirror };

struct Sampler {
  Wrap wrap_u = Wrap::repeat, wrap_v = Wrap::repeat;
  bool smooth_magnified = true, smooth_minified = true, mipmapped = true;
};

// Within 0.008, and exact at powers of two.
WL_DEVICE float approximate_log2(float value) {
  const u32 bits = bit_cast<u32>(value);
  const float mantissa = bit_cast<float>((bits & 0x7FFFFF) | 0x3F800000) - 1;
  return static_cast<float>(static_cast<i32>(bits >> 23) - 127) + mantissa * fmaf(-0.3466F, mantissa, 1.3466F);
}

struct Texture {
  const Texel* texels;
  ivec2 size;
  u32 levels;
  Sampler sampler;
  u32 level_starts[15];

  WL_DEVICE ivec2 size_of(u32 level) const { return glm::max(size >> static_cast<i32>(level), 1); }

  // `ddx` and `ddy` span the pixel's footprint. Up to `anisotropy` trilinear taps lie along the longer.
  WL_DEVICE vec4 sample(vec2 uv, vec2 ddx, vec2 ddy, u32 anisotropy) const {
    const vec2 x = ddx * vec2(size), y = ddy * vec2(size);
    const float x_squared = glm::dot(x, x), y_squared = glm::dot(y, y);
    const float longer = sqrtf(fmaxf(x_squared, y_squared)), shorter = sqrtf(fminf(x_squared, y_squared));
    if (!(longer > 1)) return filter(0, uv, sampler.smooth_magnified);
    if (!sampler.mipmapped) return filter(0, uv, sampler.smooth_minified);

    const float taps = fminf(ceilf(longer / fmaxf(shorter, 1) - 0.25F), static_cast<float>(anisotropy));
    const float level = clamped(approximate_log2(longer / taps), 0.0F, static_cast<float>(levels - 1));
    const auto finer = static_cast<u32>(level);
    const float blend = level - static_cast<float>(finer);
    const vec2 step = (x_squared > y_squared ? ddx : ddy) / taps;
    vec4 sum(0);
    WL_NO_UNROLL
    for (u32 tap = 0; tap < static_cast<u32>(taps); ++tap) {
      const vec2 at = uv + step * (static_cast<float>(tap) - (taps - 1) / 2);
      sum += filter(finer, at, sampler.smooth_minified) * (1 - blend);
      if (blend > 0) sum += filter(finer + 1, at, sampler.smooth_minified) * blend;
    }
    return sum / taps;
  }

  struct Taps {
    i32 first, second;
    float blend;
  };

  static WL_DEVICE Taps taps_along(float coordinate, i32 size, Wrap wrap, bool smooth) {
    if (wrap == Wrap::repeat) coordinate -= floorf(coordinate);
    if (wrap == Wrap::mirror) coordinate = fabsf(coordinate - 2 * floorf(coordinate / 2 + 0.5F));
    const float at = saturate(coordinate) * static_cast<float>(size) - (smooth ? 0.5F : 0.0F);
    const auto first = static_cast<i32>(floorf(at));
    const float blend = smooth ? at - floorf(at) : 0;
    if (wrap == Wrap::repeat && smooth) return {first < 0 ? size - 1 : first, first + 1 < size ? first + 1 : 0, blend};
    return {clamped(first, 0, size - 1), least(first + 1, size - 1), blend};
  }

  WL_DEVICE vec4 filter(u32 level, vec2 uv, bool smooth) const {
    const ivec2 extent = size_of(level);
    const Taps u = taps_along(uv.x, extent.x, sampler.wrap_u, smooth);
    const Taps v = taps_along(uv.y, extent.y, sampler.wrap_v, smooth);
    const Texel* level_texels = texels + level_starts[level];
    const auto texel = [&](i32 x, i32 y) { return level_texels[y * extent.x + x]; };
    const Texel corners[4] = {texel(u.first, v.first), texel(u.second, v.first), texel(u.first, v.second),
                              texel(u.second, v.second)};
    vec4 result;
    WL_UNROLL
    for (int channel = 0; channel < 4; ++channel) {
      // 2^23 plus the value, which a GPU makes much sooner than it converts one.
      const auto raised = [&](u32 corner) { return bit_cast<float>(0x4B000000U | corners[corner].channels[channel]); };
      const auto row = [&](u32 left) { return fmaf(raised(left + 1) - raised(left), u.blend, raised(left) - 0x1p23F); };
      result[channel] = fmaf(row(2) - row(0), v.blend, row(0)) * (1.0F / 65535);
    }
    return result;
  }
};

struct DecodeTexels {
  const u8* rgba;
  const u16* color_table;
  Texel* texels;

  WL_DEVICE void operator()(size_t index) const {
    const u8* in = rgba + 4 * index;
    texels[index] = {{color_table[in[0]], color_table[in[1]], color_table[in[2]], static_cast<u16>(in[3] * 257)}};
  }
};

// Each texel averages those that it overlaps in the level above: two a side, or three where the size is odd.
struct HalveTexels {
  const Texel* from;
  Texel* to;
  ivec2 from_size, to_size;

  WL_DEVICE void operator()(uvec3 texel) const {
    const ivec2 at(texel);
    const ivec2 first = at * from_size / to_size, end = ((at + 1) * from_size + to_size - 1) / to_size;
    const i32 count = (end.x - first.x) * (end.y - first.y);
    Texel mean;
    for (int channel = 0; channel < 4; ++channel) {
      i32 sum = count / 2;
      for (i32 y = first.y; y < end.y; ++y) {
        for (i32 x = first.x; x < end.x; ++x) sum += from[y * from_size.x + x].channels[channel];
      }
      mean.channels[channel] = static_cast<u16>(sum / count);
    }
    to[at.y * to_size.x + at.x] = mean;
  }
};

}  // namespace warpline::shading
