// What passes between the voxelizer's stages. Setup makes records and parcels, binning makes each tile's list of
// records and the tasks, and the fine stage takes a task in each block.
#pragma once

#include "kernels/simt/queue.h"
#include "kernels/voxel/rows.h"
#include "kernels/voxel/writer.h"

namespace warpline::voxel {

// The tiles of a box that overlaps few of them. Such a triangle is listed in them all.
struct alignas(8) Reach {
  static constexpr i32 most_tiles = 12;
  u32 first_tile;
  u32 sides;  // a byte for each axis; 0 for a triangle that has parcels instead

  static WL_DEVICE Reach of(const Tiling& tiling, const Box& tiles) {
    const ivec3 size = tiles.size();
    if (size.x * size.y * size.z > most_tiles) return {};
    return {tiling.index_of(tiles.low), static_cast<u32>(size.x | size.y << 8 | size.z << 16)};
  }

  // Without tiles, a small triangle is one that a warp draws among 31 others.
  static WL_DEVICE Reach direct(const Box& voxels) { return {0, largest_of(voxels.size()) <= 8 ? 1U : 0U}; }

  // Calls  visit(tile, peers, present)  on all lanes together. `peers` are the lanes that are at the same tile.
  template <class Visit>
  WL_DEVICE void for_each_tile(const simt::Warp& warp, const Tiling& tiling, Visit visit) const {
    const ivec3 size(byte_of(sides, 0), byte_of(sides, 1), byte_of(sides, 2));
    for (ivec3 at(0); warp.any(at.x < size.x);) {
      const bool present = at.x < size.x;
      const u32 tile = present ? first_tile + tiling.index_of(at) : ~0U;
      visit(tile, warp.peers(tile), present);
      if (++at.z == size.z) at = {at.x, at.y + 1, 0};
      if (at.y == size.y) at = {at.x + 1, 0, 0};
    }
  }
};

struct alignas(8) Record {
  Triangle triangle;
  u32 id;
};

// Columns of the tiles under a large triangle: 32 to be binned, or one to be drawn directly.
struct alignas(8) Parcel {
  u32 record, first_column;
};

// A long list is shared among several tasks.
struct alignas(8) Task {
  static constexpr u32 most_pieces = 4096;
  u32 tile, piece;
};

// Entries, and the number of tasks that share their tile.
struct List {
  u32 first, end, pieces;
};

struct Counters {
  simt::QueueCounters records, parcels;
  u64 entries;
  u32 tasks;
  u32 overflowed;  // some queue did, so the lists are not whole
  u32 crowded;     // a word of a solid has too many crossings for the quick rule
};

struct Queues {
  Tiling tiling;
  bool projects_along_z;  // the triangles are drawn as crossings
  Counters* counters;
  simt::Queue record_queue, parcel_queue;
  Record* records;
  Reach* reaches;  // beside the records
  Parcel* parcels;
  u32* lengths;  // of each tile's list
  u32* ends;
  u32* entries;
  Task* tasks;  // null if the fine stage walks the tiles itself
  u32 entry_capacity, task_capacity;
  u32 task_entries;  // a longer list is cut into pieces

  WL_DEVICE u32 pieces_of(u32 length) const { return least(length / task_entries + 1, Task::most_pieces); }

  // Clears one warp's share of the tiles of a dense grid: those with triangles, or those without.
  WL_DEVICE void clear_tiles(const simt::Warp& warp, u32* words, bool listed, u32 share, u32 shares) const {
    for (u32 first = share; first < tiling.count(); first += shares * simt::warp_size) {
      const u32 own = first + warp.lane * shares;
      for (u32 chosen = warp.ballot(own < tiling.count() && (lengths[own] != 0) == listed); chosen != 0;) {
        clear_tile(warp, words, first + take_highest_bit(chosen) * shares);
      }
    }
  }

  WL_DEVICE bool has_task(u32 index) const { return all_of(index < counters->tasks, counters->overflowed == 0); }

  WL_DEVICE List list_of(u32 tile) const { return {ends[tile] - lengths[tile], ends[tile], 1}; }

  WL_DEVICE List list_of(Task task) const {
    const List whole = list_of(task.tile);
    const u32 length = whole.end - whole.first, pieces = pieces_of(length);
    if (pieces == 1) return whole;
    const u32 share = divide_up(length, pieces), first = whole.first + task.piece * share;
    return {first, least(first + share, whole.end), pieces};
  }

  template <class Crew, class Coverage, class Sink>
  WL_DEVICE void draw_list(const simt::Block& block, Crew& crew, const List& list, const Box& box,
                           const Coverage& coverage, const Sink& sink) const {
    for (u32 first = list.first; first < list.end; first += Crew::slots) {
      const auto fetch = [&] {
        if (block.thread >= least(Crew::slots, list.end - first)) return Brought{};
        const Record record = records[entries[first + block.thread]];
        return Brought{record.triangle, record.id, coverage.box_of(record.triangle).clipped_to(box)};
      };
      crew.draw(block, coverage, fetch(), fetch, sink);
    }
  }
};

}  // namespace warpline::voxel
