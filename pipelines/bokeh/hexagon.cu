#include "pipelines/bokeh/convolution.h"

namespace warpline::bokeh {
namespace {

class HexagonConvolver final : public Convolver {
 public:
  explicit HexagonConvolver(const Hexagon& hexagon) : hexagon_(hexagon) {}

  void record(simt::Stream& stream, const View& in, const View& out) const override {
    const bool done = in_tiles<3>(stream, in, out) || in_tiles<4>(stream, in, out) || in_tiles<1>(stream, in, out);
    if (!done) sum_by_sum(stream, in, out);
  }

 private:
  // False if the sweep would take up so much of a tile that the next way is quicker, or if the device has no room for
  // one.
  template <i32 Channels>
  bool in_tiles(simt::Stream& stream, const View& in, const View& out) const {
    using Tiles = FinishHexagon<Channels>;
    if (Channels != 1 && in.channels != Channels) return false;
    if (Tiles::widest(hexagon_) < (Channels == 1 ? 24 : 4) * window_count) return false;
    const i32 planes = in.channels / Channels;
    if (sizeof(typename Tiles::Shared) > stream.device().shared_bytes()) return false;
    const Scratch arms(stream, hexagon_.arms_of(in));
    const SumArms sum_arms{in, arms, hexagon_.steps + 1};
    for_each_value(stream, "bokeh.arms", sum_arms.extent(), sum_arms);
    // Narrower tiles waste more, but may share out more evenly.
    const auto busiest_load = [&](i32 width) {
      const ivec2 tiles = Tiles::tiles_for(in.size, width);
      return divide_up<i32>(tiles.x * tiles.y * planes, Tiles::blocks_per_processor * stream.device().processors()) *
             (width + hexagon_.sweep() / 2 + 8);
    };
    i32 width = Tiles::widest(hexagon_);
    for (i32 narrower = width; narrower > 0; narrower -= window_count) {
      if (busiest_load(narrower) < busiest_load(width)) width = narrower;
    }
    const ivec2 tiles = Tiles::tiles_for(in.size, width);
    stream.launch("bokeh.hexagon", tiles.x * tiles.y * planes, Tiles{in, arms, out, hexagon_, width, tiles.x});
    return true;
  }

  // Without tiles. Each sum is kept only as far outside the image as it still changes.
  void sum_by_sum(simt::Stream& stream, const View& in, const View& out) const {
    constexpr std::string_view name = "bokeh.hexagon";
    const i32 steps = hexagon_.steps, sweep = hexagon_.sweep();
    const auto padded = [&](i32 left, i32 right) {
      return View{nullptr, in.size + ivec2(left + right, 2), in.channels, {-left, -1}};
    };
    const auto with_rows_between = [](AddTaps& taps, i32 x, float weight) {
      taps.with({x, -1}, weight / 2).with({x, 0}, weight).with({x, 1}, weight / 2);
    };
    std::optional<Scratch> arms(std::in_place, stream, hexagon_.arms_of(in));
    slide_window(stream, name, {in, *arms, Hexagon::rising(), steps + 1});

    const Scratch lines(stream, padded(2 * steps, 0));
    slide_window(stream, name, {*arms, lines, Hexagon::falling(), steps + 1});
    AddTaps rhombi{lines, out, 0};
    for (i32 tap = 0; tap < 3; ++tap) {
      with_rows_between(rhombi, hexagon_.rhombus_x() + tap, hexagon_.fill(tap) * hexagon_.scale);
    }
    add_taps(stream, name, rhombi);

    // The upper arm is summed from its far end, and then addressed by the tip.
    View chevrons = padded(0, steps), upper_arms = chevrons;
    chevrons.data = upper_arms.data = lines.data;
    upper_arms.origin -= Hexagon::falling() * steps;
    slide_window(stream, name, {in, upper_arms, Hexagon::falling(), steps});
    add_taps(stream, name, AddTaps{*arms, chevrons, 1}.with(-Hexagon::rising() * steps, 1));
    arms.reset();

    const i32 start = hexagon_.chevron_x();
    const Scratch swept(stream, padded(-start - 1, start + 1));
    slide_window(stream, name, {chevrons, swept, {1, 0}, sweep});
    AddTaps middles{swept, out, 1}, ends{chevrons, out, 1};
    with_rows_between(middles, start + 1, hexagon_.scale);
    for (const i32 x : {start, start + sweep + 1}) with_rows_between(ends, x, hexagon_.edge * hexagon_.scale);
    add_taps(stream, name, middles);
    add_taps(stream, name, ends);
  }

  Hexagon hexagon_;
};

}  // namespace

void slide_window(simt::Stream& stream, std::string_view name, const SlideWindow& window) {
  for_each_value(stream, name, window.extent(), window);
}

void add_taps(simt::Stream& stream, std::string_view name, const AddTaps& taps) {
  for_each_value(stream, name, taps.out, taps);
}

double hexagon_cost(const View& image) { return 9.8 * busy_count(image); }

std::unique_ptr<Convolver> make_hexagon(const Hexagon& hexagon) { return std::make_unique<HexagonConvolver>(hexagon); }

}  // namespace warpline::bokeh
