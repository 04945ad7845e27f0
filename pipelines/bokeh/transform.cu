#include <algorithm>
#include <numbers>

#include "kernels/bokeh/transform.h"
#include "pipelines/bokeh/convolution.h"

namespace warpline::bokeh {
namespace {

// A kernel too large for a tile is cut into pieces of one size, whose results are added.
struct Pieces {
  ivec2 count, size;

  Pieces(ivec2 kernel, ivec2 pieces)
      : count(pieces), size(divide_up(kernel.x, pieces.x), divide_up(kernel.y, pieces.y)) {}

  // The outputs that a tile gives.
  ivec2 step() const { return ivec2(strip_width, fft_length) - size + 1; }
  ivec2 tiles(const View& image) const { return (image.size + step() - 1) / step(); }
  i32 rows_in(const View& image) const { return image.size.y + size.y - 1; }
  i32 total() const { return count.x * count.y; }
  ivec2 corner(i32 piece) const { return ivec2(piece % count.x, piece / count.x) * size; }

  double cost(const View& image) const {
    constexpr double launches = 1e7, row_point = 26, column_point = 5;
    const double points = row_point * rows_in(image) + column_point * tiles(image).y * fft_length;
    return total() * (launches + points * tiles(image).x * fft_length * image.channels);
  }
};

Pieces best_pieces(ivec2 kernel, const View& image) {
  const ivec2 fewest(divide_up(kernel.x, strip_width - 64), divide_up(kernel.y, fft_length - 32));
  std::vector<Pieces> choices;
  for (i32 y = fewest.y; y <= 2 * fewest.y; ++y) {
    for (i32 x = fewest.x; x <= 2 * fewest.x; ++x) choices.emplace_back(kernel, ivec2(x, y));
  }
  return std::ranges::min(choices, {}, [&](const Pieces& pieces) { return pieces.cost(image); });
}

Complex root_of_unity(i32 power, i32 order) {
  const double angle = 2 * std::numbers::pi * power / order;
  return {std::cos(angle), std::sin(angle)};
}

class FftConvolver final : public Convolver {
 public:
  FftConvolver(simt::Device& device, const Taps& taps, const View& image)
      : pieces_(best_pieces(taps.size(), image)), first_(taps.first), redo_(device, taps) {
    std::vector<Complex> roots(Roots::count);
    for (i32 i = 0; i < Roots::count; ++i) roots[i] = root_of_unity(i, 1024);
    root_memory_ = device.upload(roots);
    roots_.of_1024 = root_memory_.data();
    for (i32 i = 0; i < fft_radix; ++i) roots_.of_64[i] = root_of_unity(i, 64);
    make_filters(device, taps);
  }

  void record(simt::Stream& stream, const View& in, const View& out) const override {
    const ivec2 tiles = pieces_.tiles(in), step = pieces_.step();
    Spectra spectra{nullptr, pieces_.rows_in(in), in.channels};
    // As many strips at once as fit in the memory of three images.
    const size_t strip_points = static_cast<size_t>(spectra.rows) * fft_length * in.channels;
    const size_t fitting = greatest<size_t>(3 * in.count() * sizeof(float) / (strip_points * sizeof(Complex)), 1);
    const i32 at_once = divide_up(tiles.x, divide_up(tiles.x, static_cast<i32>(fitting)));
    const auto points = stream.allocate<Complex>(strip_points * at_once);
    spectra.points = points.data();
    const RowLayout rows_in{spectra, roots_, spectra.rows}, rows_out{spectra, roots_, in.size.y};
    const i32 warps_in_strip = rows_in.blocks_in_strip() * RowLayout::warps;
    const auto of_warps = stream.allocate<Magnitudes>(warps_in_strip * at_once);
    const auto of_tiles = stream.allocate<Magnitudes>(tiles.y * at_once);
    const DirectTiles direct_tiles = DirectTiles::of(in);
    const auto failed = stream.allocate<u32>(direct_tiles.count);
    stream.for_each("bokeh.bound", failed.size(), ClearFlags{failed.data()});

    for (i32 first_strip = 0; first_strip < tiles.x; first_strip += at_once) {
      const i32 strips = least(at_once, tiles.x - first_strip), left = first_strip * step.x;
      for (i32 piece = 0; piece < pieces_.total(); ++piece) {
        const ivec2 first = first_ + pieces_.corner(piece) + ivec2(left, 0);
        stream.launch("bokeh.rows", strips * rows_in.blocks_in_strip(),
                      TransformRows{rows_in, in, first, step.x, of_warps.data()});
        stream.launch(
            "bokeh.bound", strips * tiles.y,
            MeasureTiles{of_warps.data(), of_tiles.data(), warps_in_strip, tiles.y, step.y, in.channels, piece > 0});
        Spectra filter = filters_;
        filter.points = filters_.at(piece, 0, 0, 0);
        stream.launch("bokeh.columns", strips * in.channels * Spectra::groups,
                      FilterColumns{spectra, filter, roots_.of_1024, in.size.y, step.y});
        const ErrorBound bound{piece + 1 == pieces_.total() ? of_tiles.data() : nullptr,
                               tiles.y,
                               step.y,
                               error_per_magnitude_,
                               least_weight_,
                               failed.data(),
                               direct_tiles};
        stream.launch("bokeh.restore", strips * rows_out.blocks_in_strip(),
                      RestoreRows{rows_out, out, left, step.x, piece > 0, bound});
      }
    }
    redo_.record_tiles(stream, "bokeh.redo", in, out, failed.data());
  }

 private:
  // The pieces go side by side, one in each strip, through the same kernels as an image.
  void make_filters(simt::Device& device, const Taps& taps) {
    const i32 channels = taps.channels();
    View padded{nullptr, {strip_width * pieces_.total(), fft_length}, channels};
    std::vector<float> values(padded.count());
    padded.data = values.data();
    std::vector<double> norms(channels);
    for (i32 plane = 0; plane < pieces_.total() * channels; ++plane) {
      const i32 piece = plane / channels, channel = plane % channels;
      double squares = 0;
      for (i32 i = 0; i < pieces_.size.x * pieces_.size.y; ++i) {
        const ivec2 index(i % pieces_.size.x, i / pieces_.size.x);
        const float weight = taps.at(pieces_.corner(piece) + index, channel);
        squares += double{weight} * weight;
        if (weight != 0) least_weight_ = least<double>(least_weight_, std::abs(weight));
        // Taps reach forwards, so they wrap around; along a row, what wraps changes its sign.
        padded.at(piece * strip_width + (strip_width - index.x) % strip_width, (fft_length - index.y) % fft_length,
                  channel) = index.x == 0 ? weight : -weight;
      }
      norms[channel] += std::sqrt(squares);
    }
    // Percival (2003) bounds the error of each result by a small multiple of the rounding unit, times the two
    // Euclidean norms. The multiple here allows for three transforms whose twiddles are powers made by multiplying.
    error_per_magnitude_ = 0x1p-44 * std::ranges::max(norms) * std::sqrt(strip_width * fft_length);

    const auto on_device = device.upload(values);
    padded.data = on_device.data();
    filter_memory_ = device.allocate<Complex>(padded.count() / 2);
    filters_ = {filter_memory_.data(), fft_length, channels};
    simt::Stream stream(device.shared_from_this());
    stream.run([&] {
      const RowLayout rows{filters_, roots_, fft_length};
      const i32 blocks = pieces_.total() * rows.blocks_in_strip();
      const auto unused = stream.allocate<Magnitudes>(blocks * RowLayout::warps);
      stream.launch("bokeh.rows", blocks, TransformRows{rows, padded, ivec2(0), strip_width, unused.data()});
      stream.launch("bokeh.columns", pieces_.total() * channels * Spectra::groups,
                    FilterColumns{filters_, {}, roots_.of_1024, fft_length, fft_length});
    });
  }

  Pieces pieces_;
  ivec2 first_;
  DirectConvolver redo_;
  simt::Buffer<Complex> root_memory_, filter_memory_;
  Roots roots_{};
  Spectra filters_{};
  double error_per_magnitude_ = 0, least_weight_ = 1;
};

}  // namespace

double fft_cost(const Taps& taps, const View& image) { return best_pieces(taps.size(), image).cost(image); }

std::unique_ptr<Convolver> make_fft(simt::Device& device, const Taps& taps, const View& image) {
  return std::make_unique<FftConvolver>(device, taps, image);
}

}  // namespace warpline::bokeh
