// An image of floats with interleaved channels. Filters treat a row as a list of values, each in a *column* of its
// own, so that neighbouring threads touch neighbouring floats whatever the number of channels.
#pragma once

#include "kernels/simt/math.h"
#include "kernels/simt/strides.h"

namespace warpline::image {

inline constexpr i32 max_channels = 4;

struct View {
  float* data = nullptr;
  ivec2 size{0};
  i32 channels = 1;
  ivec2 origin{0};  // the position of the first pixel; an intermediate result may reach outside the image

  WL_DEVICE i32 pitch() const { return size.x * channels; }
  WL_DEVICE size_t count() const { return static_cast<size_t>(pitch()) * size.y; }
  WL_DEVICE float* row(i32 y) const { return data + (y - origin.y) * pitch(); }
  WL_DEVICE float& at(i32 x, i32 y, i32 channel) const {
    return data[(y - origin.y) * pitch() + (x - origin.x) * channels + channel];
  }

  WL_DEVICE simt::Strided<float> cursor(ivec2 start, ivec2 step, i32 channel) const {
    return {&at(start.x, start.y, channel), step.y * pitch() + step.x * channels};
  }

  WL_DEVICE bool holds(i32 x, i32 y) const {
    return all_of(static_cast<u32>(x - origin.x) < static_cast<u32>(size.x),
                  static_cast<u32>(y - origin.y) < static_cast<u32>(size.y));
  }

  // Past an edge, the edge's pixel repeats.
  WL_DEVICE i32 nearest_column(i32 x, i32 channel) const {
    return clamped(x - origin.x, 0, size.x - 1) * channels + channel;
  }
  WL_DEVICE i32 nearest_row_start(i32 y) const { return clamped(y - origin.y, 0, size.y - 1) * pitch(); }
  WL_DEVICE float nearest(i32 x, i32 y, i32 channel) const {
    return data[nearest_row_start(y) + nearest_column(x, channel)];
  }

  // The pixel and the channel of a column, counted from the origin.
  struct Place {
    i32 x, channel;
  };
  WL_DEVICE Place place(u32 column) const {
    const auto pixel = static_cast<i32>(channels == 3 ? column / 3 : column >> channels / 2);
    return {origin.x + pixel, static_cast<i32>(column) - pixel * channels};
  }
};

struct ClampingCursor {
  const View& in;
  ivec2 at, step;
  i32 channel;

  WL_DEVICE const float& next() {
    const ivec2 here = at;
    at += step;
    return in.data[in.nearest_row_start(here.y) + in.nearest_column(here.x, channel)];
  }
};

// Small blocks of little work cannot be started fast enough. A body that needs many registers asks for one row.
template <class Body>
WL_DEVICE constexpr u32 rows_in_block() {
  if constexpr (requires { Body::rows_in_block; }) return Body::rows_in_block;
  return 4;
}

// Adapts a functor of (x, y, channel) to a launch over every value of `extent`, which needs no data.
template <class Body>
struct ForEachValue {
  static constexpr u32 columns = 128, rows = rows_in_block<Body>(), threads = columns * rows;
  Body body;
  View extent;

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    const u32 column = block.x * columns + thread % columns, row = block.y * rows + thread / columns;
    if (column >= static_cast<u32>(extent.pitch()) || row >= static_cast<u32>(extent.size.y)) return;
    const View::Place place = extent.place(column);
    body(place.x, extent.origin.y + static_cast<i32>(row), place.channel);
  }
};

}  // namespace warpline::image
