#include "pipelines/raster/scratch_plan.h"

#include <utility>

namespace warpline {
namespace {

// Keeps every array aligned, and a queue's shards equal.
u64 rounded_up(u64 count) { return divide_up<u64>(count, 256) * 256; }

}  // namespace

void ScratchPlan::fit(u32 units, u32 bins, bool ordered, bool optional, size_t budget) {
  if (units != units_ || ordered != ordered_) {
    batch_units_ = clamped(units, 1U, ordered ? raster::max_ordered_units : raster::max_units);
  }
  units_ = units;
  bins_ = bins;
  ordered_ = ordered;
  if (!optional || has_queues()) {
    capacities_ = {greatest<u64>(capacities_.records, 256), greatest<u64>(capacities_.parcels, 256),
                   greatest<u64>(capacities_.entries, 1024)};
  }
  // The lists of bins stay the same however fine the cut, so they are left out of the budget.
  const size_t fixed =
      size_t{bins + 256} * (sizeof(raster::BinList) + sizeof(u32) * raster::Queues::cursor_spacing_for(bins));
  while (bytes() > budget + fixed && batch_units_ > 1) {
    batch_units_ = divide_up(batch_units_, 2U);
    for (u64* capacity : {&capacities_.records, &capacities_.parcels, &capacities_.entries}) {
      *capacity = rounded_up(*capacity / 2);
    }
  }
}

size_t ScratchPlan::lay_out(raster::Queues& queues, std::byte* memory) const {
  size_t used = 0;
  const auto place = [&]<class T>(T*& array, u64 count) {
    array = memory != nullptr && count != 0 ? reinterpret_cast<T*>(memory + used) : nullptr;
    used += rounded_up(count * sizeof(T));
  };
  place(queues.records.corners, capacities_.records);
  place(queues.records.summaries, capacities_.records);
  place(queues.records.depths, capacities_.records);
  place(queues.parcels, capacities_.parcels);
  place(queues.bin_cursors, size_t{bins_} * raster::Queues::cursor_spacing_for(bins_));
  place(queues.bin_lists, bins_);
  place(queues.entries, capacities_.entries);
  place(queues.arrivals, ordered_ ? capacities_.entries : 0);
  place(queues.words, capacities_.entries);
  place(queues.group_bins, capacities_.entries / simt::warp_size);
  return used;
}

size_t ScratchPlan::bytes() const {
  raster::Queues unused{};
  return lay_out(unused, nullptr);
}

ScratchPlan::Scratch ScratchPlan::allocate(simt::Stream& stream) const {
  if (greatest(capacities_.records, capacities_.parcels, capacities_.entries) >= u64{1} << 31) {
    throw simt::OutOfMemory("a batch of triangles overlaps more bins than can be indexed");
  }
  Scratch scratch{stream.allocate<std::byte>(bytes()),
                  {.record_capacity = static_cast<u32>(capacities_.records),
                   .parcel_capacity = static_cast<u32>(capacities_.parcels),
                   .entry_capacity = static_cast<u32>(capacities_.entries),
                   .bin_count = bins_,
                   .cursor_spacing = raster::Queues::cursor_spacing_for(bins_),
                   .takes_large = takes_large_}};
  lay_out(scratch.queues, scratch.memory.data());
  return scratch;
}

bool ScratchPlan::accept(const std::vector<raster::Counters>& batches) {
  Capacities demand;
  bool fitted = true;
  load_ = {};
  for (const raster::Counters& batch : batches) {
    if (batch.has_large_units != 0) fitted &= std::exchange(takes_large_, true);
    if (batch.entries > load_.entries) {
      load_ = {batch.crowded_bins + batch.other_bins, batch.crowded_bins, batch.entries};
    }
    demand = {greatest(demand.records, batch.records.demand()), greatest(demand.parcels, batch.parcels.demand()),
              greatest(demand.entries, batch.entries)};
  }
  // The first frame gets just what it needs. Growth after that means that things move, and will go on moving.
  const auto grow = [&](u64& capacity, u64 needed) {
    if (needed <= capacity) return;
    capacity = rounded_up(needed + (has_drawn_ ? needed / 4 : 0));
    fitted = false;
  };
  grow(capacities_.records, demand.records);
  grow(capacities_.parcels, demand.parcels);
  grow(capacities_.entries, demand.entries);
  has_drawn_ |= fitted;
  return fitted;
}

}  // namespace warpline
