// Convolution by overlap-save, in doubles, with a bound on its error. Floats would leave noise beside highlights.
//
// The image is cut into *strips* 512 pixels wide. A row of a strip becomes 256 complex points by the right-angle
// convolution of Crandall and Fagin (1994), so no point is redundant and no channel mixes with another. Columns are
// then filtered in *tiles* of 256 rows, in place, and the rows are transformed back.
#pragma once

#include "kernels/bokeh/direct.h"
#include "kernels/bokeh/fft.h"
#include "kernels/simt/atomic.h"

namespace warpline::bokeh {

inline constexpr i32 strip_width = 2 * fft_length;

// Rows of points, for each strip and channel. Eight frequencies lie together, and then their next row.
struct Spectra {
  static constexpr i32 group = 8, groups = fft_length / group;
  Complex* points;
  i32 rows, channels;

  WL_DEVICE Complex* at(i32 strip, i32 channel, i32 row, i32 frequency) const {
    const size_t first_row = static_cast<size_t>((strip * channels + channel) * groups + frequency / group) * rows;
    return points + (first_row + row) * group + frequency % group;
  }
};

struct Roots {
  static constexpr i32 count = 4 * fft_radix;
  const Complex* of_1024;  // the first `count` powers of e^(2 pi i / 1024)
  Complex of_64[fft_radix];
};

// Of the magnitudes of some floats, as bits, which sort as they do and put NaN last.
struct Magnitudes {
  u32 greatest_bits = 0;
  u32 least_bits_less_one = ~0U;  // so that zero does not count

  WL_DEVICE void add(float value) {
    const u32 bits = bit_cast<u32>(value) & 0x7FFFFFFF;
    add({bits, bits - 1});
  }
  WL_DEVICE void add(Magnitudes other) {
    greatest_bits = greatest(greatest_bits, other.greatest_bits);
    least_bits_less_one = least(least_bits_less_one, other.least_bits_less_one);
  }
  WL_DEVICE Magnitudes of_warp(const simt::Warp& warp) const {
    return {warp.max(greatest_bits), warp.min(least_bits_less_one)};
  }
};

// What the two kernels over rows share. A *line* is one channel of one row of a strip.
struct RowLayout {
  static constexpr i32 lines = 12;  // in a block: whole rows for any number of channels
  static constexpr u32 threads = lines * fft_radix, warps = threads / simt::warp_size;
  static constexpr u32 blocks_per_processor = 3;
  static constexpr i32 exchange_stride = fft_radix + 1;
  struct Shared {
    Complex exchange[lines][fft_radix * exchange_stride];
  };
  struct Line {
    i32 strip, first_row, row, channel, slot, thread;
  };
  Spectra spectra;
  Roots roots;
  i32 rows;

  WL_DEVICE i32 blocks_in_strip() const { return divide_up(rows * spectra.channels, lines); }

  WL_DEVICE Line line_of(const simt::Block& block) const {
    const auto index = static_cast<i32>(block.index), slot = static_cast<i32>(block.thread) / fft_radix;
    const i32 first_row = index % blocks_in_strip() * (lines / spectra.channels);
    return {index / blocks_in_strip(), first_row, first_row + slot / spectra.channels,
            slot % spectra.channels,   slot,      static_cast<i32>(block.thread) % fft_radix};
  }

  WL_DEVICE size_t point_stride() const { return size_t{fft_radix} * spectra.rows; }
};

struct TransformRows : RowLayout {
  View in;
  ivec2 first;  // the pixel that the first strip starts at
  i32 strip_step;
  Magnitudes* magnitudes;  // one for each warp

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const Line line = line_of(block);
    const simt::Warp warp = block.warp();
    const float* row = in.data + in.nearest_row_start(first.y + line.row);
    const i32 x = first.x + line.strip * strip_step + line.thread;
    float values[2 * fft_radix];
    WL_UNROLL
    for (i32 i = 0; i < 2 * fft_radix; ++i) values[i] = row[in.nearest_column(x + i * fft_radix, line.channel)];
    const Complex twist = roots.of_1024[line.thread], step = roots.of_1024[4 * line.thread].conjugate();

    Magnitudes seen;
    WL_UNROLL
    for (const float value : values) seen.add(value);
    seen = seen.of_warp(warp);
    if (warp.lane == 0) magnitudes[block.warp_in_launch()] = seen;

    FftPoints points;
    WL_UNROLL
    for (i32 i = 0; i < fft_radix; ++i) points[i] = Complex{values[i], values[i + fft_radix]} * roots.of_64[i];
    transform256<-1, exchange_stride, 1>(points, line.thread, twist, step, shared.exchange[line.slot],
                                         [&] { warp.sync(); });
    if (line.row >= rows) return;
    Complex* target = spectra.at(line.strip, line.channel, line.row, line.thread);
    WL_UNROLL
    for (i32 i = 0; i < fft_radix; ++i) target[i * point_stride()] = points[i];
  }
};

// The magnitudes that go into each tile: a warp for each.
struct MeasureTiles {
  static constexpr u32 threads = simt::warp_size;
  using Shared = simt::NoShared;
  const Magnitudes* of_warps;
  Magnitudes* of_tiles;
  i32 warps_in_strip, tiles_in_strip, tile_step, channels;
  bool adds;  // to those of the kernel's earlier pieces

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    constexpr i32 lines_in_warp = simt::warp_size / fft_radix;
    const auto tile = static_cast<i32>(block.index);
    const i32 top = tile % tiles_in_strip * tile_step;
    const i32 end = least(divide_up((top + fft_length) * channels, lines_in_warp), warps_in_strip);
    Magnitudes seen = adds ? of_tiles[tile] : Magnitudes{};
    for (auto i = static_cast<i32>(top * channels / lines_in_warp + block.thread); i < end; i += threads) {
      seen.add(of_warps[tile / tiles_in_strip * warps_in_strip + i]);
    }
    seen = seen.of_warp(block.warp());
    if (block.thread == 0) of_tiles[tile] = seen;
  }
};

// A block takes a group of frequencies from top to bottom, so a tile overwrites only rows that are no longer needed.
struct FilterColumns {
  static constexpr u32 threads = Spectra::group * fft_radix;
  static constexpr u32 blocks_per_processor = 4;
  struct Shared {
    Complex exchange[fft_length * Spectra::group];
  };
  Spectra spectra;
  Spectra filter;  // without points, the columns are only transformed and scaled, which makes a filter
  const Complex* roots;
  i32 rows_out, tile_step;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    constexpr i32 group = Spectra::group, stride = fft_radix * group;
    const auto plane = static_cast<i32>(block.index / Spectra::groups);
    const auto thread = static_cast<i32>(block.thread / group), member = static_cast<i32>(block.thread % group);
    const i32 frequency = static_cast<i32>(block.index % Spectra::groups) * group + member;
    Complex* column = spectra.at(0, plane, thread, frequency);
    const auto sync = [&] { block.sync(); };

    WL_NO_UNROLL
    for (i32 top = 0; top < rows_out; top += tile_step, column += tile_step * group) {
      FftPoints points;
      WL_UNROLL
      for (i32 i = 0; i < fft_radix; ++i) {
        points[i] = top + thread + i * fft_radix < spectra.rows ? column[i * stride] : Complex{};
      }
      // Loaded each time: the compiler would otherwise keep all its powers, in local memory.
      const Complex step = roots[4 * thread];
      transform256<-1, stride, group>(points, thread, {1, 0}, step.conjugate(), shared.exchange + member, sync);
      if (filter.points != nullptr) {
        const Complex* response = filter.at(0, plane % filter.channels, thread, frequency);
        WL_UNROLL
        for (i32 i = 0; i < fft_radix; ++i) points[i] = points[i] * response[i * stride];
        // Transposed, so that each thread writes where it has just read, and needs no barrier for it.
        transform256<1, group, stride>(points, thread, {1, 0}, roots[4 * thread], shared.exchange + member, sync);
      } else {
        WL_UNROLL
        for (Complex& point : points) point = point * Complex{1.0 / (fft_length * fft_length), 0};
      }
      WL_UNROLL
      for (i32 i = 0; i < fft_radix; ++i) {
        if (thread + i * fft_radix < least(tile_step, rows_out - top)) column[i * stride] = points[i];
      }
    }
  }
};

// Decides whether a result keeps the accuracy rule.
struct ErrorBound {
  const Magnitudes* of_tiles;  // null until the kernel's last piece
  i32 tiles_in_strip, tile_step;
  double error_per_magnitude;
  double least_weight;  // that is not zero
  u32* failed;          // a flag for each of `tiles`
  DirectTiles tiles;

  struct Limits {
    float noise;    // results up to this become zero
    float trusted;  // results from this up are right
  };

  // A result bounds |kernel| * |image| from below. So do the least weight and the least value, unless it is zero.
  WL_DEVICE Limits limits(i32 strip, i32 row) const {
    constexpr double margin = 4096;
    const Magnitudes seen = of_tiles[strip * tiles_in_strip + row / tile_step];
    const double error = error_per_magnitude * bit_cast<float>(seen.greatest_bits);
    if (least_weight * bit_cast<float>(seen.least_bits_less_one + 1) >= margin * error && error < 1e30) {
      return {static_cast<float>(error), 0};
    }
    return {0, greatest(static_cast<float>(margin * error), 1e-37F)};
  }
};

struct RestoreRows : RowLayout {
  View out;
  i32 first_x, strip_step;
  bool adds;
  ErrorBound bound;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const Line line = line_of(block);
    const simt::Warp warp = block.warp();
    const Complex* source = spectra.at(line.strip, line.channel, least(line.row, rows - 1), line.thread);
    FftPoints points;
    WL_UNROLL
    for (i32 i = 0; i < fft_radix; ++i) points[i] = source[i * point_stride()];
    const Complex step = line.thread == 0 ? roots.of_1024[1].conjugate() : roots.of_1024[4 * line.thread - 1];
    transform256<1, exchange_stride, 1>(points, line.thread, {1, 0}, step, shared.exchange[line.slot],
                                        [&] { warp.sync(); });
    warp.sync();

    // The channels meet in shared memory, so that whole pixels are written.
    float* own = staged(shared, line.slot) + line.thread;
    WL_UNROLL
    for (i32 i = 0; i < fft_radix; ++i) {
      const Complex value = points[i] * roots.of_64[i].conjugate();
      own[i * fft_radix] = static_cast<float>(value.re);
      own[i * fft_radix + fft_length] = static_cast<float>(value.im);
    }
    block.sync();
    const View::Place place = out.place(block.thread);
    for (i32 row = line.first_row, slot = place.channel; row < rows && slot < lines; ++row, slot += out.channels) {
      store_row(staged(shared, slot), line.strip, row, place);
    }
  }

 private:
  // Within the line's own exchange, and staggered over the banks.
  WL_DEVICE static float* staged(Shared& shared, i32 slot) {
    return reinterpret_cast<float*>(shared.exchange[slot]) + 11 * slot;
  }

  WL_DEVICE void store_row(const float* values, i32 strip, i32 row, View::Place place) const {
    const i32 left = first_x + strip * strip_step, width = least(strip_step, out.size.x - left);
    const bool checks = bound.of_tiles != nullptr;
    const ErrorBound::Limits limits = checks ? bound.limits(strip, row) : ErrorBound::Limits{};
    const i32 pixels_at_once = static_cast<i32>(threads) / out.channels;
    float* targets = out.row(row);
    i32 column = (left + place.x) * out.channels + place.channel;
    for (i32 x = place.x; x < width; x += pixels_at_once, column += threads) {
      const float value = adds ? targets[column] + values[x] : values[x];
      targets[column] = fabsf(value) <= limits.noise ? 0 : value;
      if (checks && !all_of(fabsf(value) >= limits.trusted, is_finite(value))) {
        simt::raise_flag(bound.failed + bound.tiles.index(column, row));
      }
    }
  }
};

struct ClearFlags {
  u32* flags;
  WL_DEVICE void operator()(size_t index) const { flags[index] = 0; }
};

}  // namespace warpline::bokeh
