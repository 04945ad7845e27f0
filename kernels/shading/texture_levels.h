// Makes a texture's levels from an 8-bit picture.
#pragma once

#include "kernels/shading/normal_maps.h"

namespace warpline::shading {

// `Source` gives the texel at a place in the level. The launch covers the border too.
template <class Source>
struct FillLevel {
  Source source;
  Texture::Level level;
  Sampler sampler;
  Texel* texels;

  WL_DEVICE void operator()(uvec3 bordered) const {
    const auto inside = [](i32 at, i32 size, Wrap wrap) {
      return wrap == Wrap::repeat ? (at + size) % size : clamped(at, 0, size - 1);
    };
    const ivec2 at = ivec2(bordered) - 1, size(level.size);
    texels[level.first + bordered.y * level.pitch + bordered.x] =
        source({inside(at.x, size.x, sampler.wrap_u), inside(at.y, size.y, sampler.wrap_v)}, size);
  }
};

struct DecodeTexels {
  const u8* rgba;
  const u16* color_table;  // null for a normal map

  WL_DEVICE Texel operator()(ivec2 at, ivec2 size) const {
    const u8* in = rgba + size_t{4} * (at.y * size.x + at.x);
    if (color_table == nullptr) return Slopes::encode(vec3(in[0], in[1], in[2]) - 127.5F);
    return {{color_table[in[0]], color_table[in[1]], color_table[in[2]], static_cast<u16>(in[3] * 257)}};
  }
};

// Each texel averages those that it overlaps in the level above: two a side, or three where the size is odd.
struct HalveTexels {
  const Texel* texels;
  Texture::Level above;

  WL_DEVICE Texel operator()(ivec2 at, ivec2 size) const {
    const ivec2 from(above.size), first = at * from / size, end = ((at + 1) * from + size - 1) / size;
    const i32 count = (end.x - first.x) * (end.y - first.y);
    Texel mean;
    for (int channel = 0; channel < 4; ++channel) {
      i32 sum = count / 2;
      for (i32 y = first.y + 1; y <= end.y; ++y) {
        for (i32 x = first.x + 1; x <= end.x; ++x) sum += texels[above.first + y * above.pitch + x].channels[channel];
      }
      mean.channels[channel] = static_cast<u16>(sum / count);
    }
    return mean;
  }
};

}  // namespace warpline::shading
