#include "kernels/bokeh/diffusion.h"
#include "pipelines/bokeh/defocus.h"

namespace warpline::bokeh {
namespace {

template <i32 Axis>
void solve(simt::Stream& stream, std::string_view name, const Channels& image, const Lines& lines) {
  const View segments{nullptr, {lines.count(Axis), lines.segments(Axis)}};
  for_each_value(stream, name, segments, ReduceSegments<Axis>{image, lines});
  stream.launch("dof.ends", divide_up<u32>(lines.count(Axis), SolveEnds::threads), SolveEnds{image, lines, Axis});
  for_each_value(stream, name, segments, SolveSegments<Axis>{image, lines});
}

}  // namespace

void diffuse(simt::Stream& stream, const Channels& image, const Circles& circles) {
  const ivec2 size = image.in.size, segments = (size + segment_length - 1) / segment_length;
  const Scratch runs(stream, {nullptr, {size.x, segments.y}}), squares(stream, {nullptr, segments});
  const auto pixels = stream.allocate<Linked>(static_cast<size_t>(size.x) * size.y);
  for_each_value(stream, "dof.near", runs, MeasureNearRuns{circles, runs});
  for_each_value(stream, "dof.near", squares, MeasureNearSquares{runs, squares});
  for_each_value(stream, "dof.link", {nullptr, size}, LinkPixels{image, circles, runs, squares, pixels.data()});

  const size_t ends = greatest(size.y * segments.x, size.x * segments.y);
  const auto nodes = stream.allocate<Node>(2 * ends);
  const auto links = stream.allocate<float>(ends);
  const Lines lines{pixels.data(), size, nodes.data(), nodes.data() + ends, links.data()};
  solve<0>(stream, "dof.rows", image, lines);
  solve<1>(stream, "dof.columns", image, lines);
}

}  // namespace warpline::bokeh
