// Methods that hold at most k fragments of a pixel: the k-buffer (Bavoil et al. 2007), and its stencil-routed form
// (Myers and Bavoil 2007). Fed triangles from far to near, the k-buffer is a sliding window that mends their order.
// With k = 0 it is plain blending.
#pragma once

#include "kernels/abuffer/method.h"

namespace warpline::abuffer {

// In no order. A slot of all pixels lies together.
struct Slots {
  i64* layers;
  u32 k, pixels;
  raster::Plane<u32> filled;

  WL_DEVICE i64& at(u32 pixel, u32 slot) const { return layers[size_t{slot} * pixels + pixel]; }
};

// It keeps the nearest k. The one that has to leave is blended over those that left before it.
struct KBuffer {
  static constexpr bool shades = true;
  struct State {
    vec4 tail;
    u32 filled;
  };
  Slots slots;
  raster::Plane<Aligned4> tails;
  AnyColors colors;

  WL_DEVICE State load(u32 pixel, bool resumes) const {
    return {tails.load(pixel, resumes).value, slots.filled.load(pixel, resumes)};
  }

  WL_DEVICE void add(State& state, const Pixel& pixel, Layer layer) const {
    if (state.filled < slots.k) {
      slots.at(pixel.index, state.filled++) = layer.bits;
      return;
    }
    Layer leaving = layer;
    u32 freed = slots.k;
    for (u32 slot = 0; slot < slots.k; ++slot) {
      const i64 held = slots.at(pixel.index, slot);
      freed = held < leaving.bits ? slot : freed;
      leaving.bits = least(leaving.bits, held);
    }
    if (freed != slots.k) slots.at(pixel.index, freed) = layer.bits;
    state.tail = over(colors(pixel, leaving), state.tail);
  }

  WL_DEVICE void store(u32 pixel, const State& state) const {
    tails.store(pixel, {state.tail});
    slots.filled.store(pixel, state.filled);
  }
};

// A counter, as a stencil would, routes each of the first k fragments to a slot of its own. Later ones are lost.
struct StencilRouted {
  static constexpr bool shades = false;
  using State = u32;
  Slots slots;

  WL_DEVICE State load(u32 pixel, bool resumes) const { return slots.filled.load(pixel, resumes); }
  WL_DEVICE void add(State& filled, const Pixel& pixel, Layer layer) const {
    if (filled < slots.k) slots.at(pixel.index, filled++) = layer.bits;
  }
  WL_DEVICE void store(u32 pixel, State filled) const { slots.filled.store(pixel, filled); }
};

struct ResolveSlots {
  static constexpr u32 blocks_per_processor = 2;
  raster::Frame frame;
  Slots slots;
  raster::Plane<Aligned4> tails;
  AnyColors colors;
  Picture picture;

  WL_DEVICE void operator()(uvec3 at) const {
    const Pixel pixel = Pixel::of(frame, at);
    const u32 filled = slots.filled.load(pixel.index, true);
    auto sum = FrontToBack::empty();
    i64 previous = nearest_layer;
    for (u32 done = 0; done < filled; ++done) {
      i64 next = farthest_layer;
      for (u32 slot = 0; slot < filled; ++slot) {
        const i64 held = slots.at(pixel.index, slot);
        next = held < previous ? greatest(next, held) : next;
      }
      if (next == farthest_layer) break;
      sum.add(colors(pixel, Layer{next}));
      previous = next;
    }
    picture.store(pixel.index, over(sum.color(), tails.load(pixel.index, true).value));
  }
};

}  // namespace warpline::abuffer
