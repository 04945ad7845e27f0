// Bin raster: from parcels to a list of records for each bin. A warp takes a parcel, so a huge triangle is shared
// among as many warps as it touches regions. Lists are counted, placed, filled and, if order matters, sorted.
#pragma once

#include "kernels/raster/edges.h"
#include "kernels/raster/queues.h"

namespace warpline::raster {

// The lanes of a warp are in turn a parcel's records and its region's bins.
struct ParcelOverlap {
  const Frame& frame;
  const Queues& queues;
  simt::Warp warp;
  Parcel parcel;

  WL_DEVICE BinPlace bin(u32 lane) const {
    return BinPlace::at(parcel.first_bin.view(), parcel.first_bin.origin() + Bins::offset_of(lane));
  }

  WL_DEVICE u32 bins_of_record(u32 first) const {
    if (first + warp.lane >= parcel.count()) return 0;
    return overlapped_cells<Bins>(queues.records.outline(parcel.first_record + first + warp.lane),
                                  frame.views[parcel.first_bin.view()].scissor, frame.sampling.reach(),
                                  parcel.first_bin.origin());
  }

  // Moves the lane's bin's cursor past its entries, and gives where they start.
  WL_DEVICE u32 advance_cursor(u32 entries) const {
    return entries != 0 ? simt::atomic_add(&queues.bin_cursors[frame.index_of(bin(warp.lane))], entries) : 0;
  }
};

struct CountBinEntries {
  static constexpr u32 threads = 256;
  using Shared = simt::NoShared;
  Frame frame;
  Queues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    queues.parcel_queue().for_each_by_warp(block, [&](u32 slot) {
      const ParcelOverlap overlap{frame, queues, block.warp(), queues.parcels[slot]};
      u32 entries = 0;
      for (u32 first = 0; first < overlap.parcel.count(); first += simt::warp_size) {
        entries += popcount(overlap.warp.transpose(overlap.bins_of_record(first)));
      }
      overlap.advance_cursor(entries);
    });
  }
};

struct PlaceBinLists {
  static constexpr u32 threads = 128;
  using Shared = simt::NoShared;
  Frame frame;
  Queues queues;
  bool lists_empty_bins;  // so that fine raster clears them
  u32 busy_entries;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const simt::Warp warp = block.warp();
    const u32 bin = block.index * threads + block.thread;
    const u32 count = bin < queues.bin_count ? queues.bin_cursors[bin] : 0;
    const bool busy = count >= busy_entries;
    const bool listed = bin < queues.bin_count && (count != 0 || lists_empty_bins);
    const u32 busy_lanes = warp.ballot(busy), other_lanes = warp.ballot(listed && !busy);
    if ((busy_lanes | other_lanes) == 0) return;

    const u32 groups = divide_up(count, simt::warp_size);
    const u32 through = warp.inclusive_sum(groups);
    u32 first_entry = 0, first_busy = 0, first_other = 0;
    if (warp.lane == simt::warp_size - 1) {
      first_entry = static_cast<u32>(simt::atomic_add(&queues.counters->entries, u64{through} * simt::warp_size));
      first_busy = simt::atomic_add(&queues.counters->busy_bins, popcount(busy_lanes));
      first_other = simt::atomic_add(&queues.counters->other_bins, popcount(other_lanes));
    }
    first_entry = warp.shuffle(first_entry, 31) + (through - groups) * simt::warp_size;
    first_busy = warp.shuffle(first_busy, 31) + popcount(busy_lanes & warp.lanes_below());
    first_other = warp.shuffle(first_other, 31) + popcount(other_lanes & warp.lanes_below());
    if (!listed) return;

    const u32 row = bin / frame.bin_columns();
    const ivec2 origin(bin % frame.bin_columns() * Bins::width, row % frame.bin_rows() * Bins::height);
    queues.bin_cursors[bin] = first_entry;
    queues.bin_lists[busy ? first_busy : queues.bin_count - 1 - first_other] = {
        first_entry, count, BinPlace::at(row / frame.bin_rows(), origin)};
  }
};

struct FillBinLists {
  static constexpr u32 threads = 256;
  struct Shared {
    u32 bins[max_unit_records / simt::warp_size][threads];
  };
  Frame frame;
  Queues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (queues.entries_overflowed()) return;
    const simt::Warp warp = block.warp();
    queues.parcel_queue().for_each_by_warp(block, [&](u32 slot) {
      const ParcelOverlap overlap{frame, queues, warp, queues.parcels[slot]};
      const u32 groups = divide_up(overlap.parcel.count(), simt::warp_size);
      u32 run_length = 0;
      for (u32 group = 0; group < groups; ++group) {
        const u32 bins = shared.bins[group][block.thread] = overlap.bins_of_record(group * simt::warp_size);
        run_length += popcount(warp.transpose(bins));
      }
      const u32 run_start = overlap.advance_cursor(run_length);

      u32 progress = run_length << 16;  // with the entries written so far in the low half
      for (u32 group = 0; group < groups; ++group) {
        u32 bins = shared.bins[group][block.thread];
        const u32 records = warp.transpose(bins);
        while (warp.any(bins != 0)) {
          const bool writes = bins != 0;
          const u32 bin = writes ? take_highest_bit(bins) : 0;
          const u32 run = warp.shuffle(progress, bin);
          const u32 place = (run & 0xFFFF) + popcount(warp.shuffle(records, bin) & warp.lanes_below());
          const u32 entry = warp.shuffle(run_start, bin) + place;
          if (!writes) continue;
          const u32 record = overlap.parcel.first_record + group * simt::warp_size + warp.lane;
          if (entry % simt::warp_size == 0) queues.group_bins[entry / simt::warp_size] = overlap.bin(bin);
          if (queues.arrivals == nullptr) {
            queues.entries[entry] = record;
          } else {
            queues.arrivals[entry] = record;
            queues.words[entry] = EntryTag::make(overlap.parcel.unit(), place, run >> 16).bits;
          }
        }
        progress += popcount(records);
      }
    });
  }
};

}  // namespace warpline::raster
