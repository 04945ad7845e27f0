// A blur along one axis. A tap weighs a Gaussian, less the square of how far it lies off the pixel's own plane.
// Eisemann and Durand, "Flash Photography Enhancement via Intrinsic Relighting", 2004 (the cross-bilateral filter).
#pragma once

#include "kernels/screen/guide.h"

namespace warpline::screen {

inline constexpr i32 most_blur_radius = 64;

template <class T, i32 Axis>
struct BlurAlong {
  // A thread makes this many pixels in a line, which share their taps.
  static constexpr i32 run = 4;
  // Small blocks share a half-resolution frame evenly among the multiprocessors.
  static constexpr u32 columns = 32, rows = 4, threads = columns * rows;
  static constexpr float nowhere = 1e30F;
  static constexpr float steepest = 64;  // depth over width; beyond it, a slope is taken for outlines

  Guide guide;
  Pixels<const T> in;
  Pixels<T> out;
  i32 radius;
  float sharpness;  // a tap that is the view's height over this from the plane has no weight
  float weights[2 * most_blur_radius + 3 * run];  // from the offset -radius - run + 1 on

  WL_DEVICE ivec2 runs() const { return divide_up(in.size, ivec2(Axis == 0 ? run : 1, Axis == 1 ? run : 1)); }
  WL_DEVICE uvec3 blocks() const { return {divide_up(runs(), ivec2(columns, rows)), 1}; }

  // A difference far above the other is an outline. A thin thing has two outlines, which cancel.
  WL_DEVICE static float slope_of(float behind, float ahead) {
    const float mean = (behind + ahead) / 2, unless_behind = 2 * fabsf(ahead) < fabsf(behind) ? ahead : mean;
    return 2 * fabsf(behind) < fabsf(ahead) ? behind : unless_behind;
  }

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    using Value = decltype(in.load({}));
    const uvec3 at(block.x * columns + thread % columns, block.y * rows + thread / columns, 0);
    if (!image::is_inside(at, runs())) return;
    const i32 first = static_cast<i32>(at[Axis]) * run, last = in.size[Axis] - 1;
    const auto index_of = [&](i32 place) {
      const u32 inside = least<u32>(place, last);
      return Axis == 0 ? at.y * in.size.x + inside : inside * in.size.x + at.x;
    };
    // Over a plane, this changes by the same amount from each pixel to the next.
    const auto linear_depth = [&](i32 place) {
      const float distance = guide.distances.data[index_of(place)], reciprocal = estimate_reciprocal(distance);
      const float depth = guide.view.parallel ? distance : reciprocal;
      return all_of(distance > 0, static_cast<u32>(place) <= static_cast<u32>(last)) ? depth : nowhere;
    };
    float depths[run + 2];
    WL_UNROLL
    for (i32 i = 0; i < run + 2; ++i) depths[i] = linear_depth(first + i - 1);

    // A tap is `scale * depth - plane` tolerances off the plane.
    float scale[run], plane[run], rise[run], total[run];
    Value sum[run];
    WL_UNROLL
    for (i32 i = 0; i < run; ++i) {
      const float own = depths[i + 1];
      scale[i] = sharpness / guide.view_height_at(own);
      rise[i] = scale[i] * slope_of(own - depths[i], depths[i + 2] - own);
      if (!(fabsf(rise[i]) * static_cast<float>(in.size.y) < steepest * sharpness)) rise[i] = 0;
      plane[i] = scale[i] * own - rise[i] * static_cast<float>(radius + i);
      total[i] = 0;
      sum[i] = Value(0);
    }
    WL_NO_UNROLL
    for (i32 group = 0; group < 2 * radius + run; group += run) {
      float found[run];
      Value values[run];
      WL_UNROLL
      for (i32 tap = 0; tap < run; ++tap) {
        found[tap] = linear_depth(first - radius + group + tap);
        values[tap] = image::value_of(in.data[index_of(first - radius + group + tap)]);
      }
      WL_UNROLL
      for (i32 pair = 0; pair < run * run; ++pair) {
        const i32 tap = pair / run, i = pair % run;
        const float off = scale[i] * found[tap] - plane[i];
        const float weight = saturated_fma(-off, off, weights[group + tap + run - 1 - i]);
        plane[i] += rise[i];
        sum[i] += weight * values[tap];
        total[i] += weight;
      }
    }
    WL_UNROLL
    for (i32 i = 0; i < run; ++i) {
      const T own = in.data[index_of(first + i)], mean{sum[i] * estimate_reciprocal(total[i])};
      const bool is_blurred = all_of(depths[i + 1] != nowhere, total[i] > 0);
      if (first + i <= last) out.data[index_of(first + i)] = is_blurred ? mean : own;
    }
  }
};

}  // namespace warpline::screen
