// Sums of windows that slide along a line, as a suffix plus a prefix (van Herk 1992; Gil and Werman 1993). Nothing is
// subtracted, so a highlight or a NaN leaves no trace outside its own windows.
#pragma once

#include "kernels/image/view.h"

namespace warpline::bokeh {

using image::View;

inline constexpr i32 window_count = 16;
using Windows = float[window_count];

using ShortLine = float[2 * window_count - 2];

// Both give sums[i] = value i + ... + value (i + length - 1). This is for a length below the number of windows.
template <i32 Length = 1>
WL_DEVICE void short_window_sums(const ShortLine& values, i32 length, Windows& sums) {
  if constexpr (Length + 1 < window_count) {
    if (length != Length) return short_window_sums<Length + 1>(values, length, sums);
  }
  WL_UNROLL
  for (i32 first = 0; first < window_count; first += Length) {
    float suffix = 0, prefix = 0;
    WL_UNROLL
    for (i32 i = first + Length - 1; i >= first; --i) {
      suffix = i == first + Length - 1 ? values[i] : suffix + values[i];
      if (i < window_count) sums[i] = suffix;
    }
    WL_UNROLL
    for (i32 i = first + 1; i < least(first + Length, window_count); ++i) {
      prefix = i == first + 1 ? values[i + Length - 1] : prefix + values[i + Length - 1];
      sums[i] += prefix;
    }
  }
}

template <class From>
WL_DEVICE void long_window_sums(From from, i32 length, float edge, Windows& sums) {
  constexpr i32 count = window_count;
  Windows head, after;
  auto values = from(0), tail = from(length);
  WL_UNROLL
  for (float& value : head) value = values.next();
  WL_UNROLL
  for (i32 i = 0; i < count; ++i) after[i] = i + 1 < count || edge != 0 ? tail.next() : 0;
  float middle = 0;
  i32 left = length - count;
  WL_NO_UNROLL
  for (; left >= count; left -= count) {
    WL_UNROLL
    for (i32 i = 0; i < count; ++i) middle += values.next();
  }
  WL_UNROLL
  for (i32 i = 0; i < count - 1; ++i) {
    const float* value = &values.next();
    if (i < left) middle += *value;
  }
  WL_UNROLL
  for (i32 i = 0; i < count; ++i) {
    sums[i] = middle;
    middle += after[i];
  }
  float suffix = 0;
  WL_UNROLL
  for (i32 i = count - 1; i >= 0; --i) sums[i] += suffix += head[i];
  if (edge == 0) return;
  WL_UNROLL
  for (i32 i = 0; i < count; ++i) sums[i] = fmaf(edge, (i == 0 ? from(-1).next() : head[i - 1]) + after[i], sums[i]);
}

// A short line is read in fours, which needs no test for each value.
WL_DEVICE constexpr i32 values_read(i32 length) {
  return window_count - 1 + (length < window_count ? length | 3 : length);
}

// `with_line` calls its argument with a function that gives a cursor at any index of the line. The values just
// outside a window count too, with the weight `edge`.
template <class WithLine>
WL_DEVICE void window_sums(WithLine with_line, i32 length, float edge, Windows& sums) {
  if (length >= window_count) return with_line([&](auto from) { long_window_sums(from, length, edge, sums); });
  ShortLine values = {};
  with_line([&](auto from) {
    auto cursor = from(0);
    WL_UNROLL
    for (i32 i = 0; i < values_read(0); ++i) values[i] = cursor.next();
    WL_UNROLL
    for (i32 fours = 4; fours < window_count; fours += 4) {
      if (length >= fours) {
        WL_UNROLL
        for (i32 i = 0; i < 4; ++i) values[values_read(fours - 4) + i] = cursor.next();
      }
    }
  });
  short_window_sums(values, length, sums);
  if (edge == 0) return;
  with_line([&](auto from) {
    auto before = from(-1), after = from(length);
    WL_UNROLL
    for (float& sum : sums) sum = fmaf(edge, before.next() + after.next(), sum);
  });
}

// For the `count` values from `start` on. Its cursors clamp only if they have to.
template <class Use>
WL_DEVICE void along_line(const View& in, ivec2 start, ivec2 step, i32 channel, i32 count, Use use) {
  const ivec2 end = start + step * (count - 1);
  if (all_of(in.holds(start.x, start.y), in.holds(end.x, end.y))) {
    use([&](i32 first) { return in.cursor(start + step * first, step, channel); });
  } else {
    use([&](i32 first) { return image::ClampingCursor{in, start + step * first, step, channel}; });
  }
}

WL_DEVICE void line_sums(const View& in, ivec2 start, ivec2 step, i32 channel, i32 length, Windows& sums) {
  window_sums([&](auto use) { along_line(in, start, step, channel, values_read(length), use); }, length, 0, sums);
}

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
