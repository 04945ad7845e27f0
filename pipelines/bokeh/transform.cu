#include <algorithm>
#include <numbers>

#include "kernels/bokeh/transform.h"
#include "pipelines/bokeh/convolution.h"

namespace warpline::bokeh {
namespace {

// A kernel too large for a tile is cut into pieces of one size, whose results are added. They are numbered column by
// column, and a column of them shares the transforms of the rows.
struct Pieces {
  ivec2 count, size;

  Pieces(ivec2 kernel, ivec2 pieces)
      : count(pieces), size(divide_up(kernel.x, pieces.x), divide_up(kernel.y, pieces.y)) {}

  // The outputs that a tile gives.
  ivec2 step() const { return ivec2(strip_width, fft_length) - size + 1; }
  ivec2 tiles(const View& image) const { return (image.size + step() - 1) / step(); }
  i32 rows_in(const View& image) const { return image.size.y + count.y * size.y - 1; }
  i32 total() const { return count.x * count.y; }
  ivec2 corner(i32 piece) const { return ivec2(piece / count.y, piece % count.y) * size; }

  double cost(const View& image) const {
    constexpr double launches = 1.5e7, row_point = 18, column_point = 5.4;
    constexpr i32 fewest_busy_planes = 8;
    const i32 planes = tiles(image).x * image.channels;
    const double columns = column_point * (count.y + 1) * tiles(image).y * fft_length;
    return count.x *
           (launches +
            (row_point * rows_in(image) * planes + columns * greatest(planes, fewest_busy_planes)) * fft_length);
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

// Remakes the results that the transform doubts: from the few values that reach them, or else whole tiles directly.
class Mender {
 public:
  Mender(simt::Device& device, const Taps& taps)
      : weights_(device.upload(taps.mirrored.weights)),
        taps_{weights_.data(), taps.size(), taps.channels(), taps.first},
        direct_(device, taps) {
    std::vector<TapRun> runs;
    for (i32 x = 0; x < taps.size().x; ++x) {
      for (i32 y = 0, end = -1; y < taps.size().y; ++y) {
        const float* pixel = &taps.mirrored.weights[(y * taps.size().x + x) * taps.channels()];
        if (std::all_of(pixel, pixel + taps.channels(), [](float weight) { return weight == 0; })) continue;
        if (y != end) runs.push_back({taps.first.x + x, y});
        runs.back().end = end = y + 1;
      }
    }
    runs_ = device.upload(runs);
  }

  void record(simt::Stream& stream, const View& in, const View& out, const Doubts& doubts) const {
    // Past a share of the kernel's area, direct convolution is quicker. A longer sum could break the accuracy rule.
    const i32 most_products = least(64 + taps_.size.x * taps_.size.y / 8, 4096);
    const i32 bands = divide_up(in.size.y, DirectTiles::rows) + divide_up(taps_.size.y - 1, DirectTiles::rows);
    const auto words = stream.allocate<u32>(static_cast<size_t>(bands) * in.pitch());
    const LitValues lit{words.data(), taps_.origin.y, bands};
    stream.launch_resident("bokeh.mend", divide_up<size_t>(words.size(), MarkLit::threads), MarkLit{in, lit, doubts});
    stream.launch_resident(
        "bokeh.mend", doubts.tiles.count,
        MendDoubts{in, out, lit, doubts, taps_, runs_.data(), static_cast<i32>(runs_.size()), most_products});
    direct_.record_tiles(stream, "bokeh.redo", in, out, doubts.flags);
  }

 private:
  simt::Buffer<float> weights_;
  View taps_;
  simt::Buffer<TapRun> runs_;
  DirectConvolver direct_;
};

class FftConvolver final : public Convolver {
 public:
  FftConvolver(simt::Device& device, const Taps& taps, const View& image)
      : pieces_(best_pieces(taps.size(), image)), first_(taps.first), mender_(device, taps) {
    std::vector<Complex> roots(Roots::count);
    for (i32 i = 0; i < Roots::count; ++i) roots[i] = root_of_unity(i, 1024);
    root_memory_ = device.upload(roots);
    roots_.of_1024 = root_memory_.data();
    for (i32 i = 0; i < fft_radix; ++i) roots_.of_64[i] = root_of_unity(i, 64);
    make_filters(device, taps);
  }

  void record(simt::Stream& stream, const View& in, const View& out) const override {
    const DirectTiles direct_tiles = DirectTiles::of(in);
    const auto flags = stream.allocate<u32>(direct_tiles.count + 1);
    const Doubts doubts{direct_tiles, flags.data()};
    transform(stream, in, out, doubts);
    mender_.record(stream, in, out, doubts);
  }

 private:
  void transform(simt::Stream& stream, const View& in, const View& out, const Doubts& doubts) const {
    const ivec2 tiles = pieces_.tiles(in), step = pieces_.step(), count = pieces_.count;
    Spectra spectra{nullptr, pieces_.rows_in(in), in.channels};
    // As many strips at once as fit in the memory of three images.
    const size_t strip_points = static_cast<size_t>(spectra.rows) * fft_length * in.channels;
    const size_t fitting = greatest<size_t>(3 * in.count() * sizeof(float) / (strip_points * sizeof(Complex)), 1);
    const i32 at_once = divide_up(tiles.x, divide_up(tiles.x, static_cast<i32>(fitting)));
    const auto points = stream.allocate<Complex>(strip_points * at_once);
    spectra.points = points.data();
    const i32 warps_in_strip = RowLayout{spectra, roots_, spectra.rows}.blocks_in_strip() * RowLayout::warps;
    const auto peaks = stream.allocate<u32>(warps_in_strip * at_once);
    const auto trusted = stream.allocate<float>(tiles.y * at_once);

    for (i32 first_strip = 0; first_strip < tiles.x; first_strip += at_once) {
      const i32 strips = least(at_once, tiles.x - first_strip), left = first_strip * step.x;
      const RowLayout rows_in{spectra, roots_, spectra.rows, strips}, rows_out{spectra, roots_, in.size.y, strips};
      for (i32 column = 0; column < count.x; ++column) {
        const ivec2 first = first_ + ivec2(left + column * pieces_.size.x, 0);
        stream.launch("bokeh.rows", rows_in.blocks(), TransformRows{rows_in, in, first, step.x, peaks.data()});
        Spectra filter = filters_;
        filter.points = filters_.at(column * count.y, 0, 0, 0);
        const auto filter_columns = [&]<class Kernel>(Kernel /*type*/) {
          stream.launch("bokeh.columns", strips * in.channels * Spectra::groups,
                        Kernel{spectra, filter, roots_.of_1024, in.size.y, step.y, count.y, pieces_.size.y});
        };
        count.y > 1 ? filter_columns(FilterColumns<true>{}) : filter_columns(FilterColumns<false>{});
        stream.launch("bokeh.bound", strips * tiles.y,
                      BoundTiles{peaks.data(), trusted.data(), warps_in_strip, tiles.y, step.y,
                                 fft_length + (count.y - 1) * pieces_.size.y, in.channels, errors_per_norm_[column],
                                 column > 0, doubts.flags, first_strip + column == 0 ? doubts.tiles.count + 1U : 0});
        stream.launch("bokeh.restore", rows_out.blocks(),
                      RestoreRows{rows_out, out, left, step.x, column > 0,
                                  column + 1 == count.x ? trusted.data() : nullptr, tiles.y, step.y, doubts});
      }
    }
  }

  // The pieces go side by side, one in each strip, through the same kernels as an image.
  void make_filters(simt::Device& device, const Taps& taps) {
    const i32 channels = taps.channels();
    View padded{nullptr, {strip_width * pieces_.total(), fft_length}, channels};
    std::vector<float> values(padded.count());
    padded.data = values.data();
    std::vector<double> norms(pieces_.count.x * channels);
    for (i32 plane = 0; plane < pieces_.total() * channels; ++plane) {
      const i32 piece = plane / channels, channel = plane % channels;
      double squares = 0;
      for (i32 i = 0; i < pieces_.size.x * pieces_.size.y; ++i) {
        const ivec2 index(i % pieces_.size.x, i / pieces_.size.x);
        const float weight = taps.at(pieces_.corner(piece) + index, channel);
        squares += double{weight} * weight;
        // Taps reach forwards, so they wrap around; along a row, what wraps changes its sign.
        padded.at(piece * strip_width + (strip_width - index.x) % strip_width, (fft_length - index.y) % fft_length,
                  channel) = index.x == 0 ? weight : -weight;
      }
      norms[piece / pieces_.count.y * channels + channel] += std::sqrt(squares);
    }
    // Percival (2003) bounds the error of each result by a small multiple of the rounding unit, times the two
    // Euclidean norms. The multiple here allows for three transforms whose twiddles are powers made by multiplying.
    for (i32 column = 0; column < pieces_.count.x; ++column) {
      errors_per_norm_.push_back(0x1p-44 * std::ranges::max(std::span(norms).subspan(column * channels, channels)));
    }

    const auto on_device = device.upload(values);
    padded.data = on_device.data();
    filter_memory_ = device.allocate<Complex>(padded.count() / 2);
    filters_ = {filter_memory_.data(), fft_length, channels};
    simt::Stream stream(device.shared_from_this());
    stream.run([&] {
      const RowLayout rows{filters_, roots_, fft_length, pieces_.total()};
      const auto unused = stream.allocate<u32>(rows.blocks() * RowLayout::warps);
      stream.launch("bokeh.rows", rows.blocks(), TransformRows{rows, padded, ivec2(0), strip_width, unused.data()});
      stream.launch("bokeh.columns", pieces_.total() * channels * Spectra::groups,
                    FilterColumns<false>{filters_, {}, roots_.of_1024, fft_length, fft_length});
    });
  }

  Pieces pieces_;
  ivec2 first_;
  Mender mender_;
  simt::Buffer<Complex> root_memory_, filter_memory_;
  Roots roots_{};
  Spectra filters_{};
  std::vector<double> errors_per_norm_;  // for each column of pieces
};

}  // namespace

double fft_cost(const Taps& taps, const View& image) { return best_pieces(taps.size(), image).cost(image); }

std::unique_ptr<Convolver> make_fft(simt::Device& device, const Taps& taps, const View& image) {
  return std::make_unique<FftConvolver>(device, taps, image);
}

}  // namespace warpline::bokeh
