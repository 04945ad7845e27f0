// Convolution by overlap-save, in doubles, with a bound on its error. Floats would leave noise beside highlights.
//
// The image is cut into *strips* 512 pixels wide. A row of a strip becomes 256 complex points by the right-angle
// convolution of Crandall and Fagin (1994), so no point is redundant and no channel mixes with another. Columns are
// then filtered in *tiles* of 256 rows, in place, and the rows are transformed back.
#pragma once

#include "kernels/bokeh/fft.h"
#include "kernels/bokeh/mend.h"
#include "kernels/simt/streaming.h"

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
  i32 rows, strips;

  WL_DEVICE i32 blocks_in_strip() const { return divide_up(rows * spectra.channels, lines); }

  WL_DEVICE i32 blocks() const { return strips * blocks_in_strip(); }

  // From the bottom up. Columns are filtered from the top down, so each kernel starts on what the last left in the
  // cache.
  WL_DEVICE i32 turn_of(const simt::Block& block) const { return static_cast<i32>(block.count - 1 - block.index); }

  WL_DEVICE Line line_of(const simt::Block& block) const {
    const auto slot = static_cast<i32>(block.thread) / fft_radix;
    const i32 first_row = turn_of(block) / strips * (lines / spectra.channels);
    return {turn_of(block) % strips, first_row, first_row + slot / spectra.channels,
            slot % spectra.channels, slot,      static_cast<i32>(block.thread) % fft_radix};
  }

  WL_DEVICE size_t point_stride() const { return size_t{fft_radix} * spectra.rows; }
};

struct TransformRows : RowLayout {
  View in;
  ivec2 first;  // the pixel that the first strip starts at
  i32 strip_step;
  u32* peaks;  // of each warp: the bits of its greatest magnitude, which sort as it does and put NaN last

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const Line line = line_of(block);
    const simt::Warp warp = block.warp();
    const float* row = in.data + in.nearest_row_start(first.y + line.row);
    const i32 x = first.x + line.strip * strip_step + line.thread;
    float values[2 * fft_radix];
    WL_UNROLL
    for (i32 i = 0; i < 2 * fft_radix; ++i) values[i] = row[in.nearest_column(x + i * fft_radix, line.channel)];
    const Complex twist = roots.of_1024[line.thread], step = roots.of_1024[4 * line.thread].conjugate();

    u32 peak = 0;
    WL_UNROLL
    for (const float value : values) peak = greatest(peak, bit_cast<u32>(value) & 0x7FFFFFFF);
    peak = warp.max(peak);
    if (warp.lane == 0) peaks[(line.strip * blocks_in_strip() + turn_of(block) / strips) * warps + warp.index] = peak;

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

// The least result of each tile that surely keeps the accuracy rule: a result bounds |kernel| * |image| from below, and
// the Euclidean norm of what went into the tile bounds its error. A warp takes a tile.
struct BoundTiles {
  static constexpr u32 threads = simt::warp_size;
  static constexpr bool starts_early = true;  // beside the columns, with which it shares nothing
  using Shared = simt::NoShared;
  const u32* peaks;
  float* trusted;
  i32 warps_in_strip, tiles_in_strip, tile_step, rows_read, channels;
  double error_per_norm;
  bool adds;   // to the bounds of the kernel's earlier pieces
  u32* flags;  // only cleared here
  u32 flag_count;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    constexpr i32 lines_in_warp = simt::warp_size / fft_radix;
    constexpr double margin = 4096;
    for (u32 i = block.index * threads + block.thread; i < flag_count; i += block.count * threads) flags[i] = 0;
    const auto tile = static_cast<i32>(block.index);
    const i32 top = tile % tiles_in_strip * tile_step;
    const i32 end = least(divide_up((top + rows_read) * channels, lines_in_warp), warps_in_strip);
    double squares = 0;
    for (auto i = static_cast<i32>(top * channels / lines_in_warp + block.thread); i < end; i += threads) {
      const double peak = bit_cast<float>(peaks[tile / tiles_in_strip * warps_in_strip + i]);
      squares = fma(peak, peak, squares);
    }
    WL_UNROLL
    for (u32 step = 1; step < threads; step *= 2) squares += block.warp().shuffle_value(squares, block.thread ^ step);
    const double error = error_per_norm * sqrt(squares * (lines_in_warp * strip_width));
    if (block.thread == 0) {
      trusted[tile] = (adds ? trusted[tile] : 0) + (squares != 0 ? static_cast<float>(margin * error) + 1e-37F : 0);
    }
  }
};

// A block takes a group of frequencies from top to bottom, so a tile overwrites only rows that are no longer needed.
// The pieces of a `Tall` kernel lie one below the other, and their products are summed before the transform back.
template <bool Tall>
struct FilterColumns {
  static constexpr u32 threads = Spectra::group * fft_radix;
  static constexpr u32 blocks_per_processor = Tall ? 3 : 4;
  struct Shared {
    Complex exchange[fft_length * Spectra::group];
    Complex sums[Tall ? fft_radix * threads : 1];
  };
  Spectra spectra;
  Spectra filter;  // without points, the columns are only transformed and scaled, which makes a filter
  const Complex* roots;
  i32 rows_out, tile_step;
  i32 pieces = 1, piece_height = 0;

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
      WL_NO_UNROLL
      for (i32 piece = 0;; ++piece) {
        const i32 below = piece * piece_height;
        WL_UNROLL
        for (i32 i = 0; i < fft_radix; ++i) {
          points[i] =
              top + below + thread + i * fft_radix < spectra.rows ? column[below * group + i * stride] : Complex{};
        }
        // Loaded each time: the compiler would otherwise keep all its powers, in local memory.
        const Complex step = roots[4 * thread];
        transform256<-1, stride, group>(points, thread, {1, 0}, step.conjugate(), shared.exchange + member, sync);
        if (filter.points == nullptr) break;
        const Complex* response = filter.at(piece, plane % filter.channels, thread, frequency);
        WL_UNROLL
        for (i32 i = 0; i < fft_radix; ++i) {
          points[i] = points[i] * response[i * stride];
          if (Tall && piece != 0) points[i] = points[i] + shared.sums[i * threads + block.thread];
        }
        if (piece + 1 == (Tall ? pieces : 1)) break;
        WL_UNROLL
        for (i32 i = 0; i < fft_radix; ++i) shared.sums[i * threads + block.thread] = points[i];
        sync();
      }
      if (filter.points != nullptr) {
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

struct RestoreRows : RowLayout {
  View out;
  i32 first_x, strip_step;
  bool adds;
  const float* trusted;  // null until the kernel's last piece
  i32 tiles_in_strip, tile_step;
  Doubts doubts;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const Line line = line_of(block);
    const simt::Warp warp = block.warp();
    const Complex* source = spectra.at(line.strip, line.channel, least(line.row, rows - 1), line.thread);
    FftPoints points;
    WL_UNROLL
    for (i32 i = 0; i < fft_radix; ++i) points[i] = source[i * point_stride()];
    const float least_trusted = trusted != nullptr ? bound_of(line) : 0;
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
    bool doubted = false;
    for (i32 row = line.first_row, slot = place.channel; row < rows && slot < lines; ++row, slot += out.channels) {
      doubted |= store_row(staged(shared, slot), line.strip, row, place, least_trusted);
    }
    if (warp.any(doubted) && warp.lane == 0) simt::raise_flag(doubts.any());
  }

 private:
  // Within the line's own exchange, and staggered over the banks.
  WL_DEVICE static float* staged(Shared& shared, i32 slot) {
    return reinterpret_cast<float*>(shared.exchange[slot]) + 11 * slot;
  }

  // A block's rows lie in two tiles at most. A NaN's bits are the greatest.
  WL_DEVICE float bound_of(const Line& line) const {
    const auto bits_at = [&](i32 row) { return bit_cast<u32>(trusted[line.strip * tiles_in_strip + row / tile_step]); };
    return bit_cast<float>(greatest(bits_at(line.first_row), bits_at(least(line.first_row + lines, rows) - 1)));
  }

  // True if it doubts a result.
  WL_DEVICE bool store_row(float* values, i32 strip, i32 row, View::Place place, float least_trusted) const {
    const i32 left = first_x + strip * strip_step, width = least(strip_step, out.size.x - left);
    const i32 pixels_at_once = out.place(threads).x, column = (left + place.x) * out.channels + place.channel;
    float* const targets = out.row(row) + column;
    const auto for_each_value = [&](auto visit) {
      WL_UNROLL
      for (u32 i = 0; i < divide_up<u32>(strip_width * image::max_channels, threads); ++i) {
        if (const i32 x = place.x + static_cast<i32>(i) * pixels_at_once; x < width) visit(i, values[x]);
      }
    };
    if (adds) for_each_value([&](u32 i, float& value) { value += targets[i * threads]; });
    u32 doubted = 0;
    for_each_value([&](u32 i, float value) {
      const bool stands = any_of(trusted == nullptr, all_of(fabsf(value) >= least_trusted, is_finite(value)));
      simt::store_streaming(targets + i * threads, stands ? value : bit_cast<float>(~0U));
      doubted |= stands ? 0 : 1U << i;
    });
    for (u32 rest = doubted; rest != 0;) {
      simt::raise_flag(doubts.flags +
                       doubts.tiles.index(column + static_cast<i32>(take_highest_bit(rest) * threads), row));
    }
    return doubted != 0;
  }
};

}  // namespace warpline::bokeh
