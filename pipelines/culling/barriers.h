// What instances and clusters are tested against: pyramids of drawn depth, and the horizons that portals and shadow
// receivers give. It holds kernels, so include it from a .cu file.
#pragma once

#include <glm/gtc/matrix_transform.hpp>

#include "kernels/culling/receivers.h"
#include "pipelines/culling/cells.h"
#include "pipelines/screen/gbuffer.h"
#include "pipelines/screen/images.h"
#include "pipelines/zeros.h"

namespace warpline::culling {

// A value with the handle to its memory.
template <class View>
struct Held {
  View view{};
  std::shared_ptr<void> memory;
};

inline Held<DepthPyramid> depth_pyramid(simt::Stream& stream, const raster::Frame& frame, const raster::DepthKey* keys,
                                        Horizon first = {}, Horizon second = {}) {
  constexpr i32 padding = Barriers::padding;
  const i32 bits = keys != nullptr ? 0 : Horizon::tile_bits - 1;
  const ivec2 size = ((ivec2(frame.size) - 1) >> bits) + 1;
  const i32 rows = divide_up(size.y, padding) * padding;
  const Barriers barriers{size, rows, divide_up<u64>(u64{1} << 32, rows / padding), keys, {first, second}};
  const auto made =
      build_pyramid<float>(stream, "culling.pyramid", ivec2(size.x, rows * frame.size.z), barriers, image::JoinLeast{});
  return {{made.view(), rows, bits}, made.memory};
}

inline Held<Horizon> empty_horizon(simt::Stream& stream, std::string_view name, uvec3 size) {
  const ivec2 tiles = ((ivec2(size) - 1) >> Horizon::tile_bits) + 1;
  const auto buffer = allocate_zeros<u32>(stream, name, size_t{size.z} * tiles.x * tiles.y);
  return {{buffer.data(), tiles}, buffer.memory()};
}

inline Held<Horizon> look_through_portals(simt::Stream& stream, const Cells& cells, const raster::Frame& frame,
                                          const std::vector<Sight>& sights) {
  const dmat4 world_from_grid = glm::scale(glm::translate(dmat4(1), cells.grid.origin), dvec3(cells.grid.voxel_size));
  std::vector<CellView> views;
  for (const Sight& sight : sights) {
    const dmat4 clip_from_grid = sight.projection * (sight.view_from_world * world_from_grid);
    views.push_back({clip_from_grid, glm::inverse(clip_from_grid), cells.around(sight.eye())});
  }
  const size_t cell_count = cells.graph.cell_count;
  const auto outlines = stream.allocate<raster::Box>(views.size() * cells.graph.portal_count);
  const auto openings = stream.allocate<Opening>(views.size() * cell_count);
  const auto seen = stream.allocate<u32>(views.size() * (cell_count + 1));
  const auto scratch = stream.allocate<u32>(views.size() * cell_count * WalkPortals::words_for_cell);
  const PortalWalk walk{cells.graph,     stream.parameters(views), frame.views,
                        outlines.data(), openings.data(),          seen.data()};
  Held<Horizon> horizon = empty_horizon(stream, "culling.portals", frame.size);
  stream.launch("culling.portals", frame.size.z, WalkPortals{walk, scratch.data()});
  stream.for_each_pixel("culling.portals", uvec3(horizon.view.size, frame.size.z), FindHorizon{walk, horizon.view});
  return horizon;
}

inline Receivers receivers_of(simt::Stream& stream, const GBuffer& gbuffer, const raster::Frame& frame,
                              const std::vector<Sight>& sights) {
  std::vector<LightView> lights;
  for (const Sight& sight : sights) {
    const dmat4 light_from_view = sight.view_from_world * glm::inverse(gbuffer.sight.view_from_world);
    const dmat4 clip_from_view = sight.projection * light_from_view;
    const double texels = std::min(std::abs(sight.projection[0][0]) * sight.size.width,
                                   std::abs(sight.projection[1][1]) * sight.size.height);
    lights.push_back(
        {clip_from_view, glm::inverse(light_from_view)[sight.is_parallel() ? 2 : 3], static_cast<float>(2 / texels)});
  }
  return {gbuffer.surfaces, stream.parameters(lights), frame.views, frame.size.z};
}

}  // namespace warpline::culling
