// Gives each tile the list of its triangles: count, place, fill. Setup has counted the small ones. A large one is
// shared among warps by its parcels.
#pragma once

#include "kernels/voxel/crossings.h"
#include "kernels/voxel/footprint.h"

namespace warpline::voxel {

template <class Visit>
WL_DEVICE void for_each_parcelled(const simt::Block& block, const Queues& queues, Visit visit) {
  queues.parcel_queue.for_each_by_warp(block, queues.parcels, [&](Parcel parcel) {
    const Triangle triangle = queues.records[parcel.record].triangle;
    const ivec3 size = queues.tiling.size;
    const Box box = queues.projects_along_z ? Crossings{size}.box_of(triangle) : Conservative{size}.box_of(triangle);
    const Footprint footprint = Footprint::of(queues, triangle, queues.tiling.tiles_of(box), true);
    const u32 column = parcel.first_column + block.warp().lane;
    if (column >= footprint.columns()) return;
    const TileRun run = footprint.run_in(column);
    for (i32 i = 0; i < run.count; ++i) visit(queues.tiling.index_of(run[i]), parcel.record);
  });
}

struct CountParcels {
  static constexpr u32 threads = simt::queue_shards * simt::warp_size;
  using Shared = simt::NoShared;
  Queues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    if (queues.counters->overflowed != 0) return;
    for_each_parcelled(block, queues, [&](u32 tile, u32 /*record*/) { simt::accumulate(queues.lengths + tile, 1); });
  }
};

// `unwritten`, here and below, is a grid that the fine stage is to write without reading it, or has no words.
struct PlaceLists {
  static constexpr u32 threads = 256;
  using Shared = simt::NoShared;
  Queues queues;
  BrickWriter unwritten;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const simt::Warp warp = block.warp();
    const u32 tile = block.index * threads + block.thread;
    const u32 length = tile < queues.tiling.count() ? queues.lengths[tile] : 0;
    if (!warp.any(length != 0)) return;
    const u32 pieces = length != 0 && queues.tasks != nullptr ? queues.pieces_of(length) : 0;
    const simt::Warp::Offsets entries = warp.offsets(length), tasks = warp.offsets(pieces);
    struct Starts {
      u64 entry, task;
    } starts{};
    if (warp.lane == 0) {
      starts = {simt::atomic_add(&queues.counters->entries, entries.total),
                simt::atomic_add(&queues.counters->tasks, tasks.total)};
    }
    starts = warp.shuffle_value(starts, 0);
    if (any_of(starts.entry + entries.total > queues.entry_capacity,
               starts.task + tasks.total > queues.task_capacity)) {
      simt::raise_flag(&queues.counters->overflowed);
      return;
    }
    if (length != 0) queues.ends[tile] = static_cast<u32>(starts.entry) + entries.first;
    for (u32 piece = 0; piece < pieces; ++piece) {
      queues.tasks[starts.task + tasks.first + piece] = {tile, piece};
    }
    // Several tasks add to a tile, so it has to start empty.
    for (u32 cut = warp.ballot(pieces > 1 && unwritten.bits.words != nullptr); cut != 0;) {
      unwritten.open_tile(warp, tile - warp.lane + take_highest_bit(cut));
    }
  }
};

struct FillLists {
  static constexpr u32 threads = simt::queue_shards * simt::warp_size;
  using Shared = simt::NoShared;
  Queues queues;
  BrickWriter unwritten;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const simt::Warp warp = block.warp();
    if (queues.counters->overflowed != 0) {
      // The frame will be made again. Until then, later passes must not size themselves by garbage.
      if (unwritten.bits.words != nullptr && unwritten.bits.pages == nullptr) {
        queues.clear_tiles(warp, unwritten.bits.words, true, block.warp_in_launch(), block.warps_in_launch());
      }
      return;
    }
    const u32 filled = queues.counters->records.shards[warp.index].count;
    const u32 shard_start = warp.index * (queues.record_queue.capacity / simt::queue_shards);
    // From the last block down, as the first blocks have the most parcels.
    for (u32 first = (block.count - 1 - block.index) * simt::warp_size; first < filled;
         first += block.count * simt::warp_size) {
      const u32 record = shard_start + first + warp.lane;
      const Reach reach = first + warp.lane < filled ? queues.reaches[record] : Reach{};
      reach.for_each_tile(warp, queues.tiling, [&](u32 tile, u32 peers, bool present) {
        const u32 rank = popcount(peers & warp.lanes_below());
        const u32 taken = all_of(present, rank == 0) ? simt::atomic_add(queues.ends + tile, popcount(peers)) : 0;
        const u32 start = warp.shuffle(taken, lowest_bit(peers));
        if (present) queues.entries[start + rank] = record;
      });
    }
    for_each_parcelled(block, queues,
                       [&](u32 tile, u32 record) { queues.entries[simt::atomic_add(queues.ends + tile, 1)] = record; });
  }
};

}  // namespace warpline::voxel
