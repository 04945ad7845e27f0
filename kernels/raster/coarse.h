// Coarse raster: which entries of a bin overlap which of its tiles. A warp takes 32 entries of any bin, so the work is
// even however the triangles crowd. The answer is a bit matrix of fixed size, which needs no queue and keeps order.
#pragma once

#include "kernels/raster/edges.h"
#include "kernels/raster/queues.h"

namespace warpline::raster {

struct Coarse {
  static constexpr u32 threads = 256;
  static constexpr u32 blocks_per_processor = 6;
  using Shared = simt::NoShared;
  Frame frame;
  Queues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    if (queues.overflowed()) return;
    const simt::Warp warp = block.warp();
    const auto groups = static_cast<u32>(queues.counters->entries / simt::warp_size);
    for (u32 group = block.warp_in_launch(); group < groups; group += block.warps_in_launch()) {
      const u32 entry = group * simt::warp_size + warp.lane;
      const BinPlace bin = queues.group_bins[group];
      const u32 record = queues.entries[entry];
      u32 tiles = 0;
      if (entry < queues.cursor(frame.index_of(bin))) {
        tiles = queues.records.overlapped<Tiles>(record, queues.records.summaries[record], frame, bin);
      }
      queues.words[entry] = warp.transpose(tiles);
    }
  }
};

// Reads one tile's row of that matrix back as records, 32 at a time. The earliest goes to the highest lane.
class TileReader {
 public:
  WL_DEVICE TileReader(const Queues& queues, const BinList& list, u32 tile)
      : queues_(queues), tile_(tile), next_entry_(list.first_entry), end_entry_(list.first_entry + list.count) {}

  struct Round {
    u32 count;
    u32 record;  // 0 in a lane that has none
  };

  WL_DEVICE Round next(const simt::Warp& warp) {
    const u32 seat = simt::warp_size - 1 - warp.lane;
    u32 filled = 0, entry = 0;
    while (filled < simt::warp_size) {
      if (taken_ == available_) {
        if (next_entry_ >= end_entry_) break;
        load_window(warp);
        continue;
      }
      const u32 rank = taken_ + seat - filled;
      u32 group = 0;
      WL_UNROLL
      for (u32 half = simt::warp_size / 2; half > 0; half /= 2) {
        if (warp.shuffle(before_, group + half) <= rank) group += half;
      }
      const u32 bit = nth_bit(warp.shuffle(word_, group), rank - warp.shuffle(before_, group));
      if (seat >= filled) entry = next_entry_ - window + group * simt::warp_size + bit;
      const u32 count = least(simt::warp_size - filled, available_ - taken_);
      filled += count;
      taken_ += count;
    }
    return {filled, seat < filled ? queues_.entries[entry] : 0};
  }

 private:
  static constexpr u32 window = simt::warp_size * simt::warp_size;

  WL_DEVICE void load_window(const simt::Warp& warp) {
    const u32 first = next_entry_ + warp.lane * simt::warp_size;
    word_ = first < end_entry_ ? queues_.words[first + tile_] : 0;
    const u32 through = warp.inclusive_sum(popcount(word_));
    before_ = through - popcount(word_);
    available_ = warp.shuffle(through, simt::warp_size - 1);
    taken_ = 0;
    next_entry_ += window;
  }

  const Queues& queues_;
  u32 tile_, next_entry_, end_entry_;
  u32 word_ = 0, before_ = 0, available_ = 0, taken_ = 0;
};

}  // namespace warpline::raster
