// Direct convolution, tiled in shared memory and blocked in registers.
#pragma once

#include "kernels/image/view.h"
#include "kernels/simt/block.h"
#include "kernels/simt/copying.h"

namespace warpline::bokeh {

using image::View;

// The output is cut into tiles of values. The transform names these too, where it cannot vouch for its result.
struct DirectTiles {
  static constexpr i32 columns = 128, rows = 32;
  i32 across, count;

  WL_DEVICE static DirectTiles of(const View& image) {
    const i32 across = divide_up(image.pitch(), columns);
    return {across, across * divide_up(image.size.y, rows)};
  }
  WL_DEVICE i32 index(i32 column, i32 y) const { return y / rows * across + column / columns; }
};

// The kernel, mirrored, and cut into bands of equal height. A band holds, for each column and channel, a run of
// weights that is padded with zeros to a multiple of four.
struct BandedTaps {
  static constexpr i32 chunk_width = 17;
  const float* weights;
  ivec2 first;  // the offset of the pixel that the first weight multiplies
  i32 width, bands, channels;

  WL_DEVICE static constexpr i32 run_length(i32 band_rows) { return divide_up(band_rows, 4) * 4; }
};

// A thread sums all 32 outputs of one column, so each value from shared memory serves up to `BandRows` of them. A large
// kernel is taken in chunks, each summed apart: one running sum would break the accuracy rule.
//
// With a `RowStep` of 2, the weights are every second row of a kernel whose other rows are the means of their
// neighbours. A `Small` kernel is one chunk of one channel, and travels with the launch: weights in constant memory
// need no registers.
template <i32 BandRows, i32 RowStep = 1, bool Small = false>
struct ConvolveDirect {
  static constexpr bool small = Small;
  static constexpr i32 band_rows = BandRows, row_step = RowStep;
  static constexpr i32 outputs = DirectTiles::rows, partial_sums = outputs + 2 * (RowStep - 1);
  static constexpr i32 chunk_width = BandedTaps::chunk_width, run = BandedTaps::run_length(BandRows);
  static constexpr i32 staged_rows = partial_sums + (BandRows - 1) * RowStep;
  static constexpr i32 staged_columns = DirectTiles::columns + (chunk_width - 1) * image::max_channels + 4;
  static constexpr u32 threads = DirectTiles::columns;
  static constexpr u32 blocks_per_processor = 4;
  static_assert(staged_rows % 2 == 0);
  struct Shared {
    alignas(16) float weights[Small ? 4 : chunk_width * image::max_channels * run];
    alignas(16) float values[staged_rows][staged_columns];
  };
  View in, out;
  BandedTaps taps;
  DirectTiles tiles;
  const u32* wanted;  // a flag for each tile; null for all of them
  alignas(16) float small_weights[Small ? chunk_width * run : 4];

  // Each block takes its fixed share, which is more even than what the hardware would deal out.
  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    for (auto tile = static_cast<i32>(block.index); tile < tiles.count; tile += static_cast<i32>(block.count)) {
      if (wanted != nullptr && wanted[tile] == 0) continue;
      make_tile(block, shared, tile);
      block.sync();
    }
  }

 private:
  WL_DEVICE void make_tile(const simt::Block& block, Shared& shared, i32 tile) const {
    const ivec2 corner(tile % tiles.across * DirectTiles::columns, tile / tiles.across * DirectTiles::rows);
    const View::Place place = in.place(corner.x + block.thread);
    const float* weights = Small ? small_weights : shared.weights + (taps.channels == 1 ? 0 : place.channel * run);
    const i32 rows = place.x < in.size.x ? least(outputs, in.size.y - corner.y) : 0;
    float* target = rows > 0 ? &out.at(place.x, corner.y, place.channel) : nullptr;

    bool finite = true;
    for (i32 band = 0; band < (Small ? 1 : taps.bands); ++band) {
      for (i32 left = 0; left < (Small ? 1 : taps.width); left += chunk_width) {
        const i32 width = least(chunk_width, taps.width - left), chunk = band * taps.width + left;
        if (chunk != 0) block.sync();
        const i32 offset = stage(block, shared, corner, band, left, width);
        block.sync();
        float sums[partial_sums] = {};
        add_chunk(&shared.values[0][offset + block.thread], weights, width, sums);
        finite = rows == outputs ? store(sums, target, outputs, chunk != 0) : store(sums, target, rows, chunk != 0);
      }
    }
    WL_NO_UNROLL
    for (i32 i = 0; !finite && i < rows; ++i) {
      if (!is_finite(target[i * out.pitch()])) target[i * out.pitch()] = sum_without_zeros(place, corner.y + i);
    }
  }

  // Gives the column at which the values start.
  WL_DEVICE i32 stage(const simt::Block& block, Shared& shared, ivec2 corner, i32 band, i32 left, i32 width) const {
    const auto thread = static_cast<i32>(block.thread);
    const i32 first = corner.x + (taps.first.x + left) * in.channels;
    const i32 count = DirectTiles::columns + (width - 1) * in.channels;
    const i32 top = corner.y + taps.first.y + band * BandRows * RowStep;
    const bool aligned = in.pitch() % 4 == 0 && reinterpret_cast<size_t>(in.data) % 16 == 0;
    const bool in_fours = aligned && first >= 0 && first + count <= in.pitch();
    const i32 offset = in_fours ? first % 4 : 0;
    if (in_fours) {
      const i32 column = 4 * (thread % (threads / 2));
      WL_UNROLL
      for (i32 pair = 0; pair < staged_rows; pair += 2) {
        const i32 row = pair + thread / (threads / 2);
        if (column >= offset + count) break;
        simt::start_copy<4>(&shared.values[row][column],
                            in.data + (in.nearest_row_start(top + row) + first - offset + column));
      }
    } else {
      WL_NO_UNROLL
      for (i32 column = thread; column < count; column += threads) {
        const View::Place place = in.place(corner.x + column);
        const float* source = in.data + in.nearest_column(place.x + taps.first.x + left, place.channel);
        for (i32 row = 0; row < staged_rows; ++row) {
          simt::start_copy(&shared.values[row][column], source + in.nearest_row_start(top + row));
        }
      }
    }
    const float* weights = taps.weights + (band * taps.width + left) * taps.channels * run;
    WL_NO_UNROLL
    for (i32 i = 4 * thread; !Small && i < width * taps.channels * run; i += 4 * threads) {
      simt::start_copy<4>(shared.weights + i, weights + i);
    }
    simt::await_copies();
    return offset;
  }

  WL_DEVICE void add_chunk(const float* values, const float* weights, i32 width, float (&sums)[partial_sums]) const {
    WL_NO_UNROLL
    for (i32 x = 0; x < width; ++x, values += in.channels, weights += (Small ? 1 : taps.channels) * run) {
      Aligned4 column[run / 4];
      WL_UNROLL
      for (i32 i = 0; i < run / 4; ++i) column[i] = reinterpret_cast<const Aligned4*>(weights)[i];
      WL_UNROLL
      for (i32 row = 0; row < staged_rows; ++row) {
        const float value = values[row * staged_columns];
        WL_UNROLL
        for (i32 tap = 0; tap < BandRows; ++tap) {
          const i32 i = row - tap * RowStep;
          if (i >= 0 && i < partial_sums) sums[i] = fmaf(column[tap / 4].value[tap % 4], value, sums[i]);
        }
      }
    }
    WL_UNROLL
    for (i32 i = 0; RowStep == 2 && i + 2 < partial_sums; ++i) sums[i] = fmaf(0.5F, sums[i] + sums[i + 2], sums[i + 1]);
  }

  // False if a result may not be finite.
  WL_DEVICE bool store(float (&sums)[partial_sums], float* target, i32 rows, bool adds) const {
    simt::Strided<float> earlier{target, out.pitch()}, targets = earlier;
    if (adds) {
      WL_UNROLL
      for (i32 i = 0; i < outputs; ++i) sums[i] += i < rows ? earlier.next() : 0;
    }
    float total = 0;
    WL_UNROLL
    for (i32 i = 0; i < outputs; ++i) {
      if (i < rows) targets.next() = sums[i];
      total += sums[i];
    }
    return is_finite(total);
  }

  // Zero times NaN is NaN, which would spoil pixels outside the aperture.
  WL_DEVICE float sum_without_zeros(View::Place place, i32 y) const {
    double sum = 0;
    const float* weights = taps.weights + (taps.channels == 1 ? 0 : place.channel * run);
    WL_NO_UNROLL
    for (i32 column = 0; column < taps.bands * taps.width && sum == sum; ++column, weights += taps.channels * run) {
      const ivec2 top = ivec2(place.x + column % taps.width, y + column / taps.width * BandRows * RowStep) + taps.first;
      WL_NO_UNROLL
      for (i32 tap = 0; tap < BandRows; ++tap) {
        if (weights[tap] == 0) continue;
        const auto value = [&](i32 row) -> double {
          return in.nearest(top.x, top.y + tap * RowStep + row, place.channel);
        };
        sum += weights[tap] * (RowStep == 1 ? value(0) : value(1) + (value(0) + value(2)) / 2);
      }
    }
    return static_cast<float>(sum);
  }
};

}  // namespace warpline::bokeh
