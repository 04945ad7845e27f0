// Lists the triangles that touch each voxel. The set voxels of a tile have consecutive ranks, so a block counts and
// places their triangles in shared memory.
#pragma once

#include "kernels/simt/search.h"
#include "kernels/voxel/conservative.h"
#include "kernels/voxel/fine.h"

namespace warpline::voxel {

struct Lists {
  // Work on the pairs of a voxel and a triangle is cut into chunks of whole voxels, with about this many pairs.
  static constexpr u32 chunk_pairs = 240;
  ivec3* voxels;
  u32* offsets;  // one more than there are voxels
  u32* ids;
  u32 voxel_capacity, id_capacity;
  u32* chunks;  // the first rank of each, and the end

  WL_DEVICE u32 first_pair(u32 rank) const { return least(offsets[rank], id_capacity); }
  WL_DEVICE u32 chunk_count() const {
    return voxel_capacity != 0 ? greatest(voxel_capacity, id_capacity) / chunk_pairs + 1 : 0;
  }

  // It is among the `count` ranks from `first` on.
  WL_DEVICE u32 rank_of(u32 pair, u32 first, u32 count) const {
    return first + simt::count_below(count - 1, pair + 1, [&](u32 i) { return offsets[first + 1 + i]; });
  }
};

// In a frame that is to be replayed, voxels may have no triangles. They still count as one each.
struct FindChunks {
  Lists lists;

  WL_DEVICE void operator()(size_t chunk) const {
    lists.chunks[chunk] = simt::count_below(lists.voxel_capacity, static_cast<u32>(chunk) * Lists::chunk_pairs,
                                            [&](u32 rank) { return greatest(lists.first_pair(rank), rank); });
  }
};

// A block takes a task. It runs twice: to give the voxels and their counts, and with those summed into offsets, to
// fill.
template <bool Huge>
struct ListTriangles {
  static constexpr u32 threads = fine_warps * simt::warp_size;
  static constexpr u32 blocks_per_processor = 6;
  static constexpr u32 window = 3072;  // a tile with more voxels is drawn once for each such part of them
  struct Shared {
    u32 words[tile_words];   // 32 along x for each y
    u16 firsts[tile_words];  // their ranks in the tile
    u32 cursors[window];
    u32 voxel_count;
    FineCrew<Conservative, Huge> crew;

    // The lanes that draw a floor are 32 ranks apart, and would all use one bank.
    WL_DEVICE u32& cursor(u32 rank) { return cursors[rank ^ rank / 32 % 32]; }
  };
  struct Sink {
    Shared* shared;
    i32 start;  // of the window
    u32* ids;
    u32 id_capacity;  // 0 to count

    // The bits are one run, so their voxels' ranks are too.
    WL_DEVICE void operator()(ivec3 voxel, u32 bits, u32 id) const {
      const u32 row = (voxel.y & 31) * tile_side + (voxel.x & 31), word = shared->words[row];
      const u32 run = bits << (voxel.z & 31);
      const i32 first = shared->firsts[row] - start + static_cast<i32>(popcount(word & ~run & (run - 1)));
      const i32 end = least(first + static_cast<i32>(popcount(word & run)), i32{window});
      add<1>(add<8>(greatest(first, 0), end, id), end, id);
    }

    // One lane may have a whole wall, so it asks for several places before it uses the first.
    template <i32 Together>
    WL_DEVICE i32 add(i32 rank, i32 end, u32 id) const {
      WL_NO_UNROLL
      while (rank + Together <= end) {
        u32 places[Together];
        WL_UNROLL
        for (u32& place : places) place = simt::atomic_add(&shared->cursor(rank++), 1);
        WL_UNROLL
        for (const u32 place : places) {
          if (place < id_capacity) ids[place] = id;
        }
      }
      return rank;
    }
  };

  Queues queues;
  Ranks ranks;
  Lists lists;
  u32* counts;  // they start at 0, and filling takes some down again
  u64* total;   // null to fill

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (!queues.has_task(block.index)) return;
    const Task task = queues.tasks[block.index];
    const List list = queues.list_of(task);
    const Box box = queues.tiling.box_of(queues.tiling.tile_at(task.tile));
    const u32 base = ranks.before_brick[size_t{task.tile} * tile_bricks];
    load(block, shared, task.tile, base);
    const u32 end = least(base + shared.voxel_count, lists.voxel_capacity);
    for (u32 first = base; first < end; first += window) {
      const auto for_each_voxel = [&](auto visit) {
        for (u32 i = block.thread; i < least(window, end - first); i += threads) visit(first + i, shared.cursor(i));
      };
      if (total != nullptr && task.piece == 0) {
        name_voxels(block, shared, first - base);
        for_each_voxel(
            [&](u32 rank, u32 at) { lists.voxels[rank] = box.low + ivec3(at / 32 % 32, at / 1024, at % 32); });
      }
      const Box part = rows_holding(box, task.tile, first);
      // Tasks that share a tile count first, to reserve their parts of its lists.
      bool counting = total != nullptr || list.pieces > 1;
      for_each_voxel([&](u32 rank, u32& cursor) { cursor = counting ? 0 : lists.offsets[rank]; });
      for (;; counting = false) {
        block.sync();
        queues.draw_list(block, shared.crew, list, part, Conservative{queues.tiling.size},
                         Sink{&shared, static_cast<i32>(first - base), lists.ids, counting ? 0 : lists.id_capacity});
        block.sync();
        if (!counting || total != nullptr) break;
        for_each_voxel([&](u32 rank, u32& cursor) {
          if (cursor != 0) cursor = lists.offsets[rank] + simt::atomic_add(counts + rank, 0 - cursor) - cursor;
        });
      }
      if (total == nullptr) continue;
      u32 sum = 0;
      for_each_voxel([&](u32 rank, u32 count) {
        if (count != 0) simt::accumulate(counts + rank, count);
        sum += count;
      });
      if (sum = block.warp().sum(sum); block.warp().lane == 0) simt::atomic_add(total, sum);
      block.sync();
    }
  }

  // The rows of bricks, along y, that have voxels of the window from `first` on.
  WL_DEVICE Box rows_holding(Box box, u32 tile, u32 first) const {
    ivec2 rows(0, 1);
    WL_UNROLL
    for (u32 row = 1; row < 4; ++row) {
      const u32 start = ranks.before_brick[tile * tile_bricks + 4 * row];
      rows += ivec2(start <= first, start < first + window);
    }
    box.high.y = least(box.high.y, box.low.y + 8 * rows.y);
    box.low.y += 8 * rows.x;
    return box;
  }

  WL_DEVICE void load(const simt::Block& block, Shared& shared, u32 tile, u32 base) const {
    if (block.thread == 0) shared.voxel_count = 0;
    block.sync();
    u32 end = 0;
    WL_UNROLL
    for (u32 round = 0; round < tile_words / threads; ++round) {
      const u32 place = round * threads + block.thread, brick = tile * tile_bricks + place / brick_words;
      const size_t slot = ranks.bits.first_slot(brick) + place % brick_words;
      const ivec3 offset = Bits::offset_of(place);
      const u32 word = ranks.bits.words[slot];
      const u32 first = word != 0 ? ranks.before_brick[brick] - base + ranks.before_word[slot] : 0;
      shared.words[offset.y * tile_side + offset.x] = word;
      shared.firsts[offset.y * tile_side + offset.x] = static_cast<u16>(first);
      end = greatest(end, first + popcount(word));
    }
    if (end = block.warp().max(end); block.warp().lane == 0) simt::atomic_max(&shared.voxel_count, end);
    block.sync();
  }

  // Puts the window's places in the tile in `cursors`.
  static WL_DEVICE void name_voxels(const simt::Block& block, Shared& shared, u32 start) {
    for (u32 row = block.thread; row < tile_words; row += threads) {
      u32 rank = shared.firsts[row] - start;
      for (u32 left = shared.words[row]; left != 0; left &= left - 1, ++rank) {
        if (rank < window) shared.cursor(rank) = row * 32 + lowest_bit(left);
      }
    }
    block.sync();
  }
};

}  // namespace warpline::voxel
