// Direct convolution with a kernel that is a few parallel lines. A thread makes 32 outputs along such a line, from a
// window of values that slides through its registers. Lines along rows run down the columns of a transposed image.
#pragma once

#include "kernels/bokeh/line_sums.h"
#include "kernels/simt/block.h"

namespace warpline::bokeh {

// Weight i of a line multiplies the pixel at the offset `first` + i * `step`.
struct LineTaps {
  static constexpr i32 chunk = 16;
  const ivec2* firsts;
  const Aligned4* weights;  // each line is padded with zeros to whole chunks
  i32 lines, chunks;
  ivec2 step;  // down, and at most one pixel aside
};

struct ConvolveLines {
  static constexpr i32 outputs = 32, chunk = LineTaps::chunk;
  static constexpr u32 threads = 96;  // whole pixels, for any number of channels
  static constexpr u32 blocks_per_processor = 5;
  struct Shared {
    float sums[threads][outputs + 11];  // staggers the channels over the banks
  };
  View in, out;
  LineTaps taps;
  const float* addend;  // laid out as `out`; or null
  bool transposes;      // only for lines that run straight down, and with no addend

  // Lines that slant start beside the image.
  WL_DEVICE ivec2 tiles() const {
    return {divide_up<i32>((in.size.x + glm::abs(taps.step.x) * (outputs - 1)) * in.channels, threads),
            divide_up(in.size.y, outputs * taps.step.y) * taps.step.y};
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const auto index = static_cast<i32>(block.index), row = index / tiles().x, rise = taps.step.y;
    const View::Place place = in.place(index % tiles().x * threads + block.thread);
    const ivec2 start(place.x - greatest(taps.step.x, 0) * (outputs - 1), row / rise * rise * outputs + row % rise);
    const auto for_each_inside = [&](auto visit) {
      WL_UNROLL
      for (i32 i = 0; i < outputs; ++i) {
        const ivec2 at = start + taps.step * i;
        if (out.holds(at.x, at.y)) visit(i, at.y * out.pitch() + at.x * out.channels + place.channel);
      }
    };
    float sums[outputs] = {};
    if (addend != nullptr) for_each_inside([&](i32 i, i32 at) { sums[i] = addend[at]; });
    WL_NO_UNROLL
    for (i32 line = 0; line < taps.lines; ++line) {
      add_line(start + taps.firsts[line], place.channel, taps.weights + line * taps.chunks * (chunk / 4), sums);
    }
    if (transposes) {
      WL_UNROLL
      for (i32 i = 0; i < outputs; ++i) shared.sums[block.thread][i] = sums[i];
      block.sync();
      store_transposed(block, shared, {in.place(index % tiles().x * threads).x, start.y});
    } else {
      for_each_inside([&](i32 i, i32 at) { out.data[at] = sums[i]; });
    }
  }

 private:
  template <i32 Count>
  WL_DEVICE void load(ivec2 start, i32 channel, float* values) const {
    along_line(in, start, taps.step, channel, Count, [&](auto from) {
      auto cursor = from(0);
      WL_UNROLL
      for (i32 i = 0; i < Count; ++i) values[i] = cursor.next();
    });
  }

  WL_DEVICE void add_line(ivec2 at, i32 channel, const Aligned4* weights, float (&sums)[outputs]) const {
    float window[outputs - 1 + chunk];
    load<outputs - 1 + chunk>(at, channel, window);
    WL_NO_UNROLL
    for (i32 done = 1;; ++done, weights += chunk / 4) {
      Aligned4 fours[chunk / 4];
      WL_UNROLL
      for (i32 i = 0; i < chunk / 4; ++i) fours[i] = weights[i];
      WL_UNROLL
      for (i32 tap = 0; tap < chunk; ++tap) {
        const float weight = fours[tap / 4].value[tap % 4];
        if (weight == 0) continue;  // it might meet a NaN
        WL_UNROLL
        for (i32 i = 0; i < outputs; ++i) sums[i] = fmaf(weight, window[i + tap], sums[i]);
      }
      if (done == taps.chunks) return;
      WL_UNROLL
      for (i32 i = 0; i < outputs - 1; ++i) window[i] = window[i + chunk];
      load<chunk>(at + taps.step * (outputs - 1 + done * chunk), channel, window + outputs - 1);
    }
  }

  // The outputs of one pixel's columns are written side by side.
  WL_DEVICE void store_transposed(const simt::Block& block, const Shared& shared, ivec2 corner) const {
    const i32 pixels = least(in.place(threads).x, in.size.x - corner.x);
    WL_NO_UNROLL
    for (u32 column = block.thread; column < outputs * static_cast<u32>(in.channels); column += threads) {
      const View::Place place = in.place(column);
      if (corner.y + place.x >= in.size.y) break;
      auto targets = out.cursor({corner.y + place.x, corner.x}, {0, 1}, place.channel);
      for (i32 x = 0; x < pixels; ++x) targets.next() = shared.sums[x * in.channels + place.channel][place.x];
    }
  }
};

}  // namespace warpline::bokeh
