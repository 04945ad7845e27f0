// A hexagonal aperture as three parallelograms, each made of window sums along two directions.
//
//       _______          On every second row, the slanted edges move by one pixel. Those rows hold a rhombus on the
//      /\      \         left, and a chevron that is swept to the right. The rows between are the means of their
//     /  \______\        neighbours, which is also what anti-aliases the edges.
//     \  /      /
//      \/______/
#pragma once

#include "kernels/bokeh/line_sums.h"
#include "kernels/simt/block.h"
#include "kernels/simt/streaming.h"

namespace warpline::bokeh {

struct Hexagon {
  i32 steps;   // rows 0, ±2, ... ±2 * steps have their full weight
  i32 whole;   // pixels to either side that the middle row covers wholly
  float edge;  // how much it covers of the next
  float scale;

  WL_DEVICE static ivec2 rising() { return {1, -2}; }
  WL_DEVICE static ivec2 falling() { return {1, 2}; }

  // Offsets from the centre: of the rhombus's left corner, and of the chevron's tip where its sweep starts.
  WL_DEVICE i32 rhombus_x() const { return -whole - 1; }
  WL_DEVICE i32 chevron_x() const { return rhombus_x() + 2 * (steps + 1); }
  // The sweep has a partly covered pixel at each end, and this many between.
  WL_DEVICE i32 sweep() const { return whole - chevron_x(); }
  // The rhombus is a chequerboard of pixels, and three taps side by side fill it.
  WL_DEVICE float fill(i32 tap) const { return tap == 0 ? edge : tap == 1 ? 1 : 1 - edge; }

  // Where the sums along `rising` differ; outside, the edge repeats.
  WL_DEVICE View arms_of(const View& image) const {
    return {nullptr, image.size + ivec2(steps, 2 * steps), image.channels, {-steps, 0}};
  }
};

// The sums of `steps` + 1 values along `rising`. They are the chevron's lower arm, and the rhombus's lines.
struct SumArms {
  static constexpr u32 rows_in_block = 1;
  View in, arms;
  i32 length;

  WL_DEVICE View extent() const {
    return {nullptr, {arms.size.x + window_count - 1, 2 * divide_up(arms.size.y, 2 * window_count)}, arms.channels};
  }

  WL_DEVICE void operator()(i32 x, i32 y, i32 channel) const {
    const ivec2 step = Hexagon::rising();
    const ivec2 start(arms.origin.x + x - (window_count - 1), (y / 2 + 1) * 2 * window_count - 2 + y % 2);
    Windows sums;
    line_sums(in, start, step, channel, length, sums);
    const ivec2 end = start + step * (window_count - 1);
    if (all_of(arms.holds(start.x, start.y), arms.holds(end.x, end.y))) {
      auto targets = arms.cursor(start, step, channel);
      WL_UNROLL
      for (const float sum : sums) targets.next() = sum;
      return;
    }
    WL_UNROLL
    for (i32 i = 0; i < window_count; ++i) {
      if (arms.holds(start.x + i, start.y - 2 * i)) arms.at(start.x + i, start.y - 2 * i, channel) = sums[i];
    }
  }
};

// Everything else, for a tile that leans along `falling`, so that a thread's windows lie on one line.
// A tile of one channel also serves for each channel of any image in turn.
template <i32 Channels>
struct FinishHexagon {
  static constexpr i32 columns = 768, rows = 2 * window_count, rows_out = rows - 2, pitch = columns + 1;
  static constexpr u32 threads = 512, blocks_per_processor = 2;
  static constexpr bool starts_early = true;
  struct Shared {
    float tile[rows * pitch + 3 * Channels];  // a short sweep reads past its end
  };
  View in, arms, out;
  Hexagon hexagon;
  i32 width;  // of a tile in pixels, a multiple of 16; its outermost pixels are not written
  i32 tiles_across;

  WL_DEVICE static i32 widest(const Hexagon& hexagon) {
    return (columns / Channels - hexagon.sweep() - 1) / window_count * window_count;
  }
  WL_DEVICE static ivec2 tiles_for(ivec2 size, i32 width) {
    return {divide_up(size.x + window_count - 1, width - 2), divide_up(size.y, rows_out)};
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    // From the bottom up, as the last arms to be written are still in the cache.
    const auto turn = static_cast<i32>(block.count - 1 - block.index), planes = stride() / Channels,
               tile = turn / planes;
    const Corner corner{{tile % tiles_across * (width - 2) - window_count, tile / tiles_across * rows_out - 1},
                        turn % planes};
    sum_chevrons(block, shared, corner);
    block.sync();
    sweep_chevrons(block, shared);
    add_rhombi(block, shared, corner);
    block.sync();
    store(block, shared, corner);
  }

 private:
  WL_DEVICE i32 stride() const { return Channels == 1 ? in.channels : Channels; }

  struct Corner {
    ivec2 pixel;
    i32 channel;

    WL_DEVICE Corner operator+(i32 columns) const { return {pixel + ivec2(columns, 0), channel}; }
  };

  // A line is every second row of one column of the tile.
  struct Line {
    i32 column, parity, channel;
    ivec2 start;
  };
  WL_DEVICE static Line line_of(i32 index, i32 columns_used, Corner corner) {
    const i32 parity = index >= columns_used ? 1 : 0;
    const auto column = static_cast<u32>(index - parity * columns_used);
    return {static_cast<i32>(column), parity, corner.channel + static_cast<i32>(column % Channels),
            corner.pixel + ivec2(column / Channels, parity)};
  }
  WL_DEVICE static float& value_of(Shared& shared, const Line& line, i32 window, i32 pixels_back = 0) {
    return (shared.tile + (line.parity * pitch + line.column))[2 * window * pitch - pixels_back * Channels];
  }

  WL_DEVICE void sum_chevrons(const simt::Block& block, Shared& shared, Corner corner) const {
    const i32 used = (width + hexagon.sweep() + 1) * Channels, steps = hexagon.steps;
    WL_NO_UNROLL
    for (auto index = static_cast<i32>(block.thread); index < 2 * used; index += threads) {
      const Line line = line_of(index, used, corner + hexagon.chevron_x());
      Windows sums;
      line_sums(in, line.start - Hexagon::falling() * steps, Hexagon::falling(), line.channel, steps, sums);
      WL_UNROLL
      for (i32 i = 0; i < window_count; ++i) value_of(shared, line, i) = sums[i];
    }
    // The upper arms needed only the image.
    simt::await_previous_launch();
    WL_NO_UNROLL
    for (auto index = static_cast<i32>(block.thread); index < 2 * used; index += threads) {
      const Line line = line_of(index, used, corner + hexagon.chevron_x());
      Windows sums;
      along_line(arms, line.start - Hexagon::rising() * steps, Hexagon::falling(), line.channel, window_count,
                 [&](auto from) {
                   auto values = from(0);
                   WL_UNROLL
                   for (float& sum : sums) sum = simt::load_ahead<false>(&values.next());
                 });
      WL_UNROLL
      for (i32 i = 0; i < window_count; ++i) value_of(shared, line, i) += sums[i];
    }
  }

  struct Pixels {
    const float* first;
    i32 taken = 0;
    WL_DEVICE const float& next() { return first[taken++ * Channels]; }
  };

  // A lane takes a row. It works in place, from left to right, as a sum reads only what is to its right.
  WL_DEVICE void sweep_chevrons(const simt::Block& block, Shared& shared) const {
    const i32 sweep = hexagon.sweep(), pieces = width / window_count * Channels;
    WL_NO_UNROLL
    for (i32 round = 0; round < pieces; round += threads / rows) {
      const i32 piece = round + static_cast<i32>(block.warp_index);
      float* first = shared.tile + block.warp().lane * pitch;
      Windows sums = {};
      if (piece < pieces) {
        first += piece / Channels * window_count * Channels + piece % Channels;
        const auto from = [&](i32 pixel) { return Pixels{first + (pixel + 1) * Channels}; };
        window_sums([&](auto use) { use(from); }, sweep, hexagon.edge, sums);
      }
      block.sync();
      if (piece >= pieces) continue;
      WL_UNROLL
      for (i32 i = 0; i < window_count; ++i) first[i * Channels] = sums[i];
    }
  }

  WL_DEVICE void add_rhombi(const simt::Block& block, Shared& shared, Corner corner) const {
    const i32 used = (width + 2) * Channels;
    WL_NO_UNROLL
    for (i32 round = 0; round < 2 * used; round += threads) {
      const i32 index = round + static_cast<i32>(block.thread);
      const Line line = line_of(index, used, corner + hexagon.rhombus_x());
      Windows sums = {};
      if (index < 2 * used) line_sums(arms, line.start, Hexagon::falling(), line.channel, hexagon.steps + 1, sums);
      WL_UNROLL
      for (i32 tap = 0; tap < 3; ++tap) {
        const float weight = hexagon.fill(tap);
        block.sync();
        if (!all_of(index < 2 * used, line.column >= tap * Channels, weight != 0)) continue;
        WL_UNROLL
        for (i32 i = 0; i < window_count; ++i) {
          value_of(shared, line, i, tap) = fmaf(weight, sums[i], value_of(shared, line, i, tap));
        }
      }
    }
  }

  // Each of a column's two threads takes half the rows, and starts at an odd one or an even one.
  WL_DEVICE void store(const simt::Block& block, const Shared& shared, Corner corner) const {
    const i32 used = (width - 2) * Channels;
    WL_NO_UNROLL
    for (auto index = static_cast<i32>(block.thread); index < 2 * used; index += threads) {
      const Line line = line_of(index, used, corner + 1);
      if (line.parity == 0) {
        store_rows<1>(shared, line, line.start);
      } else {
        store_rows<window_count>(shared, line, line.start - ivec2(0, 1));
      }
    }
  }

  // Straight down from a value, the tile's column falls back by a pixel at every even row.
  template <i32 First>
  WL_DEVICE void store_rows(const Shared& shared, const Line& line, ivec2 top) const {
    constexpr i32 last = First + rows_out / 2 - 1;
    const float* column = shared.tile + line.column + Channels;
    const auto value = [&](i32 row) {
      const float above = column[(row - 1) * pitch + (row % 2 == 0 ? Channels : 0)];
      const float below = column[(row + 1) * pitch - (row % 2 == 0 ? 0 : Channels)];
      return fmaf(0.5F, above + below, column[row * pitch]) * hexagon.scale;
    };
    if (all_of(out.holds(top.x + First / 2, top.y + First), out.holds(top.x + last / 2, top.y + last))) {
      auto targets = out.cursor(top + ivec2(First / 2, First), {0, 1}, line.channel);
      WL_UNROLL
      for (i32 row = First; row <= last; ++row) {
        float* target = &targets.next() + (row / 2 - First / 2) * stride();
        simt::store_streaming(target, value(row));
      }
      return;
    }
    WL_NO_UNROLL
    for (i32 row = First; row <= last; ++row) {
      if (out.holds(top.x + row / 2, top.y + row)) out.at(top.x + row / 2, top.y + row, line.channel) = value(row);
    }
  }
};

}  // namespace warpline::bokeh
