// The A-buffer (Carpenter 1984) of one tile in shared memory: captured, sorted and resolved by one block.
//
// A resolver says what becomes of a pixel's fragments:
//   State, Shaded                                          types
//   State begin(const Pixel&)
//   Shaded shade(const Pixel&, Layer)                      on any thread, in any order
//   void add(State&, const Pixel&, Layer, const Shaded&)   nearest first
//   void end(const Pixel&, const State&)                   once for every pixel of the frame
//   void join(State&, const State& behind)                 optional: lets threads share a deep pixel
//   is_light                                               true if `shade` is little more than a load
#pragma once

#include "kernels/abuffer/gather.h"
#include "kernels/abuffer/sort_pixel.h"

namespace warpline::abuffer {

// `layer_at(i)` is the pixel's i-th nearest fragment.
template <class Resolver, class LayerAt>
WL_DEVICE typename Resolver::State fold(const Resolver& resolver, const Pixel& pixel, u32 count, LayerAt layer_at) {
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
  return state;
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
  BinnedTiles tiles;
  Resolver resolver;
  // What is left out: each pixel's count, and a list of the tiles after their number. Without them, the batch's flag.
  u32 *deep_counts, *deep_tiles;
  u32 background_blocks;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (block.index < background_blocks) {
      const auto resolve_empty = [&](uvec3 at, size_t index) {
        const Pixel pixel{at, static_cast<u32>(index)};
        resolver.end(pixel, resolver.begin(pixel));
        if (deep_counts != nullptr) deep_counts[index] = 0;
      };
      raster::for_each_background_pixel<threads>(block, background_blocks, tiles.frame, tiles.queues, resolve_empty);
      return;
    }
    for (u32 turn = block.index - background_blocks; turn < tiles.count(); turn += block.count - background_blocks) {
      const TileGather tile = tiles.at(block, shared.space, turn);
      const u32 left_out = resolve_tile(block, shared, tile);
      if (deep_counts == nullptr) {
        if (left_out != 0) simt::raise_flag(&tiles.queues.counters->fine_flag);
        continue;
      }
      if (tile.in_frame) deep_counts[tile.pixel.index] = left_out;
      if (block.any(left_out != 0) && block.thread == 0) deep_tiles[1 + simt::atomic_add(deep_tiles, 1)] = turn;
    }
  }

  // Pixels that overflow their first room have been counted, and take turns with as much as they need.
  // Gives the count of a pixel that is too deep for that.
  WL_DEVICE u32 resolve_tile(const simt::Block& block, Shared& shared, const TileGather& tile) const {
    const auto store = [&](u32 slot, Layer layer) { shared.layers[slot] = layer.bits; };
    Room room{block.thread * first_room, (block.thread + 1) * first_room};
    u32 waiting = 0;  // fragments
    for (bool open = tile.in_frame;;) {
      const u32 count = tile.gather<false>(open, room, store);
      if (open) waiting = count > room.end - room.first ? count : 0;
      if (all_of(open, waiting == 0)) {
        i64* const layers = shared.layers + room.first;
        sort_nearest_first(layers, count);
        resolver.end(tile.pixel, fold(resolver, tile.pixel, count, [&](u32 i) { return Layer{layers[i]}; }));
      }
      // Odd again: in equal rooms of 32, all lanes would meet on one bank.
      const u32 wanted = all_of(waiting != 0, waiting <= deepest_for_thread) ? waiting | 1 : 0;
      if (!block.any(wanted != 0)) return waiting;
      room.first = block.exclusive_sum(wanted, shared.space.cursors[0]).before;
      room.end = room.first + wanted;
      open = all_of(wanted != 0, room.end <= capacity);
    }
  }
};

}  // namespace warpline::abuffer
