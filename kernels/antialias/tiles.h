// What the filters share: a block copies its tile of the image, finds the pixels on edges, and then rewrites those.
#pragma once

#include "kernels/image/pixels.h"
#include "kernels/simt/marked.h"
#include "kernels/simt/streaming.h"

namespace warpline::antialias {

using image::Pixels;

// Roughly as the eye sees it, which is what the methods' thresholds are meant for. It is finite for any colour.
WL_DEVICE float luma_of(vec4 color) { return sqrtf(fminf(fmaxf(image::luminance_of(color), 0), 1e12F)); }

WL_DEVICE vec4 mixed(vec4 from, vec4 to, float share) { return share > 0 ? from + (to - from) * share : from; }

// Left, right, up and down, so `side ^ 1` is the opposite one.
WL_DEVICE ivec2 step_to(u32 side) {
  const i32 sign = side % 2 == 0 ? -1 : 1;
  return side < 2 ? ivec2(sign, 0) : ivec2(0, sign);
}

template <i32 Side>
struct SquareTile {
  static constexpr i32 side = Side;
  static constexpr u32 threads = 256, pixels = side * side;
  using Marked = simt::Marked<threads, pixels>;
  ivec2 corner, image_size;

  WL_DEVICE SquareTile(const simt::Block& block, ivec2 size) : image_size(size) { corner = corner_of(block, 0); }

  // From the bottom up, as what the previous launch wrote last is still in the cache.
  WL_DEVICE ivec2 corner_of(const simt::Block& block, u32 later) const {
    const u32 columns = grid(image_size).x, index = block.count - 1 - block.index - later;
    return ivec2(index % columns, index / columns) * side;
  }

  // Keeps memory busy while this block computes: it fetches the tile of one that will start about when this one ends.
  WL_DEVICE void prefetch_later_tile(const simt::Block& block, Pixels<const Aligned4> image) const {
    constexpr u32 later = 512;
    if (block.index + later >= block.count) return;
    const ivec2 pixel = corner_of(block, later) + offset_of(block.thread * Marked::rounds);
    if (image.holds(pixel)) simt::prefetch(&image[pixel]);
  }

  static WL_DEVICE ivec2 grid(ivec2 size) { return (size + side - 1) / side; }
  static WL_DEVICE u32 count(ivec2 size) { return grid(size).x * grid(size).y; }
  static WL_DEVICE ivec2 offset_of(u32 item) { return {item % side, item / side}; }

  // Both are given offsets from the corner; `work` only those of pixels inside the image.
  template <class IsMarked, class Work>
  WL_DEVICE void for_each_marked(const simt::Block& block, Marked& marked, const IsMarked& is_marked,
                                 const Work& work) const {
    marked.for_each(
        block,
        [&](u32 item) {
          return all_of(image::is_inside(corner + offset_of(item), image_size), is_marked(offset_of(item)));
        },
        [&](u32 item) { work(offset_of(item)); });
  }
};

using Tile = SquareTile<32>;
using SmallTile = SquareTile<16>;  // a thread for each pixel

// A value for each pixel of a tile and of a margin around it, in shared memory.
template <i32 Margin>
struct Plane {
  static constexpr i32 side = Tile::side + 2 * Margin;
  float values[side][side + 1];

  WL_DEVICE float& operator[](ivec2 offset) { return values[offset.y + Margin][offset.x + Margin]; }
  WL_DEVICE float operator[](ivec2 offset) const { return values[offset.y + Margin][offset.x + Margin]; }
};

// Fills `luma` and copies the tile. A barrier must follow.
template <i32 Margin>
WL_DEVICE void copy_and_find_luma(const simt::Block& block, const Tile& tile, Pixels<const Aligned4> in,
                                  Pixels<Aligned4> out, Plane<Margin>& luma) {
  constexpr u32 rounds = Tile::Marked::rounds, width = Plane<Margin>::side;
  constexpr u32 in_bands = 2 * Margin * width, in_margin = width * width - Tile::pixels;
  // All loads start before the first store.
  vec4 colors[rounds];
  WL_UNROLL
  for (u32 i = 0; i < rounds; ++i) {
    colors[i] = in.clamped(tile.corner + Tile::offset_of(i * Tile::threads + block.thread));
  }
  WL_UNROLL
  for (u32 first = 0; first < in_margin; first += Tile::threads) {
    const u32 i = first + block.thread, beside = i - in_bands;
    if (i >= in_margin) break;
    const auto outside = [](i32 across) { return across < Margin ? across - Margin : across - Margin + Tile::side; };
    const ivec2 offset = i < in_bands ? ivec2(static_cast<i32>(i % width) - Margin, outside(i / width))
                                      : ivec2(outside(beside % (2 * Margin)), beside / (2 * Margin));
    luma[offset] = luma_of(in.clamped(tile.corner + offset));
  }
  WL_UNROLL
  for (u32 i = 0; i < rounds; ++i) {
    const ivec2 offset = Tile::offset_of(i * Tile::threads + block.thread);
    luma[offset] = luma_of(colors[i]);
    if (out.holds(tile.corner + offset)) out[tile.corner + offset] = {colors[i]};
  }
  tile.prefetch_later_tile(block, in);
}

}  // namespace warpline::antialias
