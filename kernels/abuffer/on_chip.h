// The A-buffer (Carpenter 1984) of one tile in shared memory: captured, sorted and resolved by one block.
//
// A resolver says what becomes of a pixel's fragments:
//   State begin(const Pixel&)
//   Shaded shade(const Pixel&, Layer)                      on any thread, in any order
//   void add(State&, const Pixel&, Layer, const Shaded&)   nearest first
//   void end(const Pixel&, const State&)                   once for every pixel of the frame
//   is_light                                               true if `shade` is little more than a load
#pragma once

#include "kernels/abuffer/gather.h"
#include "kernels/abuffer/networks.h"

namespace warpline::abuffer {

// One thread sorts and resolves a pixel up to this depth. Deeper ones go through device memory, where many threads can.
inline constexpr u32 deepest_for_thread = 64;

// `layer_at(i)` is the pixel's i-th nearest fragment.
template <class Resolver, class LayerAt>
WL_DEVICE void resolve_pixel(const Resolver& resolver, const Pixel& pixel, u32 count, LayerAt layer_at) {
  constexpr u32 together = Resolver::is_light ? 4 : 1;  // so that their loads overlap
  auto state = resolver.begin(pixel);
  WL_NO_UNROLL
  for (u32 first = 0; first < count; first += together) {
    Layer layers[together];
    typename Resolver::Shaded shaded[together];
    WL_UNROLL
    for (u32 i = 0; i < together; ++i) {
      layers[i] = layer_at(least(first + i, count - 1));
      shaded[i] = resolver.shade(pixel, layers[i]);
    }
    WL_UNROLL
    for (u32 i = 0; i < together; ++i) {
      if (first + i < count) resolver.add(state, pixel, layers[i], shaded[i]);
    }
  }
  resolver.end(pixel, state);
}

template <class Resolver>
struct ResolveTiles {
  static constexpr u32 threads = tile_threads;
  static constexpr u32 blocks_per_processor = Resolver::is_light ? 8 : 4;
  // What each pixel gets before its count is known. Odd, so that lanes fall on different banks.
  static constexpr u32 first_room = Resolver::is_light ? 19 : 41;
  static constexpr u32 capacity = first_room * threads;
  struct Shared {
    GatherSpace space;
    i64 layers[capacity];
  };
  raster::Frame frame;
  raster::Queues queues;
  Occluders occluders;
  Resolver resolver;
  u32* deep_counts;  // of each pixel's fragments that are left out; if null, any raise the batch's flag
  u32 background_blocks;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (block.index < background_blocks) {
      raster::for_each_background_pixel<threads>(block, background_blocks, frame, queues, [&](uvec3 at, size_t index) {
        const Pixel pixel{at, static_cast<u32>(index)};
        resolver.end(pixel, resolver.begin(pixel));
        leave_out(pixel, 0);
      });
      return;
    }
    for_each_tile(block, background_blocks, shared.space, frame, queues, occluders,
                  [&](const TileGather& tile) { resolve_tile(block, shared, tile); });
  }

  // Pixels that overflow their first room have been counted, and take turns with exactly as much as they need.
  WL_DEVICE void resolve_tile(const simt::Block& block, Shared& shared, const TileGather& tile) const {
    const auto store = [&](u32 slot, Layer layer) { shared.layers[slot] = layer.bits; };
    Room room{block.thread * first_room, (block.thread + 1) * first_room};
    u32 waiting = 0;  // fragments
    for (bool open = tile.in_frame;;) {
      const u32 count = tile.gather<false>(open, room, store);
      if (open) waiting = count > room.end - room.first ? count : 0;
      if (all_of(open, waiting == 0)) {
        i64* const layers = shared.layers + room.first;
        sort_nearest_first(layers, count);
        resolve_pixel(resolver, tile.pixel, count, [&](u32 i) { return Layer{layers[i]}; });
        leave_out(tile.pixel, 0);
      } else if (waiting > deepest_for_thread) {
        leave_out(tile.pixel, waiting);
        waiting = 0;
      }
      if (!block.any(waiting != 0)) return;
      room.first = block.exclusive_sum(waiting, shared.space.cursors[0]).before;
      room.end = room.first + waiting;
      open = all_of(waiting != 0, room.end <= capacity);
    }
  }

  WL_DEVICE void leave_out(const Pixel& pixel, u32 count) const {
    if (deep_counts != nullptr) {
      deep_counts[pixel.index] = count;
    } else if (count != 0) {
      simt::raise_flag(&queues.counters->fine_flag);
    }
  }

  // A network takes the first few, and the rest are inserted.
  static WL_DEVICE void sort_nearest_first(i64* layers, u32 count) {
    constexpr u32 in_registers = 8;
    u32 sorted = 1;
    if (count > in_registers / 2) {
      i64 held[in_registers];
      WL_UNROLL
      for (u32 i = 0; i < in_registers; ++i) held[i] = i < count ? layers[i] : farthest_layer;
      sort_registers(held);
      WL_UNROLL
      for (u32 i = 0; i < in_registers; ++i) {
        if (i < count) layers[i] = held[in_registers - 1 - i];
      }
      sorted = in_registers;
    }
    WL_NO_UNROLL
    for (u32 i = sorted; i < count; ++i) {
      const i64 own = layers[i];
      i64* place = layers + i;
      WL_NO_UNROLL
      for (; place != layers && place[-1] < own; --place) *place = place[-1];
      *place = own;
    }
  }
};

}  // namespace warpline::abuffer
