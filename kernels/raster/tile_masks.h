// A triangle's coverage of a tile: a word for each sample of each strip of 16x2 pixels.
#pragma once

#include "kernels/raster/edges.h"

namespace warpline::raster {

inline constexpr u32 strip_height = simt::warp_size / Tiles::width;
inline constexpr u32 strips_per_tile = Tiles::height / strip_height;

template <bool Multisampled>
inline constexpr u32 sample_capacity = Multisampled ? max_samples : 1;

template <bool Multisampled>
WL_DEVICE u32 sample_count(const Sampling& sampling) {
  return Multisampled ? sampling.samples : 1;
}

template <bool Multisampled>
struct TileMasks {
  static constexpr u32 capacity = sample_capacity<Multisampled>;
  u32 words[strips_per_tile][capacity];

  // A collective: the warp's largest triangle decides how wide the arithmetic has to be.
  WL_DEVICE void cover(const simt::Warp& warp, const Outline& outline, bool compact, ivec2 origin,
                       const Sampling& sampling) {
    constexpr bool few_rows = Tiles::height <= 8;  // see ShortCrossing
    if (few_rows && !warp.any(!compact)) {
      cover<i32, ShortCrossing>(outline, origin, sampling);
    } else if (few_rows && !Multisampled && !warp.any(outline.extent() >= short_extent)) {
      cover<i64, ShortCrossing>(outline, origin, sampling);
    } else {
      cover<i64, LongCrossing>(outline, origin, sampling);
    }
  }

  template <class Wide, template <u32> class Crossing>
  WL_DEVICE void cover(const Outline& outline, ivec2 origin, const Sampling& sampling) {
    const bool conservative = Multisampled && sampling.conservative;
    WL_UNROLL
    for (u32 sample = 0; sample < capacity; ++sample) {
      if (sample >= sample_count<Multisampled>(sampling)) break;
      const ivec2 offset = Multisampled && !conservative ? sampling.offset(sample) : ivec2(0);
      const auto spans = Edges::for_samples<Wide>(outline, centre_of(origin) + offset, conservative)
                             .template spans<Crossing, Tiles::width>();
      WL_UNROLL
      for (u32 strip = 0; strip < strips_per_tile; ++strip) {
        words[strip][sample] = spans.word(static_cast<i32>(strip * strip_height));
      }
    }
    // Edges that are moved outwards meet far beyond a sharp corner.
    if (conservative) confine(origin, outline.box(sampling.reach()));
  }

  WL_DEVICE void confine(ivec2 origin, const Box& box) {
    WL_UNROLL
    for (u32 strip = 0; strip < strips_per_tile; ++strip) {
      const ivec2 corner = origin + ivec2(0, strip * strip_height);
      const u32 in_box = cells_in<Tiles::width>({box.low - corner, box.high - corner});
      for (u32& word : words[strip]) word &= in_box;
    }
  }

  WL_DEVICE bool any() const {
    u32 bits = 0;
    for (const auto& strip : words) {
      for (const u32 word : strip) bits |= word;
    }
    return bits != 0;
  }

  WL_DEVICE bool full(const Sampling& sampling) const {
    u32 bits = ~0U;
    WL_UNROLL
    for (u32 sample = 0; sample < capacity; ++sample) {
      if (sample >= sample_count<Multisampled>(sampling)) break;
      for (const auto& strip : words) bits &= strip[sample];
    }
    return bits == ~0U;
  }

  // Afterwards a lane's words are those of `lanes` whose triangles cover its pixel.
  WL_DEVICE void transpose(const simt::Warp& warp, const Sampling& sampling, u32 lanes) {
    WL_UNROLL
    for (u32 sample = 0; sample < capacity; ++sample) {
      if (sample >= sample_count<Multisampled>(sampling)) break;
      WL_UNROLL
      for (auto& strip : words) strip[sample] = warp.transpose(strip[sample]) & lanes;
    }
  }
};

}  // namespace warpline::raster
