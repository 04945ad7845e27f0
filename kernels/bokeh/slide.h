// Window sums of any length, a launch for each, as a suffix plus a prefix (van Herk 1992; Gil and Werman 1993).
#pragma once

#include "kernels/image/view.h"

namespace warpline::bokeh {

using image::View;

// out(p) = in(p) + in(p + step) + ..., of `length` terms, in constant time for any length. A thread takes `length`
// outputs of one line, and keeps the suffixes in them.
struct SlideWindow {
  static constexpr u32 rows_in_block = 1;
  View in, out;
  ivec2 step;
  i32 length;

  // The threads, as an image. Each starts a block of outputs; lines that slant start outside.
  WL_DEVICE View extent() const {
    if (step.y == 0) return {nullptr, {divide_up(out.size.x, length), out.size.y}, out.channels};
    const i32 rise = glm::abs(step.y);
    return {nullptr, {out.size.x + drift(), divide_up(out.size.y, rise * length) * rise}, out.channels};
  }

  WL_DEVICE void operator()(i32 x, i32 y, i32 channel) const {
    const i32 rise = greatest(glm::abs(step.y), 1), row = y / rise * rise * length + y % rise;
    const ivec2 start =
        out.origin + (step.y == 0 ? ivec2(x * length, y) : ivec2(x - drift(), step.y > 0 ? row : out.size.y - 1 - row));
    sweep<false>(start + step * (length - 1), -step, channel, length);
    sweep<true>(start + step, step, channel, length - 1);
  }

 private:
  WL_DEVICE i32 drift() const { return step.x * (length - 1); }

  // Loads come in batches, ahead of the stores that the compiler must assume to overlap them.
  template <bool Prefix>
  WL_DEVICE void sweep(ivec2 at, ivec2 stride, i32 channel, i32 count) const {
    constexpr i32 batch = 8;
    const ivec2 ahead = Prefix ? step * (length - 1) : ivec2(0);
    float sum = 0;
    for (; count > 0; count -= batch, at += stride * batch) {
      float terms[batch], suffixes[batch];
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const ivec2 p = at + stride * i;
        terms[i] = i < count ? in.nearest(p.x + ahead.x, p.y + ahead.y, channel) : 0;
        suffixes[i] = Prefix && i < count && out.holds(p.x, p.y) ? out.at(p.x, p.y, channel) : 0;
      }
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const ivec2 p = at + stride * i;
        sum += terms[i];
        if (i < count && out.holds(p.x, p.y)) out.at(p.x, p.y, channel) = suffixes[i] + sum;
      }
    }
  }
};

// out = `kept` * out + a few weighted and shifted copies of `in`
struct AddTaps {
  struct Tap {
    ivec2 offset;
    float weight;
  };
  View in, out;
  float kept;
  i32 count = 0;
  Tap taps[9] = {};

  // A tap of weight 0 is left out, as it might read a NaN.
  WL_DEVICE AddTaps& with(ivec2 offset, float weight) {
    if (weight != 0) taps[count++] = {offset, weight};
    return *this;
  }

  WL_DEVICE void operator()(i32 x, i32 y, i32 channel) const {
    float sum = kept != 0 ? kept * out.at(x, y, channel) : 0;
    for (i32 i = 0; i < count; ++i) {
      sum = fmaf(taps[i].weight, in.nearest(x + taps[i].offset.x, y + taps[i].offset.y, channel), sum);
    }
    out.at(x, y, channel) = sum;
  }
};

}  // namespace warpline::bokeh
