// Takes out of the longest lists' tiles the entries that cover no sample there. Thousands of slivers meet at the hub of
// a fan, and few cover anything; fine raster would leave them all to one block, and here the whole GPU shares them.
#pragma once

#include "kernels/raster/queues.h"
#include "kernels/raster/tile_masks.h"

namespace warpline::raster {

struct SiftTiles {
  static constexpr u32 threads = 128;
  using Shared = simt::NoShared;
  Frame frame;  // not conservative
  Queues queues;
  u32 least_entries;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const simt::Warp warp = block.warp();
    const u32 crowded = queues.counters->crowded_bins, warps = block.warps_in_launch();
    for (u32 first = 0; first < crowded; first += simt::warp_size) {
      const BinList own = first + warp.lane < crowded ? queues.bin_list(first + warp.lane) : BinList{};
      for (u32 lanes = warp.ballot(own.count >= least_entries); lanes != 0;) {
        const BinList list = warp.shuffle_value(own, take_highest_bit(lanes));
        // Groups go to warps by their place among all, so that each list starts at another warp.
        const u32 start = list.first_entry / simt::warp_size, end = start + divide_up(list.count, simt::warp_size);
        for (u32 group = start + (block.warp_in_launch() + warps - start % warps) % warps; group < end;
             group += warps) {
          sift(warp, list, group);
        }
      }
    }
  }

  WL_DEVICE void sift(const simt::Warp& warp, const BinList& list, u32 group) const {
    const u32 entry = least(group * simt::warp_size + warp.lane, list.first_entry + list.count - 1);
    const Records::Packed packed = queues.records.load(queues.entries[entry]);
    u32& word = queues.tile_word(group, warp.lane);
    u32 kept = word;
    // Setup has tested the tiny ones.
    if (!warp.any(packed.outline().extent() >= 2 * Edges::tiny_extent)) return;
    for (u32 tiles = warp.ballot(kept != 0); tiles != 0;) {
      const u32 tile = take_highest_bit(tiles);
      bool covers = false;
      WL_NO_UNROLL
      for (u32 sample = 0; sample < frame.sampling.samples; ++sample) {
        TileMasks<false> masks;
        masks.cover(warp, packed.outline().moved(-frame.sampling.offset(sample)), false,
                    list.place.origin() + Tiles::offset_of(tile), frame.sampling);
        covers |= masks.any();
      }
      const u32 covering = warp.ballot(covers);
      if (warp.lane == tile) kept &= covering;
    }
    word = kept;
  }
};

}  // namespace warpline::raster
