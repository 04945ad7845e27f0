#include <algorithm>
#include <numbers>

#include "pipelines/bokeh/defocus.h"

namespace warpline::bokeh {
namespace {

// A pixel apart at the focus, and wider in step with the radius.
std::vector<Layered::Slice> slices_up_to(float max_radius) {
  constexpr double growth = 0.08;
  const auto radius = [](double index) {
    return static_cast<float>(std::copysign(std::expm1(std::abs(index) * growth) / growth, index));
  };
  const auto last = static_cast<i32>(std::log1p(max_radius * growth) / growth) + 1;
  std::vector<Layered::Slice> slices;
  for (i32 i = last; i >= -last; --i) {
    slices.push_back({{radius(i - 0.5), radius(i + 0.5)}, clamped(radius(i), -max_radius, max_radius)});
  }
  return slices;
}

Chord chord_of(std::span<const CircleRange> row, float radius) {
  const auto range_of = [&](auto wanted) {
    const auto first = std::ranges::find_if(row, wanted), end = std::find_if(row.rbegin(), row.rend(), wanted).base();
    return first < end ? ivec2(first - row.begin(), end - row.begin()) - static_cast<i32>(row.size() / 2) : ivec2(0);
  };
  const glm::i16vec2 touched = range_of([&](CircleRange gauges) { return gauges.low < radius; });
  const glm::i16vec2 whole = range_of([&](CircleRange gauges) { return gauges.high <= radius; });
  return {touched.x, touched.y, whole.x, whole.y};
}

double unit_area_of(const Aperture& aperture) {
  constexpr int wedges = 3600;
  double area = 0;
  for (int i = 0; i < wedges; ++i) {
    const double angle = 2 * std::numbers::pi * i / wedges;
    area += std::numbers::pi / wedges / std::pow(aperture.gauge({std::cos(angle), std::sin(angle)}), 2);
  }
  return area;
}

}  // namespace

CircleMethods::CircleMethods(simt::Device& device, const Aperture& aperture, float max_radius)
    : reach_(static_cast<i32>(std::ceil(outer_radius_of(max_radius))) - 1),
      unit_area_(static_cast<float>(unit_area_of(aperture))),
      slices_(device.upload(slices_up_to(max_radius))) {
  const i32 stacks = divide_up(reach_, stack_height);
  tables_ = {.pitch = 2 * reach_ + 1,
             .rows = 2 * stacks + 1,
             .sides = aperture.is_symmetric() ? 1 : 2,
             .mirrored = aperture.is_mirrored()};
  const i32 count = tables_.pitch * tables_.rows;
  std::vector<Gauges> gauges(count * tables_.sides);
  std::vector<CircleRange> ranges(gauges.size());
  for (i32 i = 0; i < count * tables_.sides; ++i) {
    const i32 x = i % tables_.pitch - reach_;
    const glm::dvec2 top(tables_.mirrored ? std::abs(x) : x,
                         (i % count / tables_.pitch - stacks - 1) * stack_height + 1);
    for (i32 row = 0; row < 2 * stack_height - 1; ++row) {
      // Behind the focus, a source lights the receivers at the aperture's offsets, so it lies at their opposites.
      gauges[i].of_rows[row] =
          static_cast<float>(aperture.gauge((top + glm::dvec2(0, row)) * (i < count ? -1.0 : 1.0)));
    }
    ranges[i] = {std::ranges::min(gauges[i].of_rows), std::ranges::max(gauges[i].of_rows)};
  }
  gauges_ = device.upload(gauges);
  gauge_ranges_ = device.upload(ranges);

  const i32 radii = (reach_ + 1) * Chord::steps_in_pixel + 1;
  std::vector<Chord> chords;
  for (i32 i = 0; i < tables_.sides * radii * tables_.rows; ++i) {
    const i32 row = i / (radii * tables_.rows) * tables_.rows + i % tables_.rows;
    const float radius = static_cast<float>(i / tables_.rows % radii) / Chord::steps_in_pixel;
    chords.push_back(chord_of(std::span(ranges).subspan(row * tables_.pitch, tables_.pitch), radius));
  }
  chords_ = device.upload(chords);
  for (i32 side = 0; side < tables_.sides; ++side) {
    tables_.centres[side] = gauges_.data() + side * count + count / 2;
    tables_.gauge_ranges[side] = gauge_ranges_.data() + side * count + count / 2;
    tables_.chords[side] = chords_.data() + side * radii * tables_.rows + stacks;
  }
}

template <class Method>
void CircleMethods::record(simt::Stream& stream, std::string_view name, const Channels& image, const Circles& circles,
                           const Method& method) const {
  const ivec2 cell(cell_width, cell_height);
  const ivec2 inner = (image.in.size + cell - 1) / cell, margin = (reach_ + cell - 1) / cell,
              cells = inner + 2 * margin;
  const size_t cell_count = static_cast<size_t>(cells.x) * cells.y, stacks = cell_count * cell_width * cell_stacks;
  const auto pixels = stream.allocate<Source>(stacks * stack_height);
  const auto sums = stream.allocate<Weighted>(2 * stacks);
  const auto ranges = stream.allocate<CircleRange>(stacks + 2 * cell_count);
  CircleRange* cell_ranges = ranges.data() + stacks;
  const Sources sources{
      pixels.data(), ranges.data(), sums.data(), sums.data() + stacks, cell_ranges, cell_ranges + cell_count,
      cells,         margin,        unit_area_};
  constexpr u32 counters = CellOrder::ranks * CellOrder::counter_stride;
  const u32 inner_cells = inner.x * inner.y;
  const auto ranked = stream.allocate<u32>(counters + CellOrder::ranks * inner_cells);
  const CellOrder order{ranked.data(), ranked.data() + counters, inner_cells};
  for_each_value(stream, "dof.pack", {nullptr, cells * ivec2(cell_width, cell_stacks)},
                 PackSources{image, circles, sources});
  for_each_value(stream, "dof.cells", {nullptr, cells}, MeasureCells{sources, order});
  stream.launch("dof.cells", divide_up(inner_cells, MeasureNeighbourhoods::threads),
                MeasureNeighbourhoods{sources, order});
  stream.launch(name, divide_up(inner_cells, Defocus<Method>::cells_in_block),
                Defocus<Method>{image, sources, order, tables_, method});
}

void CircleMethods::gather(simt::Stream& stream, const Channels& image, const Circles& circles) const {
  record(stream, "dof.gather", image, circles, Gathered{});
}

void CircleMethods::scatter(simt::Stream& stream, const Channels& image, const Circles& circles) const {
  record(stream, "dof.scatter", image, circles, Scattered{});
}

void CircleMethods::layered(simt::Stream& stream, const Channels& image, const Circles& circles) const {
  record(stream, "dof.layered", image, circles, Layered{slices_.data(), static_cast<i32>(slices_.size())});
}

}  // namespace warpline::bokeh
