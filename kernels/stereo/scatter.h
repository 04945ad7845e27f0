// The second eye by moving each pixel along its row. What only that eye sees is filled in from the background.
// Fehn, "Depth-Image-Based Rendering, Compression and Transmission for a New Approach on 3D-TV", 2004.
#pragma once

#include "kernels/simt/atomic.h"
#include "kernels/simt/block.h"
#include "kernels/stereo/disparity.h"

namespace warpline::stereo {

// A pixel of the first eye, where the second sees it. It meets its neighbours unless an outline lies between them.
struct Footprint {
  float centre, left, right;
  float left_neighbour, right_neighbour;  // their edges that face this one
  bool joins_left, joins_right;

  WL_DEVICE Footprint(const Disparity& disparity, i32 x, i32 y) {
    const float own = disparity(x, y), before = disparity(x - 1, y), after = disparity(x + 1, y);
    const auto column = static_cast<float>(x);
    joins_left = fabsf(own - before) < 1;
    joins_right = fabsf(after - own) < 1;
    centre = column + own;
    // Both neighbours work out the same bits for the edge that they share, so a surface has no cracks.
    left = column - 0.5F + (joins_left ? (before + own) / 2 : own);
    right = column + 0.5F + (joins_right ? (own + after) / 2 : own);
    left_neighbour = joins_left ? left : column - 0.5F + before;
    right_neighbour = joins_right ? right : column + 0.5F + after;
  }
};

enum class Fill : u8 { stretch, mirror, none };

// A block makes a row of the second eye, or a piece of a very long one. Each pixel first gets 0, or a key for the
// column that lands on it or, failing that, fills it. Of two columns that land on one pixel the nearer has come
// further, so their order is that of their depths (McMillan 1995).
struct Scatter {
  static constexpr u32 threads = 512, blocks_per_processor = 4, landed = 1U << 31;
  static constexpr i32 piece = 8192;
  static constexpr float widest_hole = 256;
  struct Shared {
    u32 keys[piece];
  };
  Disparity disparity;
  Pixels<const Aligned4> colors;
  Fill fill;
  Pixels<Aligned4> out;
  Pixels<float> holes;  // may be null

  WL_DEVICE u32 blocks() const { return divide_up(out.size.x, piece) * out.size.y; }

  // Its own inverse. Among fillers, the farther wins.
  WL_DEVICE i32 ranked(i32 x, bool lands) const { return (disparity.parallax() > 0) == lands ? out.size.x - 1 - x : x; }

  // `keys` are those of the columns from `first` up to `end`.
  WL_DEVICE void land(ivec2 pixel, u32* keys, i32 first, i32 end) const {
    const auto column = [&](float edge) {
      return static_cast<i32>(ceilf(fminf(fmaxf(edge, static_cast<float>(first)), static_cast<float>(end)))) - first;
    };
    const auto claim = [&](float from, float to, bool lands) {
      if (!(from < to)) return;
      const u32 key = (ranked(pixel.x, lands) + 1) | (lands ? landed : 0);
      WL_NO_UNROLL
      for (i32 x = column(from); x < column(to); ++x) simt::atomic_max(keys + x, key);
    };
    const Footprint own(disparity, pixel.x, pixel.y);
    claim(own.left, own.right, true);
    // A gap opens where a nearer neighbour has moved away, or at the picture's edge.
    const float from = pixel.x == 0 ? 0 : disparity.parallax() < 0 ? own.left_neighbour : own.left;
    const float to = pixel.x == out.size.x - 1 ? 3e38F : disparity.parallax() > 0 ? own.right_neighbour : own.right;
    claim(fmaxf(from, own.left - widest_hole), own.left, false);
    claim(own.right, fminf(to, own.right + widest_hole), false);
  }

  // The column of the first eye, with its fraction, that shows at a pixel.
  WL_DEVICE float source_of(ivec2 pixel, u32 key) const {
    if (key == 0) return static_cast<float>(pixel.x);
    const i32 column = ranked(static_cast<i32>(key & ~landed) - 1, key >= landed);
    const Footprint footprint(disparity, column, pixel.y);
    const float past = static_cast<float>(pixel.x) - footprint.centre;
    if (key < landed) {
      const i32 mirrored = column - round_to_int(past - copysignf(1, past));
      const float apart = fabsf(disparity(mirrored, pixel.y) - disparity(column, pixel.y));
      return static_cast<float>(fill == Fill::mirror && apart < 1 ? mirrored : column);
    }
    const float half = past < 0 ? footprint.centre - footprint.left : footprint.right - footprint.centre;
    const bool joins = past < 0 ? footprint.joins_left : footprint.joins_right;
    return static_cast<float>(column) + (joins ? 0.5F * past * estimate_reciprocal(fmaxf(half, 1e-3F)) : 0);
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    constexpr i32 stride = threads;
    const auto index = static_cast<i32>(block.count - 1 - block.index), thread = static_cast<i32>(block.thread);
    const i32 y = index % out.size.y, first = index / out.size.y * piece, end = least(first + piece, out.size.x);
    for (i32 x = thread; x < end - first; x += stride) shared.keys[x] = 0;
    block.sync();
    for (i32 x = thread; x < out.size.x; x += stride) land({x, y}, shared.keys, first, end);
    block.sync();
    for (i32 x = first + thread; x < end; x += stride) {
      const u32 key = shared.keys[x - first];
      const bool is_hole = key < landed;
      if (holes) holes[{x, y}] = static_cast<float>(is_hole);
      out[{x, y}] = {is_hole && fill == Fill::none ? vec4(0) : color_along_row(colors, source_of({x, y}, key), y)};
    }
  }
};

}  // namespace warpline::stereo
