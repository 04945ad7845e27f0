// From depth to circles of confusion, and what else the depth-of-field methods share.
#pragma once

#include "kernels/image/view.h"
#include "kernels/simt/atomic.h"

namespace warpline::bokeh {

using image::View;

// 0, like anything that is not a distance, is infinitely far.
WL_DEVICE float nearness_of(float depth) { return depth > 0 ? estimate_reciprocal(greatest(depth, 1e-30F)) : 0; }

// A thin lens, focused. Radii are in pixels, and negative in front of the focus, so they sort as depths do.
struct Focus {
  float gain, nearness;

  // `gain_at_infinity` is half the aperture's diameter times the focal length in pixels. Lengths are in metres.
  WL_DEVICE static Focus at(float depth, float focal_length, float gain_at_infinity) {
    return {gain_at_infinity / (1 - focal_length * nearness_of(depth)), nearness_of(depth)};
  }
  // Nothing nearer than the focal length can be sharp.
  WL_DEVICE bool is_possible() const { return gain > 0 && is_finite(gain); }
};

struct FindFocus {
  const float* depth_of_pixel;  // or null
  float depth, focal_length, gain_at_infinity;
  Focus* focus;
  u32* alpha_varies;  // only cleared here

  WL_DEVICE void operator()(size_t /*index*/) const {
    *focus = Focus::at(depth_of_pixel != nullptr ? *depth_of_pixel : depth, focal_length, gain_at_infinity);
    *alpha_varies = 0;
  }
};

struct Circles {
  View depth;
  const Focus* focus;
  float max_radius;

  WL_DEVICE float of(Focus lens, i32 x, i32 y) const {
    // An impossible focus is refused after the frame, which should then be quick.
    const float radius = fmaxf(lens.gain, 0) * (lens.nearness - nearness_of(depth.nearest(x, y, 0)));
    return fminf(fmaxf(radius, -max_radius), max_radius);
  }
};

struct WriteCircles {
  Circles circles;
  View out;
  WL_DEVICE void operator()(i32 x, i32 y, i32 /*channel*/) const { out.at(x, y, 0) = circles.of(*circles.focus, x, y); }
};

// The methods blur three channels at once. A fourth takes a second round, unless it is the same everywhere.
struct Channels {
  View in, out;
  i32 first;
  u32* alpha_varies;

  WL_DEVICE bool is_skipped() const { return first != 0 && *alpha_varies == 0; }

  // A value that is not finite becomes the mean of its finite neighbours.
  WL_DEVICE vec3 load(i32 x, i32 y) const {
    const float* pixel = in.data + in.nearest_row_start(y) + in.nearest_column(x, first);
    const i32 last = in.channels - 1 - first;
    vec3 color(pixel[0], pixel[least(1, last)], pixel[least(2, last)]);
    if (last == 3 && pixel[3] != in.data[3]) simt::raise_flag(alpha_varies);
    if (!is_finite(color.x + color.y + color.z)) color = mended(color, x, y);
    return color;
  }

  WL_DEVICE void store(i32 x, i32 y, vec3 color) const {
    float* pixel = &out.at(x, y, first);
    const i32 count = out.channels - first;
    WL_UNROLL
    for (i32 i = 0; i < 3; ++i) {
      if (i < count) pixel[i] = color[i];
    }
    if (count == 4) pixel[3] = in.data[3];
  }

 private:
  WL_DEVICE vec3 mended(vec3 color, i32 x, i32 y) const {
    vec3 sum(0), count(0);
    WL_NO_UNROLL
    for (i32 neighbour = 0; neighbour < 9; ++neighbour) {
      WL_UNROLL
      for (i32 i = 0; i < 3; ++i) {
        const float value = in.nearest(x + neighbour % 3 - 1, y + neighbour / 3 - 1, least(first + i, in.channels - 1));
        sum[i] += is_finite(value) ? value : 0;
        count[i] += is_finite(value) ? 1 : 0;
      }
    }
    WL_UNROLL
    for (i32 i = 0; i < 3; ++i) color[i] = is_finite(color[i]) ? color[i] : sum[i] / greatest(count[i], 1.0F);
    return color;
  }
};

}  // namespace warpline::bokeh
