// Depth peeling (Everitt 2001) finds one layer in each pass over the geometry, and dual depth peeling (Bavoil and Myers
// 2008) one from each side. Layers are compared with their ids, so coincident ones are peeled one by one.
#pragma once

#include "kernels/abuffer/method.h"

namespace warpline::abuffer {

// The layers that a pass found. The planes for the back are empty unless it is dual.
struct Peeled {
  i64 *fronts, *backs;
};

struct Peel {
  static constexpr bool shades = false;
  struct State {
    i64 near_bound, far_bound, front, back;
    u32 count;
  };
  Peeled previous, found;
  raster::Plane<u32> counts;

  WL_DEVICE State load(u32 pixel, bool resumes) const {
    const auto from = [&](const i64* plane, bool is_set, i64 otherwise) {
      return all_of(plane != nullptr, is_set) ? plane[pixel] : otherwise;
    };
    return {from(previous.fronts, true, nearest_layer), from(previous.backs, true, farthest_layer),
            from(found.fronts, resumes, farthest_layer), from(found.backs, resumes, nearest_layer),
            counts.load(pixel, resumes)};
  }

  WL_DEVICE void add(State& state, const Pixel& /*pixel*/, Layer layer) const {
    if (any_of(layer.bits >= state.near_bound, layer.bits <= state.far_bound)) return;
    state.front = greatest(state.front, layer.bits);
    state.back = least(state.back, layer.bits);
    ++state.count;
  }

  WL_DEVICE void store(u32 pixel, const State& state) const {
    found.fronts[pixel] = state.front;
    if (found.backs != nullptr) found.backs[pixel] = state.back;
    counts.store(pixel, state.count);
  }
};

struct BlendPeeled {
  static constexpr u32 blocks_per_processor = 2;
  raster::Frame frame;
  Peeled found;
  raster::Plane<FrontToBack> fronts;
  raster::Plane<Aligned4> backs;
  AnyColors colors;
  Picture picture;
  const u32* counts;  // of the first pass, which tell how many passes the frame needs
  u32* deepest;
  bool is_first, is_last;

  WL_DEVICE void operator()(uvec3 at) const {
    const Pixel pixel = Pixel::of(frame, at);
    if (is_first && counts[pixel.index] > *deepest) simt::atomic_max(deepest, counts[pixel.index]);
    const i64 front = found.fronts[pixel.index], back = found.backs != nullptr ? found.backs[pixel.index] : front;
    const u32 layers = front == farthest_layer ? 0 : (back == front ? 1 : 2);
    if (all_of(layers == 0, !is_first, !is_last)) return;

    FrontToBack before = fronts.load(pixel.index, !is_first);
    vec4 behind = backs.load(pixel.index, !is_first).value;
    WL_NO_UNROLL
    for (u32 i = 0; i < layers; ++i) {
      const vec4 color = colors(pixel, {i == 0 ? front : back});
      if (i == 0) before.add(color);
      if (i != 0) behind = over(color, behind);
    }
    if (is_last) {
      picture.store(pixel.index, over(before.color(), behind));
    } else {
      fronts.store(pixel.index, before);
      backs.store(pixel.index, {behind});
    }
  }
};

}  // namespace warpline::abuffer
