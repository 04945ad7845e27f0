#include <algorithm>
#include <array>

#include "pipelines/bokeh/convolution.h"

namespace warpline::bokeh {
namespace {

template <class... Kernels>
struct Variants {
  template <class Kernel>
  static constexpr Banding banding_of{Kernel::band_rows, Kernel::row_step, Kernel::small};
  static constexpr std::array<Banding, sizeof...(Kernels)> all{banding_of<Kernels>...};

  template <class Visit>
  static void with(Banding banding, Visit visit) {
    ((banding == banding_of<Kernels> ? visit(Kernels{}) : void()), ...);
  }
};
using Compiled =
    Variants<ConvolveDirect<1>, ConvolveDirect<5>, ConvolveDirect<9>, ConvolveDirect<13>, ConvolveDirect<17>,
             ConvolveDirect<7, 2>, ConvolveDirect<7, 2, true>, ConvolveDirect<7, 1, true>, ConvolveDirect<9, 1, true>,
             ConvolveDirect<13, 1, true>, ConvolveDirect<17, 1, true>>;

i32 bands_of(const Taps& taps, Banding banding) { return divide_up(taps.size().y / banding.row_step, banding.rows); }

// For each value of the image.
double cost_with(const Taps& taps, Banding banding) {
  constexpr double memory = 1.5, staging = 1.3, load = 0.07, product = 0.034;
  if (banding.row_step != 1 && !taps.has_mean_rows) return 1e30;
  const i32 width = taps.size().x;
  const bool small = width <= BandedTaps::chunk_width && bands_of(taps, banding) == 1 && taps.channels() == 1;
  if (banding.small && !small) return 1e30;
  const double band =
      staging * divide_up(width, BandedTaps::chunk_width) + width * greatest(2 * load, load + product * banding.rows);
  return memory + bands_of(taps, banding) * band * (banding.small ? 0.95 : 1);
}

Banding best_banding(const Taps& taps) {
  return std::ranges::min(Compiled::all, {}, [&](Banding banding) { return cost_with(taps, banding); });
}

}  // namespace

double DirectConvolver::cost(const Taps& taps, const View& image) {
  return cost_with(taps, best_banding(taps)) * busy_count(image);
}

DirectConvolver::DirectConvolver(simt::Device& device, const Taps& taps) : banding_(best_banding(taps)) {
  const i32 rows = banding_.rows, step = banding_.row_step;
  const i32 bands = bands_of(taps, banding_);
  std::vector<float> weights;
  for (i32 column = 0; column < bands * taps.size().x; ++column) {
    const ivec2 top(column % taps.size().x, column / taps.size().x * rows * step + step - 1);
    for (i32 channel = 0; channel < taps.channels(); ++channel) {
      for (i32 row = 0; row < BandedTaps::run_length(rows); ++row) {
        weights.push_back(row < rows ? taps.at(top + ivec2(0, row * step), channel) : 0);
      }
    }
  }
  weights_ = device.upload(weights);
  if (banding_.small) small_weights_ = weights;
  taps_ = {weights_.data(), taps.first, taps.size().x, bands, taps.channels()};
}

void DirectConvolver::record_tiles(simt::Stream& stream, std::string_view name, const View& in, const View& out,
                                   const u32* wanted) const {
  const DirectTiles tiles = DirectTiles::of(in);
  Compiled::with(banding_, [&](auto kernel) {
    kernel = {in, out, taps_, tiles, wanted};
    std::ranges::copy(small_weights_, kernel.small_weights);
    stream.launch(name, least<u32>(tiles.count, kernel.blocks_per_processor * stream.device().processors()), kernel);
  });
}

}  // namespace warpline::bokeh
