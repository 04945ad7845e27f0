#include "kernels/raster/quick_clusters.h"
#include "pipelines/scene/mesh_feed.h"

namespace warpline {
namespace {

using raster::MeshSurvey;
using raster::QuickClusters;

u32 clusters_of(const MeshPointers& mesh) {
  return divide_up(static_cast<u32>(mesh.primitive_count), QuickClusters::primitives_each);
}

Bounds box_of(const MeshSurvey& survey) {
  return survey.has_box() ? Bounds{survey.corner(MeshSurvey::low), survey.corner(MeshSurvey::high)} : Bounds{};
}

// Nearer than this, the transform loses at most 6 bits.
bool is_far_off(const Bounds& bounds) {
  return !bounds.empty() && glm::length(bounds.centre()) > 64 * glm::distance(bounds.low, bounds.high);
}

}  // namespace

std::shared_ptr<const Geometry> on_host(const std::shared_ptr<const Geometry>& geometry) {
  if (!geometry->on_device) return geometry;
  const auto& [device, mesh, clusters, vertices] = *geometry->on_device;
  const auto download = [&device = *device]<class T>(const T* values, size_t count) {
    return device.download(simt::Buffer<T>({std::shared_ptr<void>(), const_cast<T*>(values)}, values ? count : 0));
  };
  return std::make_shared<const Geometry>(
      Geometry{.topology = geometry->topology,
               .indices = download(mesh.view.indices, mesh.count * static_cast<size_t>(geometry->topology)),
               .positions = download(mesh.view.positions, vertices),
               .normals = download(mesh.view.normals, vertices),
               .uvs = download(mesh.view.uvs, vertices),
               .colors = download(mesh.view.colors, vertices),
               .bounds = geometry->bounds,
               .finite = geometry->finite});
}

std::shared_ptr<const Geometry> MeshFeed::take(const MeshPointers& mesh) {
  guessed_ = nullptr;
  expected_ = {};
  launch_.entry = nullptr;
  if (mesh.primitive_count == 0) return seal({.topology = mesh.topology});
  start(mesh, false);
  device_->wait();
  const MeshSurvey seen = survey();
  if (seen.at[MeshSurvey::bad_index] != 0) {
    throw std::invalid_argument("an index is out of range: there are " + std::to_string(mesh.vertex_count) +
                                " vertices");
  }
  const Bounds box = box_of(seen);
  auto geometry = describe(mesh, box, seen.at[MeshSurvey::not_finite] == 0);
  // Its precision depends on moving the origin, which the caller's positions cannot follow.
  if (is_far_off(box)) return seal(*on_host(geometry));
  if (geometry->finite) {
    const dvec3 margin(glm::distance(box.low, box.high) / 8);
    expected_ = {vec3(box.low - margin), vec3(box.high + margin)};
  }
  return geometry;
}

std::shared_ptr<const Geometry> MeshFeed::guess(const MeshPointers& mesh) {
  if (expected_.empty() || mesh.primitive_count == 0) return take(mesh);
  start(mesh, true);
  MeshPointers read = mesh;
  read.indices = nullptr;
  if (!guessed_ || read != guessed_for_) guessed_ = describe(mesh, expected_, true);
  guessed_for_ = read;
  return guessed_;
}

bool MeshFeed::guessed_right() const {
  if (!guessed_) return true;
  const MeshSurvey seen = survey();
  const Bounds box = box_of(seen);
  return seen.at[MeshSurvey::bad_index] == 0 && seen.at[MeshSurvey::not_finite] == 0 && !is_far_off(box) &&
         glm::min(box.low, expected_.low) == expected_.low && glm::max(box.high, expected_.high) == expected_.high;
}

void MeshFeed::start(const MeshPointers& mesh, bool confined) {
  if (constexpr size_t most = 1 << 30; greatest(mesh.primitive_count, mesh.vertex_count) > most) {
    throw std::invalid_argument("one mesh may have at most " + std::to_string(most) + " primitives or vertices");
  }
  if (mesh.vertex_count == 0) throw std::invalid_argument("an index is out of range: there are 0 vertices");
  const auto reserve = [&]<class T>(simt::Buffer<T>& buffer, size_t count) {
    if (buffer.size() < count) buffer = device_->allocate<T>(count + buffer.size() / 4);
    return buffer.data();
  };
  const size_t corners = 3 * mesh.primitive_count + raster::cluster_padding;
  const simt::Entry& entry = simt::entry_of<QuickClusters>();
  const u32 most_blocks = device_->resident_blocks(entry);
  if (surveys_.size() == 0) surveys_ = {device_->allocate_mailbox(most_blocks * sizeof(MeshSurvey)), most_blocks};
  const u32 blocks = least(most_blocks, divide_up(clusters_of(mesh), QuickClusters::warps));

  const QuickClusters kernel{
      .arrays = {.mesh = {.positions = mesh.positions, .topology = mesh.topology},
                 .primitive_count = static_cast<u32>(mesh.primitive_count),
                 .headers = reserve(headers_, clusters_of(mesh) + 1),
                 .positions = reserve(positions_, corners),
                 .vertex_indices = reserve(vertex_indices_, corners),
                 .primitives = reserve(primitives_, mesh.primitive_count + raster::cluster_padding)},
      .given_indices = mesh.indices,
      .wide_indices = mesh.wide_indices,
      .vertex_count = static_cast<u32>(mesh.vertex_count),
      .indices = reserve(indices_, corners),
      .confined = confined,
      .low = expected_.low,
      .high = expected_.high,
      .surveys = surveys_.data()};
  const auto bytes = std::as_bytes(std::span(&kernel, 1));
  device_->start(launch_ = {"mesh.feed", &entry, {blocks, 1, 1}, {bytes.begin(), bytes.end()}});
}

double MeshFeed::time() const {
  return launch_.entry != nullptr ? device_->build({launch_})->time_each(simt::Cache::warm)[0] : 0;
}

MeshSurvey MeshFeed::survey() const {
  MeshSurvey all{};
  for (const MeshSurvey& part : std::span(surveys_.data(), launch_.blocks.x)) all.add(part);
  return all;
}

std::shared_ptr<const Geometry> MeshFeed::describe(const MeshPointers& mesh, const Bounds& bounds, bool finite) const {
  DeviceGeometry made{device_,
                      {{indices_.data(), mesh.positions, mesh.normals, mesh.uvs, mesh.colors, nullptr, mesh.topology},
                       static_cast<u32>(mesh.primitive_count),
                       {indices_.memory()}},
                      {{headers_.data(), positions_.data(), vertex_indices_.data(), primitives_.data(), nullptr},
                       clusters_of(mesh),
                       {headers_.memory(), positions_.memory(), vertex_indices_.memory(), primitives_.memory()}},
                      mesh.vertex_count};
  return std::make_shared<const Geometry>(Geometry{.topology = mesh.topology,
                                                   .bounds = bounds,
                                                   .finite = finite,
                                                   .on_device = std::make_shared<DeviceGeometry>(std::move(made)),
                                                   .primitives_on_device = mesh.primitive_count});
}

}  // namespace warpline
