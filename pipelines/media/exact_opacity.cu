#include "kernels/media/exact_opacity.h"
#include "kernels/simt/algorithms.h"
#include "pipelines/abuffer/abuffer.h"
#include "pipelines/demand.h"
#include "pipelines/media/exact_opacity.h"
#include "pipelines/raster/draw_list.h"
#include "pipelines/scene/mesh_feed.h"
#include "pipelines/zeros.h"

namespace warpline {
namespace {

// The scene holds memory of the frame.
Scene triangles_around(simt::Stream& stream, const media::Lattice& lattice, const media::Splat* splats, u32 count) {
  using raster::QuickClusters;
  const u32 clusters = divide_up(count, QuickClusters::primitives_each), corners = 3 * count;
  const u32 blocks = divide_up(clusters, QuickClusters::warps), padded = corners + raster::cluster_padding;
  const auto made = std::make_shared<DeviceGeometry>(DeviceGeometry{stream.device().shared_from_this()});
  const auto keep = [&](const auto& buffer) {
    made->mesh.owned.push_back(buffer.memory());
    return buffer.data();
  };
  vec3* const positions = keep(stream.allocate<vec3>(corners));
  u32 *const given = keep(stream.allocate<u32>(corners)), *const indices = keep(stream.allocate<u32>(corners));
  const raster::FillClusters arrays{
      .mesh = {.positions = positions},
      .primitive_count = count,
      .headers = keep(stream.allocate<raster::Cluster>(clusters + 1)),
      .positions = keep(stream.allocate<vec3>(padded)),
      .vertex_indices = keep(stream.allocate<u32>(padded)),
      .primitives = keep(stream.allocate<raster::PackedPrimitive>(count + raster::cluster_padding))};
  stream.for_each("particles.triangles", corners, media::EncloseSplats{splats, lattice, positions, given});
  stream.launch("particles.triangles", blocks,
                QuickClusters{.arrays = arrays,
                              .given_indices = given,
                              .vertex_count = corners,
                              .indices = indices,
                              .surveys = keep(stream.allocate<raster::MeshSurvey>(blocks))});
  made->mesh.view = {indices, positions};
  made->mesh.count = count;
  made->clusters = {{arrays.headers, arrays.positions, arrays.vertex_indices, arrays.primitives}, clusters};
  made->vertex_count = corners;
  const double reach = 3.0 * lattice.size.x;
  const Geometry geometry{
      .bounds = {{-reach, -reach, -2}, {reach, reach, -1}}, .on_device = made, .primitives_on_device = count};
  return {.nodes = {Node{}}, .instances = {{std::make_shared<const Geometry>(geometry)}}, .materials = {Material{}}};
}

}  // namespace

struct ExactOpacity::Stages {
  Rasterizer rasterizer;
  ABuffer abuffer;
};

ExactOpacity::ExactOpacity() : stages_(std::make_shared<Stages>()) {}

ExactOpacity::Held ExactOpacity::list(simt::Stream& stream, Residency& residency, const media::Lattice& lattice,
                                      const media::Splat* splats, const media::Particles& particles) {
  const Scene scene = triangles_around(stream, lattice, splats, particles.count);
  const auto side = static_cast<u32>(lattice.size.x);
  const DrawList draws(residency, scene, {{Camera{.lens = Orthographic{static_cast<double>(side), {0.5, 2.5}}}}},
                       {.size = {side, side}, .shaded = false, .uses_placements = false});
  const TransparentLayers layers{stages_->rasterizer.tile(stream, draws.frame(stream), Order::any)};

  const auto counts = ABuffer::count(stream, layers), offsets = stream.allocate<u32>(counts.size() + 1);
  const auto total = allocate_zeros<abuffer::PartCounters>(stream, "abuffer.clear", 1);
  ABuffer::sum(stream, counts, total.data());
  simt::exclusive_sum(stream, "abuffer.scan", counts.data(), offsets.data(), offsets.size());
  stream.check(total, [this](const std::vector<abuffer::PartCounters>& seen) {
    if (seen[0].fragments > max_primitives) {
      throw std::runtime_error("an exact map takes fewer than 2^31 fragments; use a smaller 'map_size'");
    }
    return follow_demand(capacity_, seen[0].fragments, "fragments");
  });
  const auto fragments = stream.allocate<image::Aligned2>(capacity_);
  const media::FragmentLists lists{offsets.data(), fragments.data(), capacity_};
  if (capacity_ != 0) {
    stages_->abuffer.resolve(stream, layers, media::ListOpticalDepths{splats, particles.colors, lattice, lists});
  }
  return {lists, {offsets.memory(), fragments.memory()}};
}

}  // namespace warpline
