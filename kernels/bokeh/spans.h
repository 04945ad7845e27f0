// Convolution by the vertical spans of equal weight in a kernel, at a cost that follows its outline and not its area.
//
// A thread makes eight outputs of a column. A span's eight windows share their middle, and differ by a suffix of the
// seven values before it and a prefix of the seven after. Those are gathered over all spans, and summed up once.
// Nothing is subtracted.
#pragma once

#include "kernels/image/view.h"

namespace warpline::bokeh {

using image::View;

inline constexpr i32 span_outputs = 8;

// Level l holds the sum of 2^l blocks of eight rows, starting at each block.
struct BlockSums {
  static constexpr i32 max_levels = 8;
  View first_level;
  WL_DEVICE View level(i32 index) const {
    View view = first_level;
    view.data += index * first_level.count();
    return view;
  }
};

struct SumBlocks {
  View in;
  BlockSums sums;
  i32 level;

  WL_DEVICE void operator()(i32 x, i32 block, i32 channel) const {
    float sum = 0;
    if (level == 0) {
      WL_UNROLL
      for (i32 i = 0; i < span_outputs; ++i) sum += in.nearest(x, block * span_outputs + i, channel);
    } else {
      const View halves = sums.level(level - 1);
      sum = halves.nearest(x, block, channel) + halves.nearest(x, block + (1 << (level - 1)), channel);
    }
    sums.level(level).at(x, block, channel) = sum;
  }
};

// A weighted value, at an offset from a thread's first output.
struct alignas(16) SpanTerm {
  ivec2 offset;
  float weight;
  i32 level;  // of a block sum, whose offset is in blocks
};

struct SpanTerms {
  const SpanTerm* first;
  const SpanTerm* last;
  WL_DEVICE const SpanTerm* begin() const { return first; }
  WL_DEVICE const SpanTerm* end() const { return last; }
};

struct ConvolveSpans {
  View in, out;
  BlockSums blocks;
  ivec2 reach;     // the kernel's first and last rows, as offsets
  SpanTerms taps;  // outside any span, such as those of an anti-aliased edge
  SpanTerms heads, tails, middle_rows, middle_blocks;

  WL_DEVICE View extent() const { return {nullptr, {in.size.x, divide_up(in.size.y, span_outputs)}, in.channels}; }

  WL_DEVICE void operator()(i32 x, i32 block, i32 channel) const {
    const ivec2 top(x, block * span_outputs);
    float sums[span_outputs], suffixes[span_outputs - 1], prefixes[span_outputs - 1], middle[1];
    gather(taps, top, channel, sums);
    gather(heads, top, channel, suffixes);
    gather(tails, top, channel, prefixes);
    gather(middle_rows, top, channel, middle);
    float shared = 0;
    for (const SpanTerm term : middle_blocks) {
      shared = fmaf(term.weight, blocks.level(term.level).nearest(x + term.offset.x, block + term.offset.y, channel),
                    shared);
    }
    shared += middle[0];
    float suffix = 0;
    WL_UNROLL
    for (i32 i = span_outputs - 2; i >= 0; --i) sums[i] += suffix += suffixes[i];
    WL_UNROLL
    for (i32 i = 0; i < span_outputs; ++i) {
      if (i > 0) shared += prefixes[i - 1];
      if (top.y + i < out.size.y) out.at(x, top.y + i, channel) = sums[i] + shared;
    }
  }

 private:
  // Four terms at a time, so that more loads are under way.
  template <i32 Count, class From>
  WL_DEVICE static void add_terms(SpanTerms terms, float (&sums)[Count], From from) {
    const auto add = [&](const SpanTerm term) {
      auto values = from(term.offset);
      WL_UNROLL
      for (float& sum : sums) sum = fmaf(term.weight, values.next(), sum);
    };
    WL_NO_UNROLL
    for (; terms.last - terms.first >= 4; terms.first += 4) {
      WL_UNROLL
      for (i32 i = 0; i < 4; ++i) add(terms.first[i]);
    }
    WL_NO_UNROLL
    for (const SpanTerm term : terms) add(term);
  }

  // In batches: one running sum of a long list would break the accuracy rule.
  template <i32 Count>
  WL_DEVICE void gather(SpanTerms terms, ivec2 top, i32 channel, float (&totals)[Count]) const {
    constexpr i64 batch = 1024;
    WL_UNROLL
    for (float& total : totals) total = 0;
    while (terms.first != terms.last) {
      const SpanTerms some{terms.first, terms.first + least<i64>(batch, terms.last - terms.first)};
      float sums[Count] = {};
      if (all_of(top.y + reach.x >= 0, top.y + span_outputs + reach.y <= in.size.y)) {
        add_terms(some, sums, [&](ivec2 offset) {
          return simt::Strided<const float>{
              in.data + ((top.y + offset.y) * in.pitch() + in.nearest_column(top.x + offset.x, channel)), in.pitch()};
        });
      } else {
        add_terms(some, sums, [&](ivec2 offset) { return image::ClampingCursor{in, top + offset, {0, 1}, channel}; });
      }
      WL_UNROLL
      for (i32 i = 0; i < Count; ++i) totals[i] += sums[i];
      terms.first = some.last;
    }
  }
};

}  // namespace warpline::bokeh
