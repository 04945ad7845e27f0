// A hexagonal blur in two passes, as three rhombi (White and Barré-Brisebois 2011).
#pragma once

#include "kernels/image/view.h"

namespace warpline::bokeh {

using image::View;

// The three edges that meet inside the hexagon. The slanted ones move half a pixel in each row, as taps at exactly 60
// degrees would beat against the pixels. Moving the hub restores the proportions.
struct Spokes {
  i32 hub;
  float level_length, height;

  WL_DEVICE static Spokes of(float radius) {
    const i32 inset = round_to_int(radius * (1 - 0.8660254F));
    return {-inset, radius + inset, radius - inset};
  }
  WL_DEVICE float area() const { return height * (2 * level_length + height); }

  // Along spoke 0, which points right, or along spoke -1 or 1, which point up and down to the left.
  WL_DEVICE float sum(const View& in, i32 spoke, i32 x, i32 y, i32 channel) const {
    const float length = spoke == 0 ? level_length : height;
    float total = 0;
    for (i32 i = 0; i - 0.5F < length; ++i) {
      const ivec2 at(spoke == 0 ? x + i : x - i / 2, y + spoke * i);
      float value = in.nearest(at.x, at.y, channel);
      if (spoke != 0) {
        // A tap on a pixel is softened like one between two, or a rhombus would come out chequered.
        const float left = in.nearest(at.x - 1, at.y, channel);
        value = 0.5F * (value + (i % 2 != 0 ? left : 0.5F * (left + in.nearest(at.x + 1, at.y, channel))));
      }
      total = fmaf(fminf(i + 0.5F, length) - fmaxf(i - 0.5F, 0), value, total);
    }
    return total;
  }
};

struct BlurSpokes {
  View in, level, level_and_rising;
  Spokes spokes;

  WL_DEVICE void operator()(i32 x, i32 y, i32 channel) const {
    const float sum = level.at(x, y, channel) = spokes.sum(in, 0, x + spokes.hub, y, channel);
    level_and_rising.at(x, y, channel) = sum + spokes.sum(in, -1, x + spokes.hub, y, channel);
  }
};

struct BlurRhombi {
  View level, level_and_rising, out;
  Spokes spokes;

  WL_DEVICE void operator()(i32 x, i32 y, i32 channel) const {
    out.at(x, y, channel) =
        (spokes.sum(level, -1, x, y, channel) + spokes.sum(level_and_rising, 1, x, y, channel)) / spokes.area();
  }
};

}  // namespace warpline::bokeh
