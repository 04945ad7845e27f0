#include "pipelines/raster/scratch_plan.h"

#include <utility>

#include "pipelines/raster/policy.h"

namespace warpline {
namespace {

// Keeps every array aligned, and a queue's shards equal.
u64 rounded_up(u64 count) { return divide_up<u64>(count, 256) * 256; }

u64 total_of(const simt::QueueCounters& queue) {
  u64 total = 0;
  for (const auto& shard : queue.shards) total += shard.count;
  return total;
}

}  // namespace

void ScratchPlan::fit(const Work& work, size_t budget) {
  if (work.units != work_.units || work.ordered != work_.ordered) {
    batch_units_ = clamped(work.units, 1U, work.ordered ? raster::max_ordered_units : raster::max_units);
  }
  work_ = work;
  draws_pieces_ &= work.most_handfuls != 0;
  if (work.starts_roomy && !has_queues()) start_roomy(budget);
  if (!work.may_do_without || has_queues()) {
    capacities_ = {greatest<u64>(capacities_.records, 256), greatest<u64>(capacities_.parcels, 256),
                   greatest<u64>(capacities_.entries, 1024), greatest<u64>(capacities_.handfuls, 256)};
  }
  // The lists of bins stay the same however fine the cut, so they are left out of the budget.
  const size_t fixed = (size_t{work.bins} * raster::Queues::bin_ranks + 256) * sizeof(raster::BinList) +
                       size_t{work.bins + 256} * sizeof(u32) * raster::Queues::cursor_spacing_for(work.bins);
  while (bytes() > budget + fixed && batch_units_ > 1) {
    batch_units_ = divide_up(batch_units_, 2U);
    for (u64* capacity : {&capacities_.records, &capacities_.parcels, &capacities_.entries, &capacities_.handfuls}) {
      *capacity = rounded_up(*capacity / 2);
    }
  }
}

// A record for each primitive, within a small part of the budget.
void ScratchPlan::start_roomy(size_t budget) {
  constexpr size_t bytes_each = 64;
  const u64 records = rounded_up(least<u64>(u64{batch_units_} * raster::cluster_primitives, budget / 16 / bytes_each));
  capacities_ = {records, rounded_up(records / 8), 2 * records};
  takes_large_ = true;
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
  if (draws_pieces_) {
    place(queues.handfuls, capacities_.handfuls);
    return used;
  }
  place(queues.parcels, capacities_.parcels);
  place(queues.bin_cursors, size_t{work_.bins} * raster::Queues::cursor_spacing_for(work_.bins));
  place(queues.bin_lists, size_t{raster::Queues::bin_ranks} * work_.bins);
  place(queues.entries, capacities_.entries);
  place(queues.arrivals, work_.ordered ? capacities_.entries : 0);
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
                   .handful_capacity = static_cast<u32>(capacities_.handfuls),
                   .entry_capacity = static_cast<u32>(capacities_.entries),
                   .bin_count = work_.bins,
                   .cursor_spacing = raster::Queues::cursor_spacing_for(work_.bins),
                   .takes_large = takes_large_,
                   .counts_pieces = work_.most_handfuls != 0}};
  lay_out(scratch.queues, scratch.memory.data());
  return scratch;
}

// A change builds another graph, so the way back is a little further.
bool ScratchPlan::prefers_pieces(const raster::Counters& batch) const {
  if (batch.handfuls.demand() >= u64{raster::Handful::too_many} * simt::queue_shards) return false;
  return total_of(batch.handfuls) <
         (draws_pieces_ ? work_.most_handfuls + work_.most_handfuls / 4 : work_.most_handfuls);
}

bool ScratchPlan::accept(const std::vector<raster::Counters>& batches) {
  Capacities demand;
  bool fitted = true, pieces = true;
  load_ = {};
  for (const raster::Counters& batch : batches) {
    if (batch.has_large_units != 0) fitted &= std::exchange(takes_large_, true);
    if (batch.entries > load_.entries) {
      const u32 bins = batch.crowded_bins + batch.long_bins + batch.other_bins;
      load_ = {.bins = bins,
               .crowded_bins = batch.crowded_bins,
               .longest_list = batch.longest_list,
               .entries = batch.entries,
               .has_long_triangles = batch.entries > total_of(batch.records) * policy::long_triangle,
               .has_long_lists = batch.entries > u64{bins} * policy::long_list};
    }
    has_seen_strokes_ |= batch.has_strokes != 0;
    pieces &= prefers_pieces(batch);
    demand = {greatest(demand.records, batch.records.demand()), greatest(demand.parcels, batch.parcels.demand()),
              greatest(demand.entries, batch.entries), greatest(demand.handfuls, batch.handfuls.demand())};
  }
  // The first frame gets just what it needs. Growth after that means that things move, and will go on moving.
  const auto grow = [&](u64& capacity, u64 needed) {
    if (needed <= capacity) return true;
    capacity = rounded_up(needed + (has_drawn_ ? needed / 4 : 0));
    return false;
  };
  fitted &= grow(capacities_.records, demand.records);
  fitted &= grow(capacities_.parcels, demand.parcels);
  fitted &= grow(capacities_.entries, demand.entries);
  const bool drew_pieces = std::exchange(draws_pieces_, pieces && has_queues());
  const bool pieces_fit = draws_pieces_ && grow(capacities_.handfuls, demand.handfuls);
  if (drew_pieces) fitted &= pieces_fit;
  has_drawn_ |= fitted;
  return fitted;
}

}  // namespace warpline
