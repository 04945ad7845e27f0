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

  // Between a thread's points.
  WL_DEVICE size_t point_stride() const { return size_t{fft_radix} * rows; }
};

struct Roots {
  static constexpr i32 count = 4 * fft_radix;
  const Complex* of_1024;  // the first `count` powers of e^(2 pi i / 1024)
  Complex of_64[fft_radix];
};

// A block transforms twelve *lines* of 512 values, each with 16 threads.
struct LineTransforms {
  static constexpr i32 lines = 12;  // whole rows for any number of channels
  static constexpr u32 threads = lines * fft_radix, warps = threads / simt::warp_size;
  static constexpr u32 blocks_per_processor = 3;
  static constexpr i32 exchange_stride = fft_radix + 1;
  struct Shared {
    Complex exchange[lines][fft_radix * exchange_stride];
  };
  Roots roots;

  // `value_at(i)` gives the thread's values, which are 16 apart. `peak` gets the bits of the warp's greatest magnitude,
  // which sort as it does and put NaN last.
  template <class ValueAt>
  WL_DEVICE void transform(const simt::Block& block, Shared& shared, ValueAt value_at, u32& peak,
                           FftPoints& points) const {
    const simt::Warp warp = block.warp();
    const auto thread = static_cast<i32>(block.thread % fft_radix);
    float values[2 * fft_radix];
    WL_UNROLL
    for (i32 i = 0; i < 2 * fft_radix; ++i) values[i] = value_at(i);
    const Complex twist = roots.of_1024[thread], step = roots.of_1024[4 * thread].conjugate();

    u32 bits = 0;
    WL_UNROLL
    for (const float value : values) bits = greatest(bits, bit_cast<u32>(value) & 0x7FFFFFFF);
    bits = warp.max(bits);
    if (warp.lane == 0) peak = bits;

    WL_UNROLL
    for (i32 i = 0; i < fft_radix; ++i) points[i] = Complex{values[i], values[i + fft_radix]} * roots.of_64[i];
    transform256<-1, exchange_stride, 1>(points, thread, twist, step, shared.exchange[block.thread / fft_radix],
                                         [&] { warp.sync(); });
  }

  // Calls `use(i, value)` for the same values. The line's exchange is free by then.
  template <class Use>
  WL_DEVICE void restore(const simt::Block& block, Shared& shared, FftPoints& points, Use use) const {
    const simt::Warp warp = block.warp();
    const auto thread = static_cast<i32>(block.thread % fft_radix);
    const Complex step = thread == 0 ? roots.of_1024[1].conjugate() : roots.of_1024[4 * thread - 1];
    transform256<1, exchange_stride, 1>(points, thread, {1, 0}, step, shared.exchange[block.thread / fft_radix],
                                        [&] { warp.sync(); });
    warp.sync();
    WL_UNROLL
    for (i32 i = 0; i < fft_radix; ++i) {
      const Complex value = points[i] * roots.of_64[i].conjugate();
      use(i, static_cast<float>(value.re));
      use(i + fft_radix, static_cast<float>(value.im));
    }
  }
};

// What the two kernels over rows share. A line is one channel of one row of a strip.
struct RowLayout : LineTransforms {
  struct Line {
    i32 strip, first_row, row, channel, slot, thread;
  };
  Spectra spectra;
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
};

struct TransformRows : RowLayout {
  View in;
  ivec2 first;  // the pixel that the first strip starts at
  i32 strip_step;
  u32* peaks;  // of each warp

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const Line line = line_of(block);
    const float* row = in.data + in.nearest_row_start(first.y + line.row);
    const i32 x = first.x + line.strip * strip_step + line.thread;
    FftPoints points;
    transform(
        block, shared, [&](i32 i) { return row[in.nearest_column(x + i * fft_radix, line.channel)]; },
        peaks[(line.strip * blocks_in_strip() + turn_of(block) / strips) * warps + block.warp_index], points);
    if (line.row >= rows) return;
    Complex* target = spectra.at(line.strip, line.channel, line.row, line.thread);
    WL_UNROLL
    for (i32 i = 0; i < fft_radix; ++i) target[i * spectra.point_stride()] = points[i];
  }
};

// The least result of each tile that surely keeps the accuracy rule: a result bounds |kernel| * |image| from below, and
// the Euclidean norm of what went into the tile bounds its error. A block takes a tile.
struct BoundTiles {
  static constexpr u32 warps = 16, threads = warps * simt::warp_size;
  static constexpr bool starts_early = true;  // beside the columns, with which it shares nothing
  struct Shared {
    double squares[warps];
  };
  const u32* peaks;
  float* trusted;
  i32 warps_in_strip, tiles_in_strip, tile_step, tile_rows, lines_in_row;
  double error_per_norm;
  u32* flags;  // only cleared here
  u32 flag_count;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    constexpr i32 lines_in_warp = simt::warp_size / fft_radix;
    constexpr double margin = 4096;
    for (u32 i = block.index * threads + block.thread; i < flag_count; i += block.count * threads) flags[i] = 0;
    const auto tile = static_cast<i32>(block.index);
    const i32 top = tile % tiles_in_strip * tile_step;
    const i32 end = least(divide_up((top + tile_rows) * lines_in_row, lines_in_warp), warps_in_strip);
    double squares = 0;
    for (auto i = static_cast<i32>(top * lines_in_row / lines_in_warp + block.thread); i < end; i += threads) {
      const double peak = bit_cast<float>(peaks[tile / tiles_in_strip * warps_in_strip + i]);
      squares = fma(peak, peak, squares);
    }
    WL_UNROLL
    for (u32 step = 1; step < simt::warp_size; step *= 2) {
      squares += block.warp().shuffle_value(squares, block.warp().lane ^ step);
    }
    if (block.warp().lane == 0) shared.squares[block.warp_index] = squares;
    block.sync();
    if (block.thread != 0) return;
    for (u32 i = 1; i < warps; ++i) squares += shared.squares[i];
    const double error = error_per_norm * sqrt(squares * (lines_in_warp * strip_width));
    trusted[tile] = squares != 0 ? static_cast<float>(margin * error) + 1e-37F : 0;
  }
};

// A block takes a group of frequencies from top to bottom, so a tile overwrites only rows that are no longer needed.
// The pieces of a `Tall` kernel lie one below the other, and their products are summed before the transform back.
template <bool Tall>
struct FilterColumns {
  static constexpr u32 threads = Spectra::group * fft_radix;
  static constexpr u32 blocks_per_processor = Tall ? 3 : 4;
  static constexpr bool needs_all_cache = !Tall;  // each tile reads the filter again
  struct Shared {
    Complex matrices[Tall ? 2 : 1][fft_length * Spectra::group];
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
    Complex *const exchange = shared.matrices[0] + member, *const sums = shared.matrices[Tall ? 1 : 0] + block.thread;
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
        transform256<-1, stride, group>(points, thread, {1, 0}, step.conjugate(), exchange, sync);
        if (filter.points == nullptr) break;
        const Complex* response = filter.at(piece, plane % filter.channels, thread, frequency);
        WL_UNROLL
        for (i32 i = 0; i < fft_radix; ++i) {
          points[i] = points[i] * response[i * stride];
          if (Tall && piece != 0) points[i] = points[i] + sums[i * threads];
        }
        if (piece + 1 == (Tall ? pieces : 1)) break;
        WL_UNROLL
        for (i32 i = 0; i < fft_radix; ++i) sums[i * threads] = points[i];
        sync();
      }
      if (filter.points != nullptr) {
        // Transposed, so that each thread writes where it has just read, and needs no barrier for it.
        transform256<1, group, stride>(points, thread, {1, 0}, roots[4 * thread], exchange, sync);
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
  const float* trusted;
  i32 tiles_in_strip, tile_step;
  Doubts doubts;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const Line line = line_of(block);
    const simt::Warp warp = block.warp();
    const Complex* source = spectra.at(line.strip, line.channel, least(line.row, rows - 1), line.thread);
    FftPoints points;
    WL_UNROLL
    for (i32 i = 0; i < fft_radix; ++i) points[i] = source[i * spectra.point_stride()];
    const float least_trusted = bound_of(line);
    // The channels meet in shared memory, so that whole pixels are written.
    float* own = staged(shared, line.slot) + line.thread;
    restore(block, shared, points, [&](i32 i, float value) { own[i * fft_radix] = value; });
    block.sync();
    static_assert(Spectra::group * sizeof(Complex) == simt::line_bytes);
    for (i32 group = line.thread; group < Spectra::groups && line.row < rows; group += fft_radix) {
      simt::discard_line(spectra.at(line.strip, line.channel, line.row, group * Spectra::group));
    }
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
  WL_DEVICE bool store_row(const float* values, i32 strip, i32 row, View::Place place, float least_trusted) const {
    const i32 left = first_x + strip * strip_step, width = least(strip_step, out.size.x - left);
    const i32 pixels_at_once = out.place(threads).x, column = (left + place.x) * out.channels + place.channel;
    float* const targets = out.row(row) + column;
    u32 doubted = 0;
    WL_UNROLL
    for (u32 i = 0; i < divide_up<u32>(strip_width * image::max_channels, threads); ++i) {
      const i32 x = place.x + static_cast<i32>(i) * pixels_at_once;
      if (x >= width) continue;
      const bool stands = Doubts::stands(values[x], least_trusted);
      simt::store_streaming(targets + i * threads, stands ? values[x] : Doubts::mark());
      doubted |= stands ? 0 : 1U << i;
    }
    for (u32 rest = doubted; rest != 0;) {
      doubts.flag(column + static_cast<i32>(take_highest_bit(rest) * threads), row);
    }
    return doubted != 0;
  }
};

}  // namespace warpline::bokeh
