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

  WL_DEVICE u32 record(u32 group) const { return parcel.first_record + least(group * simt::warp_size + warp.lane, parcel.count() - 1); }

  WL_DEVICE u32 bins_of_record(u32 group, Records::Summary summary) const {
    const u32 bins = queues.records.overlapped<Bins>(record(group), summary, frame, parcel.first_bin);
    return group * simt::warp_size + warp.lane < parcel.count() ? bins : 0;
  }

  // Calls `visit` with each group of 32 records and the lane's record's summary, which is loaded a turn ahead.
  template <class Visit>
  WL_DEVICE void for_each_group(Visit visit) const {
    if (parcel.count() == 0) return;
    Records::Summary next = queues.records.summaries[record(0)];
    WL_NO_UNROLL
    for (u32 group = 0; group * simt::warp_size < parcel.count(); ++group) {
      const Records::Summary summary = next;
      next = queues.records.summaries[record(group + 1)];
      visit(group, summary);
    }
  }

  // Moves the lane's bin's cursor past its entries, and gives where they start.
  WL_DEVICE u32 advance_cursor(u32 entries) const {
    return entries != 0 ? simt::atomic_add(&queues.cursor(frame.index_of(bin(warp.lane))), entries) : 0;
  }
};

// Setup has counted the compact triangles.
struct CountBinEntries {
  static constexpr u32 threads = 256;
  using Shared = simt::NoShared;
  Frame frame;
  Queues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    if (queues.counters->has_large_units == 0) return;
    queues.parcel_queue().for_each_by_warp(block, queues.parcels, [&](const Parcel& parcel) {
      if (!parcel.has_large()) return;
      const ParcelOverlap overlap{frame, queues, block.warp(), parcel};
      u32 entries = 0;
      overlap.for_each_group([&](u32 group, Records::Summary summary) {
        entries += popcount(overlap.warp.transpose(summary.compact() ? 0 : overlap.bins_of_record(group, summary)));
      });
      overlap.advance_cursor(entries);
    });
  }
};

struct PlaceBinLists {
  static constexpr u32 threads = 128;
  using Shared = simt::NoShared;
  Frame frame;
  Queues queues;
  u32 busy_entries;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const simt::Warp warp = block.warp();
    const u32 bin = block.index * threads + block.thread;
    const u32 count = bin < queues.bin_count ? queues.cursor(bin) : 0;
    const bool busy = count >= busy_entries;
    const bool listed = count != 0;
    if (!listed && bin < queues.bin_count) queues.cursor(bin) = Queues::empty_bin;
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

    queues.cursor(bin) = first_entry;
    queues.bin_lists[busy ? first_busy : queues.bin_count - 1 - first_other] = {first_entry, count, frame.bin_at(bin)};
  }
};

template <bool Ordered>
struct FillBinLists {
  static constexpr u32 threads = 256;
  static constexpr u32 blocks_per_processor = 6;
  struct Shared {
    u32 bins[max_unit_records / simt::warp_size][threads];
  };
  Frame frame;
  Queues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (queues.overflowed()) return;
    const simt::Warp warp = block.warp();
    queues.parcel_queue().for_each_by_warp(block, queues.parcels, [&](const Parcel& parcel) {
      const ParcelOverlap overlap{frame, queues, warp, parcel};
      u32 run_length = 0, bins = 0, records = 0, groups = 0;
      overlap.for_each_group([&](u32 group, Records::Summary summary) {
        shared.bins[group][block.thread] = bins = overlap.bins_of_record(group, summary);
        records = warp.transpose(bins);
        run_length += popcount(records);
        groups = group + 1;
      });
      const u32 run_start = overlap.advance_cursor(run_length);
      WL_NO_UNROLL
      for (u32 group = divide_up(run_start, simt::warp_size); group * simt::warp_size < run_start + run_length; ++group) {
        queues.group_bins[group] = overlap.bin(warp.lane);
      }

      // Backwards, as the last group's masks are still at hand. A run fills from its end.
      u32 left = run_length;
      WL_NO_UNROLL
      for (u32 group = groups; group-- > 0;) {
        if (group + 1 != groups) {
          bins = shared.bins[group][block.thread];
          records = warp.transpose(bins);
        }
        left -= popcount(records);
        const u32 tag_base = EntryTag::make(parcel.unit(), left).bits;
        while (warp.any(bins != 0)) {
          const bool writes = bins != 0;
          const u32 bin = writes ? take_highest_bit(bins) : 0;
          const u32 rank = popcount(warp.shuffle(records, bin) & warp.lanes_below());
          const u32 entry = warp.shuffle(run_start + left, bin) + rank;
          const u32 tag = Ordered ? warp.shuffle(tag_base, bin) + rank : 0;
          if (!writes) continue;
          (Ordered ? queues.arrivals : queues.entries)[entry] = overlap.record(group);
          if constexpr (Ordered) queues.words[entry] = tag;
        }
      }
    });
  }
};

}  // namespace warpline::raster
