#include "pipelines/voxel/voxels.h"

#include <fmt/format.h>

#include "kernels/voxel/triangle.h"
#include "pipelines/setting.h"

namespace warpline {
namespace {

// `copy(memory, bytes)` gives new memory with the same bytes.
template <class Copy>
Voxels copied(Voxels voxels, const Copy& copy) {
  const auto replace = [&]<class... T>(simt::Buffer<T>&... buffers) {
    ((buffers = {buffers.size() != 0 ? copy(buffers.data(), buffers.size() * sizeof(T)) : nullptr, buffers.size()}),
     ...);
  };
  const bool values_all = voxels.values_all();
  replace(voxels.bits.words, voxels.bits.pages);
  if (voxels.valued) {
    RankedGrid& ranked = *voxels.valued;
    replace(ranked.before_brick, ranked.before_word);
    if (values_all) {
      ranked.bits = voxels.bits;
    } else {
      replace(ranked.bits.words, ranked.bits.pages);
    }
  }
  if (voxels.values.bytes() != 0) voxels.values.memory = copy(voxels.values.memory.get(), voxels.values.bytes());
  return voxels;
}

}  // namespace

Grid Grid::by_resolution(const Bounds& bounds, u32 resolution) {
  const dvec3 extent = bounds.high - bounds.low;
  const double longest = greatest(extent.x, extent.y, extent.z);
  return by_voxel_size(bounds, longest > 0 ? longest / resolution : 1);
}

Grid Grid::by_voxel_size(const Bounds& bounds, double voxel_size) {
  constexpr double steps = voxel::steps;
  const dvec3 snapped = glm::round((bounds.high - bounds.low) / voxel_size * steps) / steps;
  return {checked_size(glm::max(glm::ceil(snapped), 1.0)), bounds.low, voxel_size};
}

ivec3 Grid::checked_size(dvec3 size) {
  if (!glm::all(glm::greaterThanEqual(size, dvec3(1))) || !glm::all(glm::lessThanEqual(size, dvec3(voxel::max_side)))) {
    throw std::runtime_error(
        fmt::format("a grid of {:g}x{:g}x{:g} voxels is out of range: a side may have from 1 to {}", size.x, size.y,
                    size.z, voxel::max_side));
  }
  return size;
}

std::string Grid::shown() const { return fmt::format("{}x{}x{}", size.x, size.y, size.z); }

voxel::Colors Voxels::colors() const {
  if (!valued || values.meaning != Meaning::color) return {};
  return {valued->view(), values.data<vec3>(), valued->count};
}

Voxels Voxels::on_host(simt::Device& device) const {
  if (!device.is_gpu()) return *this;
  return copied(*this, [&](const void* memory, size_t bytes) {
    std::shared_ptr<void> host = std::make_shared_for_overwrite<voxel::Words[]>(divide_up(bytes, sizeof(voxel::Words)));
    device.copy_to_host(host.get(), memory, bytes);
    return host;
  });
}

Voxels Voxels::on_device(simt::Device& device) const {
  return copied(*this, [&](const void* host, size_t bytes) {
    std::shared_ptr<void> memory = device.allocate_bytes(bytes);
    device.copy_to_device(memory.get(), host, bytes);
    return memory;
  });
}

bool holds_colors(const std::filesystem::path& path) {
  const std::string extension = lowercase(path.extension().string());
  return extension == ".vox" || extension == ".schem" || extension == ".ply" || extension == ".obj";
}

}  // namespace warpline
