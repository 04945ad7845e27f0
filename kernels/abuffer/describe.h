// The resolver that writes out what a pixel's fragments are: all of them, the nearest few, and how much they enclose.
#pragma once

#include "kernels/abuffer/colors.h"
#include "kernels/shading/resolve.h"

namespace warpline::abuffer {

// Any may be null.
struct Columns {
  float* distances;
  i32* ids;
  Aligned4* colors;

  WL_DEVICE void store(size_t row, float distance, i32 id, const Aligned4& color) const {
    shading::store_if_wanted(distances, row, distance);
    shading::store_if_wanted(ids, row, id);
    shading::store_if_wanted(colors, row, color);
  }
};

struct Describe {
  static constexpr bool is_light = false;
  using Shaded = Aligned4;
  struct State {
    u32 seen, first_row;
    i32 winding;  // front faces passed, less back faces
    float distance, thickness;
  };
  raster::Frame frame;
  AnyColors colors;
  float* thickness;
  Columns nearest;
  u32 layers;
  Columns all;
  const u32* offsets;
  u32 rows;

  WL_DEVICE State begin(const Pixel& pixel) const { return {0, rows != 0 ? offsets[pixel.index] : 0}; }

  WL_DEVICE Shaded shade(const Pixel& pixel, Layer layer) const {
    return {any_of(nearest.colors != nullptr, all.colors != nullptr) ? colors(pixel, layer) : vec4(0)};
  }

  WL_DEVICE void add(State& state, const Pixel& pixel, Layer layer, const Shaded& color) const {
    const float distance = frame.views[pixel.at.z].distance(vec2(pixel.at) + 0.5F, layer.depth());
    const auto id = static_cast<i32>(layer.id());
    if (state.seen < layers) nearest.store(size_t{pixel.index} * layers + state.seen, distance, id, color);
    if (state.first_row + state.seen < rows) all.store(state.first_row + state.seen, distance, id, color);
    if (state.winding != 0) state.thickness += distance - state.distance;
    if (thickness != nullptr && frame.draw_of_id(pixel.at.z, layer.id()).mesh.topology == raster::Topology::triangles) {
      state.winding += layer.front() ? 1 : -1;
    }
    state.distance = distance;
    ++state.seen;
  }

  WL_DEVICE void end(const Pixel& pixel, const State& state) const {
    shading::store_if_wanted(thickness, pixel.index, state.thickness);
    for (u32 i = state.seen; i < layers; ++i) nearest.store(size_t{pixel.index} * layers + i, 0, -1, {vec4(0)});
  }
};

}  // namespace warpline::abuffer
