// The fine stage of the filling modes. A block climbs a column of tiles, and each thread carries the state of one line
// of centres from tile to tile, so the grid is written once and never read.
//
// A rule has `depth_bits` and `Shared`, and:
//   clear(shared, line)                         once; `resolve` leaves the line clear again
//   cross(shared, line, z, entering)            z is counted in the tile
//   resolve(block, shared, corner, state, crossed, words)   gives words[z / 32][line]
#pragma once

#include "kernels/voxel/crossings.h"
#include "kernels/voxel/queues.h"
#include "kernels/voxel/turns.h"
#include "kernels/voxel/writer.h"

namespace warpline::voxel {

// A tile is 32 by 8 of them: a row of bricks.
inline constexpr u32 column_lines = 256;

template <class Rule, bool Huge = false>
struct FillColumns {
  static constexpr u32 threads = column_lines, warps = threads / simt::warp_size;
  static constexpr u32 blocks_per_processor = Rule::blocks_per_processor;
  static constexpr u32 layers = 1 << (Rule::depth_bits - tile_bits);
  struct Shared {
    typename Rule::Shared rule;
    union {
      Words rows[layers][column_lines / 4];
      Crew<Crossings, warps, 128, Huge> crew;
    };
  };

  Queues queues;
  BrickWriter writer;
  Rule rule;

  static WL_DEVICE Tiling tiling_of(ivec3 size) { return Tiling::of(size, {tile_bits, 3, Rule::depth_bits}); }
  // The rows of bricks past the grid's side have no tiles, but they must be written too.
  static WL_DEVICE u32 blocks_for(const Bits& bits) { return bits.tiling.tiles.x * bits.tiling.tiles.y * 4; }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const simt::Warp warp = block.warp();
    const Bits& bits = writer.bits;
    const u32 brick_rows = bits.tiling.tiles.y * 4;
    ivec3 tile(block.index / brick_rows, block.index % brick_rows, 0);
    const bool has_lists = tile.y < queues.tiling.tiles.y && queues.counters->overflowed == 0;
    u32* const words = reinterpret_cast<u32*>(shared.rows);
    i32 state = 0;
    bool cleared = false;
    for (; tile.z < queues.tiling.tiles.z; ++tile.z) {
      const Box box = queues.tiling.box_of(tile);
      const u32 index = queues.tiling.index_of(tile);
      const bool crossed = has_lists && queues.lengths[index] != 0;
      if (crossed) {
        if (!cleared) rule.clear(shared.rule, block.thread);
        cleared = true;
        // The crew takes the place of the rows, which the last tile's stores may still be reading.
        block.sync();
        queues.draw_list(block, shared.crew, queues.list_of(index), box, Crossings{bits.size()},
                         [own = rule, marks = &shared.rule, box](ivec3 voxel, bool entering) {
                           if (voxel.z < box.high.z) {
                             own.cross(*marks, (voxel.y & 7) * tile_side + (voxel.x & 31), voxel.z - box.low.z,
                                       entering);
                           }
                         });
      }
      block.sync();
      rule.resolve(block, shared.rule, box.low, state, crossed, words);
      if (box.size() != ivec3(1) << queues.tiling.bits) {
        for (u32 layer = 0; layer < layers; ++layer) {
          words[layer * column_lines + block.thread] &=
              bits.inner_bits(box.low + ivec3(warp.lane, warp.index, layer * tile_side));
        }
      }
      block.sync();
      store(warp, shared, box.low);
    }
  }

  WL_DEVICE void store(const simt::Warp& warp, const Shared& shared, ivec3 corner) const {
    const Bits& bits = writer.bits;
    const u32 first_brick = bits.brick_of(corner);
    WL_UNROLL
    for (u32 first = 0; first < 2 * layers; first += warps) {
      const u32 layer = (first + warp.index) / 2, half = warp.index % 2;
      if (layer >= layers || corner.z + static_cast<i32>(layer) * tile_side >= bits.size().z) return;
      const u32 brick = first_brick + layer * tile_bricks + half * BrickWriter::warp_bricks;
      const ivec3 offset = Bits::offset_of(half * BrickWriter::warp_words + 4 * warp.lane);
      writer.store(warp, brick, shared.rows[layer][(offset.y * tile_side + offset.x) / 4]);
    }
  }
};

// Centres with an odd number of crossings below them.
struct ParityRule {
  static constexpr i32 depth_bits = 8;
  static constexpr u32 layers = 8, blocks_per_processor = 5;
  struct Shared {
    u32 toggles[layers][column_lines];
  };

  static WL_DEVICE void clear(Shared& shared, u32 line) {
    for (auto& layer : shared.toggles) layer[line] = 0;
  }

  static WL_DEVICE void cross(Shared& shared, u32 line, u32 z, bool /*entering*/) {
    simt::atomic_xor(&shared.toggles[z / 32][line], bits_from(z % 32));
  }

  static WL_DEVICE void resolve(const simt::Block& block, Shared& shared, ivec3 /*corner*/, i32& inside, bool crossed,
                                u32* words) {
    WL_UNROLL
    for (u32 layer = 0; layer < layers; ++layer) {
      const u32 word = inside ^ (crossed ? shared.toggles[layer][block.thread] : 0);
      words[layer * column_lines + block.thread] = word;
      inside = static_cast<i32>(word) >> 31;
    }
    if (crossed) clear(shared, block.thread);
  }
};

// Centres whose crossings below do not cancel: the winding number of a closed surface.
struct NonzeroRule {
  static constexpr i32 depth_bits = 8;
  static constexpr u32 layers = 8, blocks_per_processor = 4;
  static constexpr u32 word_crossings = 12;
  struct Shared {
    u32 counts[layers][column_lines];
    u8 crossings[layers][column_lines][word_crossings];
  };
  u32* crowded;  // raised if a word has more crossings than that

  static WL_DEVICE void clear(Shared& shared, u32 line) {
    for (auto& layer : shared.counts) layer[line] = 0;
  }

  WL_DEVICE void cross(Shared& shared, u32 line, u32 z, bool entering) const {
    const u32 place = simt::atomic_add(&shared.counts[z / 32][line], 1);
    if (place < word_crossings) {
      shared.crossings[z / 32][line][place] = static_cast<u8>(packed_crossing(z % 32, entering));
    } else {
      simt::raise_flag(crowded);
    }
  }

  static WL_DEVICE void resolve(const simt::Block& block, Shared& shared, ivec3 /*corner*/, i32& winding, bool crossed,
                                u32* words) {
    WL_UNROLL
    for (u32 layer = 0; layer < layers; ++layer) {
      const u32 count = crossed ? least(shared.counts[layer][block.thread], word_crossings) : 0;
      words[layer * column_lines + block.thread] =
          nonzero_word(shared.crossings[layer][block.thread], count, 0, winding);
    }
    if (crossed) clear(shared, block.thread);
  }
};

// The same with the turns of an open surface.
struct TurnsRule : NonzeroRule {
  Turns turns;

  WL_DEVICE void resolve(const simt::Block& block, Shared& shared, ivec3 corner, i32& winding, bool crossed,
                         u32* words) const {
    ivec3 voxel = corner + ivec3(block.warp().lane, block.warp_index, 0);
    WL_NO_UNROLL
    for (u32 layer = 0; layer < layers && voxel.z < turns.tiling.size.z; ++layer, voxel.z += tile_side) {
      const u32 count = crossed ? least(shared.counts[layer][block.thread], word_crossings) : 0;
      words[layer * column_lines + block.thread] =
          turns.inside_word(voxel, shared.crossings[layer][block.thread], count, 0, winding);
    }
    if (crossed) clear(shared, block.thread);
  }
};

// Any number of crossings, and the turns of an open surface.
struct WindingRule {
  static constexpr i32 depth_bits = tile_bits;
  static constexpr u32 blocks_per_processor = 4;
  struct Shared {
    u32 changes[tile_side][column_lines];
  };
  Turns turns;

  static WL_DEVICE void clear(Shared& shared, u32 line) {
    for (auto& layer : shared.changes) layer[line] = 0;
  }

  static WL_DEVICE void cross(Shared& shared, u32 line, u32 z, bool entering) {
    simt::atomic_add(&shared.changes[z][line], entering ? 1 : ~0U);
  }

  WL_DEVICE void resolve(const simt::Block& block, Shared& shared, ivec3 corner, i32& count, bool crossed,
                         u32* words) const {
    const Turns::OfTile tile = turns.around(corner);
    if (!crossed && tile.leaves == nullptr) {
      words[block.thread] = is_inside(count, tile.halves) ? ~0U : 0;
      return;
    }
    u32 word = 0;
    WL_UNROLL
    for (i32 first = 0; first < tile_side; first += TurnLeaf::side) {
      i32 halves[TurnLeaf::side];
      turns.read_line(tile, corner + ivec3(block.warp().lane, block.warp_index, first), halves);
      WL_UNROLL
      for (i32 z = 0; z < TurnLeaf::side; ++z) {
        if (crossed) count += static_cast<i32>(shared.changes[first + z][block.thread]);
        word |= is_inside(count, halves[z]) ? 1U << (first + z) : 0;
      }
    }
    words[block.thread] = word;
    if (crossed) clear(shared, block.thread);
  }
};

}  // namespace warpline::voxel
