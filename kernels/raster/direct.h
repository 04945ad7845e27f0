// Where order cannot change the result, setup draws a small triangle itself, with one atomic for each fragment.
#pragma once

#include "kernels/raster/edges.h"
#include "kernels/simt/atomic.h"

namespace warpline::raster {

struct DirectTarget {
  static constexpr i32 max_size = 30;
  DepthKey* keys = nullptr;  // null if every triangle goes through the tiles
  i32 size = 0;              // of the largest triangle that it takes, in pixels
};

struct DirectWriter {
  DepthKey* view_keys;
  u32 width;
  Triangle triangle;

  WL_DEVICE void write(ivec2 pixel) const {
    const DepthPlane plane = triangle.plane.anchored(triangle.outline.a, pixel);
    const float depth = plane.at(DepthPlane::offset_from_anchor(pixel));
    simt::atomic_max(view_keys + (pixel.y * width + pixel.x), depth_key(depth, ~triangle.id));
  }

  WL_DEVICE void write_quad(ivec2 origin, u32 quad) const {
    while (quad != 0) {
      const u32 bit = take_highest_bit(quad);
      write(origin + ivec2(bit % 2, bit / 2));
    }
  }

  WL_DEVICE void write_rows(const Box& box, const Edges& edges) const {
    const auto spans = edges.spans<DirectTarget::max_size>();
    const u32 columns = low_bits(box.high.x - box.low.x);
    for (i32 row = 0; row < box.high.y - box.low.y; ++row) {
      for (u32 bits = spans.row(row) & columns; bits != 0;) write(box.low + ivec2(take_highest_bit(bits), row));
    }
  }
};

}  // namespace warpline::raster
