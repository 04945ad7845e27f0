#include <deque>

#include "kernels/bokeh/rhombi.h"
#include "kernels/image/bloom.h"
#include "pipelines/bokeh/convolution.h"
#include "pipelines/pass.h"

namespace warpline::bokeh {
namespace {

class Blur final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.input("image", image_, "linear colour");
    pass.param("filter", filter_, {"gaussian", "box", "rhombi"}, "rhombi is a hexagon in two passes");
    pass.param("radius", radius_, Range{0, max_radius},
               "in pixels: a Gaussian's standard deviation, a box's reach past its middle pixel, a hexagon's corners");
    pass.output("output", output_, "the blurred image");
  }

  void check() const override {
    if (filter_ == Filter::gaussian && 2 * deviations * radius_ + 1 > max_kernel_side) {
      throw std::invalid_argument("a Gaussian's 'radius' may be at most 256");
    }
  }

  void prepare(const Context& /*context*/) override {
    const bool gaussian = filter_ == Filter::gaussian && radius_ > 0;
    const auto reach = static_cast<i32>(std::ceil(gaussian                 ? deviations * radius_
                                                  : filter_ == Filter::box ? radius_
                                                                           : 0));
    std::vector<double> weights;
    for (i32 x = -reach; x <= reach; ++x) {
      weights.push_back(gaussian ? std::exp(-0.5 * std::pow(x / radius_, 2)) : least(radius_ + 1 - std::abs(x), 1.0));
    }
    across_ = Convolution(Kernel::normalised({2 * reach + 1, 1}, 1, weights), Method::direct);
    down_ = Convolution(Kernel::normalised({1, 2 * reach + 1}, 1, weights), Method::direct);
  }

  void record(simt::Stream& stream) override {
    output_.set(filter_views(stream, *image_, [&](View in, View out) {
      constexpr double widest_direct_box = 24;
      const Scratch between(stream, in);
      if (filter_ == Filter::rhombi && radius_ > 0.5) {
        const Scratch both(stream, in);
        const Spokes spokes = Spokes::of(static_cast<float>(radius_));
        for_each_value(stream, "blur.spokes", in, BlurSpokes{in, between, both, spokes});
        for_each_value(stream, "blur.rhombi", in, BlurRhombi{between, both, out, spokes});
      } else if (filter_ == Filter::box && radius_ > widest_direct_box) {
        slide_box(stream, in, between, {1, 0});
        slide_box(stream, between, out, {0, 1});
      } else {
        across_.record(stream, in, between);
        down_.record(stream, between, out);
      }
    }));
  }

 private:
  static constexpr double deviations = 4;

  void slide_box(simt::Stream& stream, const View& in, const View& out, ivec2 step) const {
    const auto whole = static_cast<i32>(radius_);
    const auto scale = static_cast<float>(1 / (2 * radius_ + 1)), edge = static_cast<float>(radius_ - whole) * scale;
    View windows = out;
    windows.origin = -step * whole;
    slide_window(stream, "blur.box", {in, windows, step, 2 * whole + 1});
    add_taps(stream, "blur.box",
             AddTaps{in, out, scale}.with(step * (whole + 1), edge).with(-step * (whole + 1), edge));
  }

  enum class Filter : u8 { gaussian, box, rhombi };
  Input<Array> image_;
  Filter filter_ = Filter::gaussian;
  double radius_ = 4;
  Output<Array> output_;
  Convolution across_, down_;
};

class Bloom final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.input("image", image_, "linear colour");
    pass.param("strength", strength_, Range{0, 1}, "the share of the light that is spread");
    pass.param("threshold", threshold_, Range{0, 1e30}, "only what is above this is spread");
    pass.param("radius", radius_, Range{2, 4096}, "of the widest glow, in pixels; it is rounded to a power of two");
    pass.output("output", output_, "the image with its glow");
  }

  void record(simt::Stream& stream) override {
    output_.set(filter_views(stream, *image_, [&](View in, View out) {
      const auto count = static_cast<size_t>(std::lround(std::log2(radius_)));
      std::deque<Scratch> levels;
      for (View larger = in; levels.size() < count; larger = levels.back()) {
        const float threshold = levels.empty() ? threshold_ : 0;
        const View half = levels.emplace_back(stream, View{nullptr, (larger.size + 1) / 2, in.channels});
        for_each_value(stream, "bloom.down", half, image::HalveLight{larger, half, threshold});
      }
      for (size_t i = count - 1; i > 0; --i) {
        for_each_value(stream, "bloom.up", levels[i - 1], image::AddWiderGlow{levels[i], levels[i - 1]});
      }
      for_each_value(stream, "bloom.up", in,
                     image::ApplyGlow{in, levels[0], out, threshold_, strength_, 1 / static_cast<float>(count)});
    }));
  }

 private:
  Input<Array> image_;
  float strength_ = 0.05F, threshold_ = 0, radius_ = 64;
  Output<Array> output_;
};

const Registration<Blur> blur("blur", "A separable Gaussian or box blur, or White's two-pass hexagon of three rhombi");
const Registration<Bloom> bloom("bloom", "Glow around bright light from a pyramid of blurs, with energy kept");

}  // namespace
}  // namespace warpline::bokeh
