// The exact optical depth of sprites, at any texel and distance. Each tile lists its sprites nearest first, so a
// texel's fragments are in order without being stored: their sum is marked every few sprites, and a lookup adds the
// rest.
#pragma once

#include "kernels/media/tile_lists.h"
#include "kernels/screen/guide.h"

namespace warpline::media {

WL_DEVICE float clearness_of(float alpha) { return fmaxf(1 - alpha, 0.001F); }

struct ExactMap {
  static constexpr u32 span = 32, spans_in_run = TileLists::run / span;  // pairs from one mark to the next
  struct alignas(16) Sprite {
    vec2 centre;  // from its tile's first texel, in radii
    float per_texel, alpha;

    WL_DEVICE float optical_depth(vec2 texel) const {
      return -logf(clearness_of(alpha * falloff_at(texel.x * per_texel - centre.x, texel.y * per_texel - centre.y)));
    }
  };
  TileLists lists;
  Sprite* sprites;  // this and the next are for each pair
  float* distances;
  // For each span, the texels of the tile that it ends in. Each is the sum since the tile's start at the end of a run,
  // and otherwise since the start of the tile or of the run, whichever is later.
  float* marks;

  // The mark at the start of a span.
  WL_DEVICE float& mark(u32 next_span, u32 place) const {
    return marks[size_t{next_span - 1} * Lattice::tile_pixels + place];
  }

  // Of all that is nearer than `distance`, interpolated between texels.
  WL_DEVICE float optical_depth(vec2 at, float distance) const {
    const ivec2 low = image::pixel_under(at - 0.5F, lists.lattice.size);
    const ivec2 first = low / Lattice::tile_side, last = glm::min(low + 1, lists.lattice.size - 1) / Lattice::tile_side;
    float sum = 0;
    WL_NO_UNROLL
    for (ivec2 tile = first; tile.y <= last.y;
         tile = tile.x < last.x ? ivec2(last.x, tile.y) : ivec2(first.x, tile.y + 1)) {
      sum += share_of(tile, at, distance);
    }
    return sum;
  }

  WL_DEVICE float share_of(ivec2 tile, vec2 at, float distance) const {
    const u32 index = tile.y * lists.lattice.tiles().x + tile.x, start = lists.starts[index];
    const u32 end = start + simt::count_below(lists.starts[index + 1] - start, distance,
                                              [&](u32 i) { return distances[start + i]; });
    const u32 marked = end / span, cut = marked / spans_in_run * spans_in_run;
    const auto over_taps = [&](const auto& value_at) {
      float sum = 0;
      screen::visit_bilinear(at, lists.lattice.size, [&](ivec2 texel, float share) {
        const ivec2 own = texel & (Lattice::tile_side - 1);
        sum += (texel - own == tile * Lattice::tile_side ? share : 0) * value_at(own);
      });
      return sum;
    };
    const auto marks_at = [&](u32 next_span) {
      return over_taps([&](ivec2 texel) { return mark(next_span, texel.y * Lattice::tile_side + texel.x); });
    };
    float sum = cut * span > start ? marks_at(cut) : 0;
    if (marked != cut && marked * span > start) sum += marks_at(marked);
    for (u32 pair = greatest(start, marked * span); pair < end; ++pair) {
      sum += over_taps([sprite = sprites[pair]](ivec2 texel) { return sprite.optical_depth(vec2(texel)); });
    }
    return sum;
  }
};

struct PlaceSprites : ExactMap {
  const Aligned4* colors;

  WL_DEVICE void operator()(size_t pair) const {
    const Lattice& lattice = lists.lattice;
    const Splat splat = lists.splats[lists.ids[pair]];
    const float per_texel = 1 / lattice.radius_of(splat);
    sprites[pair] = {(splat.centre - vec2(lattice.corner_of(lists.tiles[pair])) - 0.5F) * per_texel, per_texel,
                     saturate(colors[lists.ids[pair]].value.a) * lattice.dimming_of(splat)};
    distances[pair] = splat.distance;
  }
};

// A block takes a run.
struct MarkSpans : ExactMap {
  static constexpr u32 threads = Lattice::tile_pixels;

  WL_DEVICE void operator()(uvec3 run, u32 place) const {
    const vec2 texel(Lattice::in_tile(place));
    const u32 end = least((run.x + 1) * TileLists::run, lists.starts[lists.lattice.tile_count()]);
    float sum = 0;
    for (u32 first = run.x * TileLists::run; first + span <= end; first += span) {
      const u32 start = lists.starts[lists.tiles[first + span - 1]];
      if (start >= first) sum = 0;
      for (u32 pair = greatest(start, first); pair < first + span; ++pair) {
        sum += Sprite(sprites[pair]).optical_depth(texel);
      }
      mark(first / span + 1, place) = sum;
    }
  }
};

// A block takes a tile.
struct CarryMarks : ExactMap {
  static constexpr u32 threads = Lattice::tile_pixels;
  static constexpr u32 together = 16;  // so that their loads overlap

  WL_DEVICE void operator()(uvec3 tile, u32 place) const {
    const u32 last = lists.starts[tile.x + 1] / TileLists::run;
    float sum = 0;
    for (u32 cut = lists.first_cut(tile.x); cut <= last; cut += together) {
      float parts[together];
      WL_UNROLL
      for (u32 i = 0; i < together; ++i) parts[i] = mark(least(cut + i, last) * spans_in_run, place);
      WL_UNROLL
      for (u32 i = 0; i < together; ++i) {
        if (cut + i <= last) mark((cut + i) * spans_in_run, place) = sum += parts[i];
      }
    }
  }
};

}  // namespace warpline::media
