// Fine raster for methods that need no order. A block takes a tile, and each warp rasterizes its own 32 triangles at a
// time, with no barrier between rounds. One atomic gives a lane the slots for all that a round puts on its pixel.
#pragma once

#include "kernels/abuffer/layer.h"
#include "kernels/raster/fine.h"

namespace warpline::abuffer {

// A thread for each pixel, and a warp for each strip.
inline constexpr u32 tile_threads = raster::strips_per_tile * simt::warp_size;

// Where a pixel's fragments go. Those past `end` are only counted.
struct Room {
  u32 first = 0, end = 0;
};

struct GatherSpace {
  struct alignas(8) Gate {
    i32 floor;  // negative if the pixel takes no part
    u32 end;
  } gates[tile_threads];
  u32 cursors[raster::strips_per_tile][simt::warp_size];
  struct Round {
    raster::Records::Depth depths[simt::warp_size];  // with the complement of the tag for an id
    struct alignas(8) {
      vec2 value;
    } offsets[simt::warp_size];  // of the tile's first centre, from the triangle's first corner
  } rounds[raster::strips_per_tile];
};

struct TileGather {
  const simt::Block& block;
  GatherSpace& space;
  const raster::Queues& queues;
  const Occluders& occluders;
  raster::BinList list;
  u32 index;
  raster::Tile tile;
  Pixel pixel;  // this thread's
  bool in_frame, in_scissor;

  // Narrows the bin's list to one of several shares.
  WL_DEVICE void keep_slice(u32 slice, u32 slices) {
    const u32 size = divide_up(list.count, slices * tile_threads) * tile_threads;
    const u32 skipped = least(slice * size, list.count);
    list = {list.first_entry + slice * size, least(size, list.count - skipped), list.place};
  }

  // Calls `store(slot, layer)` for the fragments of all pixels that are `open`, and gives the count of this thread's.
  // On return, every thread of the block has stored all of its own.
  template <bool ToDeviceMemory, class Store>
  WL_DEVICE u32 gather(bool open, Room room, Store store) const {
    const simt::Warp warp = tile.warp;
    raster::TileReader<raster::strips_per_tile> reader(warp, queues, list, index);
    auto next = reader.next(warp);
    if (next.count == 0) return 0;
    raster::Records::Packed packed = queues.records.load(next.record);
    space.gates[block.thread] = {all_of(open, in_scissor) ? occluders.floor(pixel.index) : -1, room.end};
    space.cursors[warp.index][warp.lane] = room.first;
    block.sync();

    GatherSpace::Round& round = space.rounds[warp.index];
    for (u32 present = warp.ballot(next.present); present != 0; present = warp.ballot(next.present)) {
      const raster::Triangle triangle = packed.triangle();
      next = reader.next(warp);
      raster::TileMasks<false> masks{};
      masks.cover(warp, triangle.outline, packed.summary.compact(), tile.origin, {});
      const vec2 offset(raster::centre_of(tile.origin) - triangle.outline.a);
      warp.sync();
      round.depths[warp.lane] = {triangle.plane, ~Layer::tag_of(triangle.id, triangle.front)};
      round.offsets[warp.lane] = {offset};
      warp.sync();
      const u32 doubtful = warp.ballot(
          any_of(occluders.keys != nullptr, !(raster::depths_over_tile(triangle.plane, offset).farthest > 0)));
      packed = queues.records.load(next.record);
      WL_UNROLL
      for (u32 strip = 0; strip < raster::strips_per_tile; ++strip) {
        if (!warp.any(masks.words[strip][0] != 0)) continue;
        place<ToDeviceMemory>(round, strip, warp.transpose(masks.words[strip][0]) & present, doubtful, store);
      }
    }
    block.sync();
    return space.cursors[warp.index][warp.lane] - room.first;
  }

  // `covering` are the triangles on the lane's pixel of a strip. Only `doubtful` ones can lie behind its floor.
  template <bool ToDeviceMemory, class Store>
  WL_DEVICE void place(const GatherSpace::Round& round, u32 strip, u32 covering, u32 doubtful, Store store) const {
    const simt::Warp warp = tile.warp;
    const auto layer_of = [&](u32 triangle, u32 pixel_lane) {
      const raster::Records::Depth depth = round.depths[triangle];
      const auto to_tile = round.offsets[triangle];
      const vec2 in_tile(raster::Tile::offset_of(strip, pixel_lane) * raster::subpixels);
      return Layer{raster::depth_key(depth.plane.at(to_tile.value + in_tile), depth.id)};
    };
    const GatherSpace::Gate gate = space.gates[strip * simt::warp_size + warp.lane];
    if (gate.floor < 0) covering = 0;
    WL_NO_UNROLL
    for (u32 tested = covering & doubtful; tested != 0;) {
      const u32 triangle = take_highest_bit(tested);
      if (bit_cast<i32>(layer_of(triangle, warp.lane).depth()) < gate.floor) covering ^= 1U << triangle;
    }
    u32 slot = covering != 0 ? simt::atomic_add(&space.cursors[strip][warp.lane], popcount(covering)) : 0;
    if (slot + popcount(covering) > gate.end) covering = 0;

    if constexpr (ToDeviceMemory) {
      // Where pixels are few or deep, the lanes store one pixel's fragments side by side.
      if (u32 pixels = warp.ballot(covering != 0); popcount(pixels) <= 2 * warp.max(popcount(covering))) {
        while (pixels != 0) {
          const u32 lane = take_highest_bit(pixels);
          const u32 triangles = warp.shuffle(covering, lane), first = warp.shuffle(slot, lane);
          if ((triangles >> warp.lane & 1) == 0) continue;
          store(first + popcount(triangles & warp.lanes_below()), layer_of(warp.lane, lane));
        }
        return;
      }
    }
    WL_NO_UNROLL
    while (covering != 0) store(slot++, layer_of(take_highest_bit(covering), warp.lane));
  }
};

// The tiles of a batch's listed bins.
struct BinnedTiles {
  raster::Frame frame;
  raster::Queues queues;
  Occluders occluders;

  WL_DEVICE u32 count() const { return queues.listed_bins() * 32; }

  // It may lie outside the frame, and then has no triangles.
  WL_DEVICE TileGather at(const simt::Block& block, GatherSpace& space, u32 number) const {
    const raster::BinList list = queues.bin_list(number / 32);
    const auto tile = raster::Tile::of(block.warp(), list, number % 32);
    const uvec3 at = tile.pixel(block.warp_index);
    return {block,
            space,
            queues,
            occluders,
            list,
            number % 32,
            tile,
            Pixel::of(frame, at),
            all_of(at.x < frame.size.x, at.y < frame.size.y),
            frame.views[tile.view].scissor.contains(ivec2(at))};
  }
};

}  // namespace warpline::abuffer
