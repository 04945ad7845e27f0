// Remakes the results that the transform could not vouch for, where little light reaches them. Most are black, which
// a bit for each value of the image proves without a single product.
#pragma once

#include "kernels/bokeh/direct.h"
#include "kernels/simt/atomic.h"

namespace warpline::bokeh {

// Such a result is left as a NaN, and its tile is flagged.
struct Doubts {
  DirectTiles tiles;
  u32* flags;  // of each tile, and then one for all

  WL_DEVICE u32* any() const { return flags + tiles.count; }
};

// Which values are not zero. A word is 32 rows of one column.
struct LitValues {
  static_assert(DirectTiles::rows == 32);
  u32* words;
  i32 top, bands;  // the image's row at the first bit, and the words in a column
};

struct MarkLit {
  static constexpr u32 threads = 256;
  using Shared = simt::NoShared;
  View in;
  LitValues lit;
  Doubts doubts;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const i32 count = *doubts.any() != 0 ? lit.bands * in.pitch() : 0;
    for (auto i = static_cast<i32>(block.index * threads + block.thread); i < count;
         i += static_cast<i32>(block.count * threads)) {
      const float* column = in.data + i % in.pitch();
      const i32 top = lit.top + i / in.pitch() * DirectTiles::rows;
      u32 bits = 0;
      WL_UNROLL
      for (i32 row = 0; row < DirectTiles::rows; ++row) {
        bits |= column[in.nearest_row_start(top + row)] != 0 ? 1U << row : 0;
      }
      lit.words[i] = bits;
    }
  }
};

// Rows of one column of a kernel, none of whose weights is zero in every channel.
struct alignas(16) TapRun {
  i32 x, top, end;
};

// A thread takes a column of a tile. If one runs out of products, the tile stays flagged, for direct convolution.
struct MendDoubts {
  static constexpr u32 threads = DirectTiles::columns;
  static constexpr u32 blocks_per_processor = 12;
  static constexpr i32 rows = DirectTiles::rows;
  using Shared = simt::NoShared;
  View in, out;
  LitValues lit;
  Doubts doubts;
  View taps;  // their origin is the offset of the first
  const TapRun* runs;
  i32 run_count, most_products;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    for (auto tile = static_cast<i32>(block.index); tile < doubts.tiles.count; tile += static_cast<i32>(block.count)) {
      if (doubts.flags[tile] == 0) continue;
      const i32 band = tile / doubts.tiles.across, left = tile % doubts.tiles.across * DirectTiles::columns;
      const auto column = static_cast<i32>(left + block.thread);
      const i32 height = column < out.pitch() ? least(rows, out.size.y - band * rows) : 0;
      const auto result = [&](i32 row) -> float& { return out.row(band * rows + row)[column]; };
      u32 doubted = 0;
      WL_UNROLL
      for (i32 row = 0; row < rows; ++row) doubted |= row < height && !is_finite(result(row)) ? 1U << row : 0;
      float sums[rows] = {};
      const bool is_reached = block.any(sees_light(band, column)) && doubted != 0;
      const bool gave_up = is_reached && !add_light(band, in.place(column), doubted, sums);
      WL_UNROLL
      for (i32 row = 0; row < rows; ++row) {
        if ((doubted >> row & 1) != 0) result(row) = sums[row];
      }
      if (!block.any(gave_up) && block.thread == 0) doubts.flags[tile] = 0;
    }
  }

 private:
  // The bits from `first` up to `end`, as far as a word has them.
  WL_DEVICE static u32 bits_between(i32 first, i32 end) {
    return bits_from(greatest(first, 0)) & ~bits_from(greatest(end, 0));
  }

  // The threads share all that their tile reads.
  WL_DEVICE bool sees_light(i32 band, i32 column) const {
    u32 bits = 0;
    for (i32 skipped = 0; skipped < taps.size.x * in.channels + DirectTiles::columns; skipped += threads) {
      const View::Place place = in.place(column + skipped);
      const u32* words = lit.words + band * in.pitch() + in.nearest_column(place.x + taps.origin.x, place.channel);
      for (i32 i = 0; i * rows < taps.size.y + rows - 1; ++i) bits |= words[i * in.pitch()];
    }
    return bits != 0;
  }

  // False if it ran out of products.
  WL_DEVICE bool add_light(i32 band, View::Place place, u32 doubted, float (&sums)[rows]) const {
    i32 products = 0;
    WL_NO_UNROLL
    for (i32 index = 0; index < run_count; ++index) {
      const TapRun run = runs[index];
      const i32 column = in.nearest_column(place.x + run.x, place.channel);
      const u32* word = lit.words + (band + run.top / rows) * in.pitch() + column;
      WL_NO_UNROLL
      for (i32 first = run.top / rows * rows; first < run.end + rows - 1; first += rows, word += in.pitch()) {
        const u32 bits = *word;
        if (bits == 0) continue;
        // Row i of the tile reads the bits from i + `top` up to i + `end`.
        const i32 top = run.top - first, end = run.end - first;
        const auto lowest = static_cast<i32>(lowest_bit(bits)), highest = static_cast<i32>(highest_bit(bits));
        for (u32 reached = doubted & bits_between(lowest + 1 - end, highest + 1 - top); reached != 0;) {
          const auto row = static_cast<i32>(take_highest_bit(reached));
          for (u32 sources = bits & bits_between(row + top, row + end); sources != 0;) {
            if (++products > most_products) return false;
            const i32 y = taps.origin.y + first + static_cast<i32>(take_highest_bit(sources));
            const float weight = taps.at(run.x, y - row, taps.channels == 1 ? 0 : place.channel);
            if (weight == 0) continue;
            sums[row] = fmaf(weight, in.data[in.nearest_row_start(band * rows + y) + column], sums[row]);
          }
        }
      }
    }
    return true;
  }
};

}  // namespace warpline::bokeh
