#include <array>
#include <bit>

#include "kernels/bokeh/spans.h"
#include "pipelines/bokeh/convolution.h"

namespace warpline::bokeh {
namespace {

struct Spans {
  std::vector<SpanTerm> taps, heads, tails, middle_rows, middle_blocks;
  i32 levels = 0;

  explicit Spans(const Taps& kernel) {
    for (i32 x = 0; x < kernel.size().x; ++x) {
      for (i32 y = 0, end = 1; y < kernel.size().y; y = end++) {
        const float weight = kernel.at({x, y}, 0);
        while (end < kernel.size().y && kernel.at({x, end}, 0) == weight) ++end;
        if (weight != 0) add(kernel.first.x + x, kernel.first.y + y, kernel.first.y + end, weight);
      }
    }
  }

  void add(i32 x, i32 y, i32 end, float weight) {
    if (end - y < span_outputs) {
      for (; y < end; ++y) taps.push_back({{x, y}, weight});
      return;
    }
    heads.push_back({{x, y}, weight});
    tails.push_back({{x, end}, weight});
    for (y += span_outputs - 1; y < end;) {
      if (y % span_outputs != 0 || end - y < span_outputs) {
        middle_rows.push_back({{x, y++}, weight});
        continue;
      }
      const i32 level = least<i32>(std::bit_width<u32>((end - y) / span_outputs), BlockSums::max_levels) - 1;
      middle_blocks.push_back({{x, y / span_outputs}, weight, level});
      levels = greatest(levels, level + 1);
      y += span_outputs << level;
    }
  }
};

class SpanConvolver final : public Convolver {
 public:
  SpanConvolver(simt::Device& device, const Taps& taps) {
    const Spans spans(taps);
    lists_ = {device.upload(spans.taps), device.upload(spans.heads), device.upload(spans.tails),
              device.upload(spans.middle_rows), device.upload(spans.middle_blocks)};
    levels_ = spans.levels;
    reach_ = taps.first.y + ivec2(0, taps.size().y - 1);
    blocks_above_ = divide_up(greatest(-taps.first.y, 0), span_outputs);
  }

  void record(simt::Stream& stream, const View& in, const View& out) const override {
    // The last block lies wholly below the image, like all that follow it.
    View blocks{nullptr, {in.size.x, blocks_above_ + divide_up(in.size.y, span_outputs) + 1}, in.channels};
    blocks.origin.y = -blocks_above_;
    const auto memory = stream.allocate<float>(blocks.count() * levels_);
    blocks.data = memory.data();
    for (i32 level = 0; level < levels_; ++level) {
      for_each_value(stream, "bokeh.blocks", blocks, SumBlocks{in, {blocks}, level});
    }
    const auto list = [&](size_t i) { return SpanTerms{lists_[i].data(), lists_[i].data() + lists_[i].size()}; };
    const ConvolveSpans convolve{in, out, {blocks}, reach_, list(0), list(1), list(2), list(3), list(4)};
    for_each_value(stream, "bokeh.spans", convolve.extent(), convolve);
  }

 private:
  std::array<simt::Buffer<SpanTerm>, 5> lists_;
  i32 levels_, blocks_above_;
  ivec2 reach_;
};

}  // namespace

double spans_cost(const Taps& taps, const View& image) {
  constexpr double memory = 4, load = 0.25;
  const Spans spans(taps);
  const size_t loads =
      spans.taps.size() + 2 * spans.heads.size() + (spans.middle_rows.size() + spans.middle_blocks.size()) / 3;
  return (memory + load * static_cast<double>(loads)) * busy_count(image);
}

std::unique_ptr<Convolver> make_spans(simt::Device& device, const Taps& taps) {
  return std::make_unique<SpanConvolver>(device, taps);
}

}  // namespace warpline::bokeh
