#include "pipelines/bokeh/convolution.h"

#include <algorithm>

namespace warpline::bokeh {
namespace {

Method quickest(const Kernel& kernel, const Taps& taps, const View& image) {
  std::vector<std::pair<double, Method>> costs{{DirectConvolver::cost(taps, image), Method::direct},
                                               {fft_cost(taps, image), Method::fft}};
  if (kernel.channels == 1) costs.emplace_back(spans_cost(taps, image), Method::spans);
  if (suits_lines(taps)) costs.emplace_back(lines_cost(taps, image), Method::lines);
  if (kernel.hexagon) costs.emplace_back(hexagon_cost(image), Method::hexagon);
  return std::ranges::min(costs).second;
}

}  // namespace

Convolution::Convolution(Kernel kernel, Method method) : kernel_(std::move(kernel)), method_(method) {
  if (method == Method::spans && kernel_.channels != 1) {
    throw std::runtime_error("the method 'spans' needs a kernel with one channel");
  }
  if (method == Method::lines && !suits_lines(Taps(kernel_))) {
    throw std::runtime_error("the method 'lines' needs a kernel with one channel and at most 8,196 weights");
  }
  if (method == Method::hexagon && !kernel_.hexagon) {
    throw std::runtime_error("the method 'hexagon' needs the plain aperture 'hexagon', with a radius of 7 or more");
  }
}

void Convolution::record(simt::Stream& stream, const View& in, const View& out) {
  if (const glm::ivec3 shape(in.size, in.channels); shape != shape_) {
    simt::Device& device = stream.device();
    const Taps taps(kernel_.for_channels(in.channels));
    const Method method = method_ == Method::automatic ? quickest(kernel_, taps, in) : method_;
    if (method == Method::hexagon && kernel_.hexagon) {
      convolver_ = make_hexagon(*kernel_.hexagon);
    } else if (method == Method::spans) {
      convolver_ = make_spans(device, taps);
    } else if (method == Method::lines) {
      convolver_ = make_lines(device, taps);
    } else if (method == Method::fft) {
      convolver_ = make_fft(device, taps, in);
    } else {
      convolver_ = std::make_unique<DirectConvolver>(device, taps);
    }
    shape_ = shape;
  }
  convolver_->record(stream, in, out);
}

}  // namespace warpline::bokeh
