// Drawing straight into a dense grid of fewer than 2^32 words.
#pragma once

#include "kernels/voxel/footprint.h"
#include "kernels/voxel/turns.h"

namespace warpline::voxel {

struct GridWords {
  u32* words;
  u32 per_tile_x, per_tile_y;  // beyond what the steps within a tile add up to
  i32 depth;

  static WL_DEVICE GridWords of(const Bits& bits) {
    const ivec3 tiles = bits.tiling.tiles;
    return {bits.words, tiles.y * tiles.z * tile_words - 4 * brick_words, (tiles.z - 1) * tile_words, bits.size().z};
  }

  // A sum of one term for each axis, so that a loop along one keeps the others.
  WL_DEVICE u32* word(ivec3 voxel) const {
    const u32 x = (voxel.x >> tile_bits) * per_tile_x + (voxel.x >> 3) * (brick_words - 8) + voxel.x;
    const u32 y = (voxel.y >> tile_bits) * per_tile_y + (voxel.y >> 3) * (3 * brick_words) + voxel.y * 8;
    return in_device_memory(words) + (x + (voxel.z >> tile_bits) * tile_words + y);
  }
};

struct SetInGrid : GridWords {
  WL_DEVICE void set(ivec3 voxel) const { simt::atomic_or(word(voxel), 1U << (voxel.z & 31)); }

  WL_DEVICE void operator()(ivec3 voxel, u32 bits, u32 /*id*/) const {
    const u64 placed = u64{bits} << (voxel.z & 31);
    u32* target = word(voxel);
    simt::atomic_or(target, static_cast<u32>(placed));
    if (placed >> 32 != 0) simt::atomic_or(target + tile_words, static_cast<u32>(placed >> 32));
  }
};

struct ToggleInGrid : GridWords {
  WL_DEVICE void operator()(ivec3 voxel, bool /*entering*/) const {
    u32* target = word(voxel);
    u32 bits = bits_from(voxel.z & 31);
    for (i32 z = voxel.z & ~31; z < depth; z += 32, target += tile_words, bits = ~0U) {
      simt::atomic_xor(target, bits & ~bits_from(depth - z));
    }
  }
};

// The crossings of each line of a small solid: a count, and then as many as there is room for.
struct LineCrossings {
  u32* lines;
  u32 line_words, lines_per_y;
  u32* crowded;  // raised if one had no room

  WL_DEVICE u32* line_of(ivec3 voxel) const {
    return in_device_memory(lines) + (voxel.y * lines_per_y + voxel.x) * line_words;
  }
  WL_DEVICE u32 room() const { return 2 * (line_words - 1); }

  WL_DEVICE void operator()(ivec3 voxel, bool entering) const {
    u32* line = line_of(voxel);
    if (const u32 place = simt::atomic_add(line, 1); place < room()) {
      reinterpret_cast<u16*>(line + 1)[place] = static_cast<u16>(packed_crossing(voxel.z, entering));
    } else {
      simt::raise_flag(crowded);
    }
  }
};

// A thread fills one word.
struct FillLines {
  static constexpr u32 threads = 256;
  using Shared = simt::NoShared;
  LineCrossings crossings;
  Turns turns;
  Bits bits;

  WL_DEVICE u32 blocks() const { return bits.tiling.count() * (tile_words / threads); }

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const u32 index = block.index * threads + block.thread;
    const ivec3 at =
        (bits.tiling.tile_at(block.index / (tile_words / threads)) << tile_bits) + Bits::offset_of(index % tile_words);
    u32 word = bits.inner_bits(at);
    if (word != 0) {
      const u32* line = crossings.line_of(at);
      i32 winding = 0;
      word &=
          turns.inside_word(at, reinterpret_cast<const u16*>(line + 1), least(*line, crossings.room()), at.z, winding);
    }
    bits.words[index] = word;
  }
};

// Draws what setup has queued, with no binning. The first blocks take parcels, which are one column of tiles each and
// have four lanes. In the others, each warp takes small triangles.
template <class Coverage, class Sink>
struct DrawQueued {
  static constexpr u32 warps = 4, threads = warps * simt::warp_size;
  static constexpr u32 blocks_per_processor = 6;
  static constexpr u32 parcel_lanes = 4, block_parcels = simt::warp_size / parcel_lanes;
  union Shared {
    Crew<Coverage, warps, simt::warp_size> of_block;
    Crew<Coverage, 1, simt::warp_size> of_warp[warps];
  };
  Queues queues;
  Sink sink;

  static WL_DEVICE u32 blocks_for(const simt::Queue& queue, u32 each) {
    return divide_up(queue.capacity / simt::queue_shards, each) * simt::queue_shards;
  }
  WL_DEVICE u32 blocks() const {
    return blocks_for(queues.parcel_queue, block_parcels) + blocks_for(queues.record_queue, threads);
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const u32 parcel_blocks = blocks_for(queues.parcel_queue, block_parcels), shard = block.index % simt::queue_shards;
    if (block.index < parcel_blocks) return draw_parcels(block, shared, shard, block.index / simt::queue_shards);
    const u32 place = (block.index - parcel_blocks) / simt::queue_shards * threads + block.thread;
    const u32 record = shard * (queues.record_queue.capacity / simt::queue_shards) + place;
    const bool present = all_of(place < queues.counters->records.shards[shard].count, queues.counters->overflowed == 0);
    const Coverage coverage{queues.tiling.size};
    const auto fetch = [&] {
      if (!present) return Brought{};
      const auto [triangle, id] = queues.records[record];
      const Box box = coverage.box_of(triangle);
      return Brought{triangle, id, Reach::direct(box).sides != 0 ? box : Box{}};
    };
    shared.of_warp[block.warp_index].draw(block, coverage, fetch(), fetch, sink);
  }

  WL_DEVICE void draw_parcels(const simt::Block& block, Shared& shared, u32 shard, u32 index) const {
    const simt::Warp warp = block.warp();
    const u32 filled = queues.counters->parcels.shards[shard].count,
              place = index * block_parcels + warp.lane / parcel_lanes;
    if (any_of(index * block_parcels >= filled, queues.counters->overflowed != 0)) return;

    const Coverage coverage{queues.tiling.size};
    for (auto i = static_cast<i32>(warp.lane % parcel_lanes);; i += parcel_lanes) {
      bool has_more = false;
      const auto fetch = [&] {
        if (warp.index != 0 || place >= filled) return Brought{};
        const Parcel parcel = queues.parcels[shard * (queues.parcel_queue.capacity / simt::queue_shards) + place];
        const Record record = queues.records[parcel.record];
        const Box box = coverage.box_of(record.triangle);
        const TileRun run =
            Footprint::of(queues, record.triangle, queues.tiling.tiles_of(box), false).run_in(parcel.first_column);
        has_more = i + static_cast<i32>(parcel_lanes) < run.count;
        return Brought{record.triangle, record.id,
                       i < run.count ? box.clipped_to(queues.tiling.box_of(run[i])) : Box{}};
      };
      const Brought input = fetch();
      if (!shared.of_block.draw(block, coverage, input, fetch, sink, warp.any(has_more) && warp.lane == 0)) return;
    }
  }
};

}  // namespace warpline::voxel
