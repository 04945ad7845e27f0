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
    u32 group = block.warp_in_launch();
    if (group >= groups) return;
    // A group's record and bin are loaded a turn ahead.
    u32 next_record = queues.entries[group * simt::warp_size + warp.lane];
    for (BinPlace next_bin = queues.group_bins[group]; group < groups;) {
      const u32 entry = group * simt::warp_size + warp.lane, record = next_record;
      const BinPlace bin = next_bin;
      group += block.warps_in_launch();
      next_record = queues.entries[least(group, groups - 1) * simt::warp_size + warp.lane];
      next_bin = queues.group_bins[least(group, groups - 1)];
      // Past the end of its bin's list an entry is stale, and only needs to be safe to follow.
      const Records::Summary summary = queues.records.summaries[least(record, queues.record_capacity - 1)];
      const bool present = entry < queues.cursor(frame.index_of(bin));
      queues.words[entry] = warp.transpose(present ? queues.records.overlapped<Tiles>(record, summary, frame, bin) : 0);
    }
  }
};

// Reads one tile's row of that matrix back as records, 32 at a time for each of `Warps` warps. The earliest goes to the
// highest lane of the first warp. Every warp has a reader of its own.
template <u32 Warps>
class TileReader {
 public:
  WL_DEVICE TileReader(const Queues& queues, const BinList& list, u32 tile)
      : queues_(queues), tile_(tile), next_entry_(list.first_entry), end_entry_(list.first_entry + list.count) {}

  struct Round {
    u32 count;     // for all the warps
    u32 record;    // lanes without one repeat the warp's first; a warp without any has 0
    bool present;
  };

  WL_DEVICE Round next(const simt::Warp& warp) {
    constexpr u32 seats = Warps * simt::warp_size;
    const u32 first_seat = Warps == 1 ? 0 : warp.index * simt::warp_size;
    const u32 seat = first_seat + simt::warp_size - 1 - warp.lane;
    u32 filled = 0, entry = 0;
    while (filled < seats) {
      if (taken_ == available_) {
        if (next_entry_ >= end_entry_) break;
        load_window(warp);
        continue;
      }
      const u32 count = least(seats - filled, available_ - taken_);
      if (Warps == 1 || (filled < first_seat + simt::warp_size && filled + count > first_seat)) {
        const u32 found = find(warp, taken_ + seat - filled);
        if (seat >= filled) entry = found;
      }
      filled += count;
      taken_ += count;
    }
    if (filled <= first_seat) return {filled, 0, false};
    return {filled, queues_.entries[warp.shuffle(entry, seat < filled ? warp.lane : simt::warp_size - 1)], seat < filled};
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

  // The entry of the window that has `rank` of the tile's before it.
  WL_DEVICE u32 find(const simt::Warp& warp, u32 rank) const {
    u32 group = 0;
    WL_UNROLL
    for (u32 half = simt::warp_size / 2; half > 0; half /= 2) {
      if (warp.shuffle(before_, group + half) <= rank) group += half;
    }
    const u32 word = warp.shuffle(word_, group);
    return next_entry_ - window + group * simt::warp_size + nth_bit(word, rank - warp.shuffle(before_, group));
  }

  const Queues& queues_;
  u32 tile_, next_entry_, end_entry_;
  u32 word_ = 0, before_ = 0, available_ = 0, taken_ = 0;
};

}  // namespace warpline::raster
