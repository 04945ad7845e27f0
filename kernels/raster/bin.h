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
    return {parcel.first_bin.bits + BinPlace::at(0, Bins::offset_of(lane)).bits};
  }

  WL_DEVICE u32 record(u32 group) const {
    return parcel.first_record + least(group * simt::warp_size + warp.lane, parcel.count() - 1);
  }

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
        entries +=
            popcount(overlap.warp.transpose_sparse(summary.compact() ? 0 : overlap.bins_of_record(group, summary)));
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
  u32 crowded_entries, long_entries;  // neither is 0

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const simt::Warp warp = block.warp();
    const u32 bin = block.index * threads + block.thread;
    const u32 count = bin < queues.bin_count ? queues.cursor(bin) : 0;
    if (count == 0 && bin < queues.bin_count) queues.cursor(bin) = Queues::empty_bin;
    const u32 longest = warp.max(count);
    if (longest == 0) return;

    // The first lanes each reserve the places of one rank, and the last lane the entries.
    const u32 groups = divide_up(count, simt::warp_size), through = warp.inclusive_sum(groups);
    const u32 rank = count >= crowded_entries ? 0 : count >= long_entries ? 1 : 2;
    const u32 crowded = warp.ballot(rank == 0), is_long = warp.ballot(rank == 1), listed = warp.ballot(count != 0);
    const auto lanes_of = [&](u32 which) {
      return which == 0 ? crowded : which == 1 ? is_long : listed & ~crowded & ~is_long;
    };
    Counters& counters = *queues.counters;
    u32 first_place = 0, first_entry = 0;
    if (warp.lane < Queues::bin_ranks) {
      u32& places = warp.lane == 0 ? counters.crowded_bins : warp.lane == 1 ? counters.long_bins : counters.other_bins;
      first_place = simt::atomic_add(&places, popcount(lanes_of(warp.lane)));
    }
    if (warp.lane == simt::warp_size - 1) {
      first_entry = static_cast<u32>(simt::atomic_add(&counters.entries, u64{through} * simt::warp_size));
      simt::atomic_max(&counters.longest_list, longest);
    }
    first_entry = warp.shuffle(first_entry, simt::warp_size - 1) + (through - groups) * simt::warp_size;
    const u32 place = warp.shuffle(first_place, rank) + popcount(lanes_of(rank) & warp.lanes_below());
    if (count == 0) return;

    queues.cursor(bin) = first_entry;
    queues.bin_lists[rank * queues.bin_count + place] = {first_entry, count, frame.bin_at(bin)};
  }
};

template <bool Ordered>
struct FillBinLists {
  static constexpr u32 threads = 256;
  static constexpr u32 blocks_per_processor = 5;
  static constexpr bool favours_cache = Ordered;
  // Further groups come only from clipping and from lines, and are worked out a second time.
  static constexpr u32 kept_groups = cluster_primitives / simt::warp_size;
  struct alignas(8) Overlaps {
    u32 bins, records;  // of the lane's record, and of the lane's bin
  };
  struct Shared {
    Overlaps groups[kept_groups][threads];
  };
  Frame frame;
  Queues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (queues.overflowed()) return;
    const simt::Warp warp = block.warp();
    queues.parcel_queue().for_each_by_warp(block, queues.parcels, [&](const Parcel& parcel) {
      const ParcelOverlap overlap{frame, queues, warp, parcel};
      const auto overlaps_of = [&](u32 group, Records::Summary summary) {
        const u32 bins = overlap.bins_of_record(group, summary);
        return Overlaps{bins, warp.transpose_sparse(bins)};
      };
      u32 run_length = 0;
      overlap.for_each_group([&](u32 group, Records::Summary summary) {
        const Overlaps overlaps = overlaps_of(group, summary);
        if (group < kept_groups) shared.groups[group][block.thread] = overlaps;
        run_length += popcount(overlaps.records);
      });
      const u32 run_start = overlap.advance_cursor(run_length);
      WL_NO_UNROLL
      for (u32 group = divide_up(run_start, simt::warp_size); group * simt::warp_size < run_start + run_length;
           ++group) {
        queues.group_bins[group] = overlap.bin(warp.lane);
      }

      u32 written = 0;
      WL_NO_UNROLL
      for (u32 group = 0; group * simt::warp_size < parcel.count(); ++group) {
        const u32 record = overlap.record(group);
        auto [bins, records] = group < kept_groups ? shared.groups[group][block.thread]
                                                   : overlaps_of(group, queues.records.summaries[record]);
        while (warp.any(bins != 0)) {
          const bool writes = bins != 0;
          const u32 bin = highest_bit(bins | 1);
          bins &= low_bits(bin);
          const u32 place = warp.shuffle(written, bin) + popcount(warp.shuffle(records, bin) & warp.lanes_below());
          const u32 entry = warp.shuffle(run_start, bin) + place;
          if (writes) (Ordered ? queues.arrivals : queues.entries)[entry] = record;
          if (writes && Ordered) queues.words[entry] = EntryTag::make(parcel.unit(), place).bits;
        }
        written += popcount(records);
      }
    });
  }
};

}  // namespace warpline::raster
