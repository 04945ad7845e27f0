// Convolution with a kernel that is a few parallel lines, in any of several directions.
#pragma once

#include "kernels/bokeh/lines.h"
#include "pipelines/bokeh/images.h"

namespace warpline::bokeh {

// A weight, and the offset of the pixel that it multiplies.
struct Term {
  ivec2 offset;
  double weight;
};

class LineFilter {
 public:
  LineFilter() = default;
  // The terms lie on lines along `step`, which leads down and at most one pixel aside.
  LineFilter(simt::Device& device, const std::vector<Term>& terms, ivec2 step = {0, 1});

  // `addend` is laid out as `out`, and may be it.
  void apply(simt::Stream& stream, const View& in, const View& out, const float* addend = nullptr) const;
  // For lines that run straight down. Twice over, this filters both columns and rows.
  void apply_and_transpose(simt::Stream& stream, const View& in, const View& out) const;

 private:
  simt::Buffer<ivec2> firsts_;
  simt::Buffer<Aligned4> weights_;
  LineTaps taps_{};
};

inline View transposed(const View& view) { return {view.data, {view.size.y, view.size.x}, view.channels}; }

}  // namespace warpline::bokeh
