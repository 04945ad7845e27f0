// Unknown pixels of a measured depth map. They lie along silhouettes and may belong to either side, so each takes the
// most blurred depth near it: the other choice would leave sharp specks in a blurred outline.
#pragma once

#include "kernels/bokeh/circles.h"

namespace warpline::bokeh {

// 0 if none is known.
WL_DEVICE float most_blurred_in_square(const View& depth, Focus focus, ivec2 corner, i32 side) {
  float chosen = 0, most = -1;
  for (i32 y = 0; y < side; ++y) {
    for (i32 x = 0; x < side; ++x) {
      const float value = depth.nearest(corner.x + x, corner.y + y, 0);
      const float blur = value > 0 ? fabsf(focus.nearness - nearness_of(value)) : -1;
      chosen = blur > most ? value : chosen;
      most = fmaxf(most, blur);
    }
  }
  return chosen;
}

// Level l of a pyramid keeps one depth for each square of 2^l pixels. Level 1 is not stored.
struct ShrinkDepth {
  View in, out;
  const Focus* focus;
  i32 factor;

  WL_DEVICE void operator()(i32 x, i32 y, i32 /*channel*/) const {
    out.at(x, y, 0) = most_blurred_in_square(in, *focus, ivec2(x, y) * factor, factor);
  }
};

struct FillDepth {
  View in, out;
  const Focus* focus;
  View levels[16];
  i32 last_level;

  WL_DEVICE void operator()(i32 x, i32 y, i32 /*channel*/) const {
    float depth = in.at(x, y, 0);
    for (i32 reach = 1; reach <= 2 && !(depth > 0); ++reach) {
      depth = most_blurred_in_square(in, *focus, ivec2(x, y) - reach, 2 * reach + 1);
    }
    for (i32 level = 2; level <= last_level && !(depth > 0); ++level) {
      depth = most_blurred_in_square(levels[level], *focus, (ivec2(x, y) - (1 << (level - 1))) >> level, 2);
    }
    out.at(x, y, 0) = depth;
  }
};

// The pixel to focus on may be unknown too. This looks outwards from it, in eight directions.
struct FindKnownDepth {
  View in;
  ivec2 pixel;
  float* found;

  WL_DEVICE void operator()(size_t /*index*/) const {
    float depth = 0;
    for (i32 reach = 0; reach < greatest(in.size.x, in.size.y) && !(depth > 0); reach += 1 + reach / 8) {
      WL_UNROLL
      for (i32 i = 0; i < 9; ++i) {
        depth = greatest(depth, in.nearest(pixel.x + (i % 3 - 1) * reach, pixel.y + (i / 3 - 1) * reach, 0));
      }
    }
    *found = depth;
  }
};

}  // namespace warpline::bokeh
