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

}  // namespace warpline::bokeh
