// Writes whole bricks to a dense or a sparse grid.
#pragma once

#include "kernels/simt/queue.h"
#include "kernels/simt/streaming.h"
#include "kernels/voxel/grid.h"

namespace warpline::voxel {

WL_DEVICE void clear_tile(const simt::Warp& warp, u32* words, u32 tile) {
  Words* own = reinterpret_cast<Words*>(words + size_t{tile} * tile_words) + warp.lane;
  WL_UNROLL
  for (u32 i = 0; i < tile_words / 4; i += simt::warp_size) simt::store_streaming(own + i, Words{});
}

struct BrickWriter {
  static constexpr u32 warp_words = simt::warp_size * 4, warp_bricks = warp_words / brick_words;
  Bits bits;
  simt::Queue pool;  // of a sparse grid's pages; a brick for which there is no room stays empty

  // A warp writes two bricks.
  WL_DEVICE void store(const simt::Warp& warp, u32 first_brick, const Words& words) const {
    if (bits.pages == nullptr) {
      simt::store_streaming(reinterpret_cast<Words*>(bits.words + size_t{first_brick} * brick_words) + warp.lane,
                            words);
      return;
    }
    const u32 ones = warp.ballot((words.at[0] | words.at[1] | words.at[2] | words.at[3]) != 0);
    if (ones == 0) return;
    const u32 zeros = warp.ballot((words.at[0] & words.at[1] & words.at[2] & words.at[3]) != ~0U);
    const auto any_in = [](u32 lanes, u32 half) { return (lanes >> (16 * half) & 0xFFFF) != 0; };
    const auto is_mixed = [&](u32 half) { return static_cast<u32>(any_in(ones, half) && any_in(zeros, half)); };
    const u32 half = warp.lane / 16, needed = is_mixed(0) + is_mixed(1), slot = half * is_mixed(0);
    const auto slots = needed == 0 ? simt::Queue::Slots{} : pool.reserve(warp, first_brick * 0x9E3779B1U >> 29, needed);
    u32 page = any_in(zeros, half) ? Bits::empty_page : Bits::full_page;
    if (is_mixed(half) != 0 && slot < slots.room) {
      page = Bits::shared_pages + slots.first + slot;
      reinterpret_cast<Words*>(bits.words + size_t{page} * brick_words)[warp.lane % 16] = words;
    }
    if (warp.lane % 16 == 0) bits.pages[first_brick + half] = page;
  }

  // The same from shared memory, where `rows` has 32 words along x for each y. `first_word` is counted in the tile.
  WL_DEVICE void store_rows(const simt::Warp& warp, u32 tile, u32 first_word, const Words* rows) const {
    const ivec3 offset = Bits::offset_of(first_word + 4 * warp.lane);
    store(warp, tile * tile_bricks + first_word / brick_words, rows[(offset.y * tile_side + offset.x) / 4]);
  }

  // A warp gives a tile words of its own, all 0, so that several blocks can add to them.
  WL_DEVICE void open_tile(const simt::Warp& warp, u32 tile) const {
    if (bits.pages == nullptr) return clear_tile(warp, bits.words, tile);
    const auto slots = pool.reserve(warp, tile * 0x9E3779B1U >> 29, tile_bricks);
    if (slots.room < tile_bricks) return;
    const u32 page = Bits::shared_pages + slots.first;
    clear_tile(warp, bits.words + size_t{page} * brick_words, 0);
    if (warp.lane < tile_bricks) bits.pages[tile * tile_bricks + warp.lane] = page + warp.lane;
  }
};

// Makes a grid from a function that gives the word which starts at a voxel. A block makes a tile.
template <class Function>
struct MapWords {
  static constexpr u32 threads = tile_words / 4;
  using Shared = simt::NoShared;
  BrickWriter writer;
  Function function;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const ivec3 first = (writer.bits.tiling.tile_at(block.index) << tile_bits) + Bits::offset_of(4 * block.thread);
    Words words;
    WL_UNROLL
    for (i32 i = 0; i < 4; ++i) {
      const u32 inner = writer.bits.inner_bits(first + ivec3(i, 0, 0));
      words.at[i] = inner != 0 ? inner & function(first + ivec3(i, 0, 0)) : 0;
    }
    writer.store(block.warp(), block.index * tile_bricks + block.warp_index * BrickWriter::warp_bricks, words);
  }
};

}  // namespace warpline::voxel
