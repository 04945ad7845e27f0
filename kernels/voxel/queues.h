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

// A tile's list is shared among up to 32 tasks.
struct Task {
  static constexpr u32 most_pieces = 32;
  u32 bits;

  WL_DEVICE u32 tile() const { return bits / most_pieces; }
  WL_DEVICE u32 piece() const { return bits % most_pieces; }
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
    const List whole = list_of(task.tile());
    const u32 length = whole.end - whole.first, pieces = pieces_of(length);
    if (pieces == 1) return whole;
    const u32 share = divide_up(length, pieces), first = whole.first + task.piece() * share;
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

struct TileRun {
  ivec3 first, step;
  i32 count;

  WL_DEVICE ivec3 operator[](i32 i) const { return first + i * step; }
};

// A large triangle is binned by columns of tiles along the axis that it faces most, where it is thinnest.
struct Footprint {
  Triangle triangle;  // turned so that the axis is z, as are the two below
  Box tiles;
  ivec3 bits;
  u32 turns;

  static WL_DEVICE Footprint of(const Queues& queues, const Triangle& triangle, const Box& tiles) {
    Footprint made{triangle, tiles, queues.tiling.bits, 0};
    const Triple<i64> n = triangle.normal();
    const i64 x = magnitude(n.x), y = magnitude(n.y), z = magnitude(n.z);
    if (!queues.projects_along_z && greatest(x, y) > z) made.turns = x >= y ? 1 : 2;
    for (u32 turn = 0; turn < made.turns; ++turn) {
      made.triangle = made.triangle.turned();
      made.tiles = {Triangle::turned(made.tiles.low), Triangle::turned(made.tiles.high)};
      made.bits = Triangle::turned(made.bits);
    }
    return made;
  }

  WL_DEVICE u32 columns() const { return tiles.size().x * tiles.size().y; }

  // The column's tiles that the triangle may reach. The margin covers rounding, and the way up to a centre.
  WL_DEVICE TileRun run_in(u32 column) const {
    constexpr double margin = steps * 0.51;
    const ivec3 tile = tiles.low + ivec3(column / tiles.size().y, column % tiles.size().y, 0);
    const dvec3 side(ivec3(steps) << bits);
    const glm::dvec2 half = glm::dvec2(side) / 2.0, middle = glm::dvec2(tile) * glm::dvec2(side) + half;
    const Triple<i64> n = triangle.normal();
    const auto is_outside = [&](ivec2 from, ivec2 to) {
      const glm::dvec2 inward(ivec2(from.y - to.y, to.x - from.x) * (n.z < 0 ? -1 : 1));
      return glm::dot(inward, middle - glm::dvec2(from)) + glm::dot(glm::abs(inward), half + 1.0) < 0;
    };
    if (any_of(is_outside(triangle.a, triangle.b), is_outside(triangle.b, triangle.c),
               is_outside(triangle.c, triangle.a))) {
      return {};
    }
    i32 first = tiles.low.z, last = tiles.high.z - 1;
    if (n.z != 0) {
      const glm::dvec2 slope = glm::dvec2(n.x, n.y) * (-1 / static_cast<double>(n.z));
      const double height = triangle.a.z + glm::dot(slope, middle - glm::dvec2(triangle.a));
      const double spread = glm::dot(glm::abs(slope), half + 1.0) + margin;
      const auto tile_at = [&](double z) {
        return static_cast<i32>(clamped<double>(z, tiles.low.z * side.z, (tiles.high.z - 1) * side.z)) >>
               (bits.z + step_bits);
      };
      first = tile_at(height - spread);
      last = tile_at(height + spread);
    }
    TileRun run{{ivec2(tile), first}, {0, 0, 1}, last - first + 1};
    for (u32 turn = turns; turn % 3 != 0; ++turn) {
      run = {Triangle::turned(run.first), Triangle::turned(run.step), run.count};
    }
    return run;
  }
};

}  // namespace warpline::voxel
