// The data on a voxel edge: a grid of bits in the world, and perhaps a value for its voxels.
#pragma once

#include <filesystem>
#include <optional>

#include "kernels/voxel/grid.h"
#include "pipelines/array.h"
#include "pipelines/scene/geometry.h"

namespace warpline {

using glm::ivec3;

struct Grid {
  ivec3 size{1};
  dvec3 origin{0};  // the lowest corner of voxel (0, 0, 0)
  double voxel_size = 1;

  // `resolution` voxels along the longest side.
  static Grid by_resolution(const Bounds& bounds, u32 resolution);
  static Grid by_voxel_size(const Bounds& bounds, double voxel_size);
  // Throws if a side is out of range.
  static ivec3 checked_size(dvec3 size);

  size_t voxel_count() const { return size_t{1} * size.x * size.y * size.z; }
  size_t dense_bytes() const { return size_t{voxel::Tiling::of(size).count()} * voxel::tile_words * sizeof(u32); }
  Bounds bounds() const { return {origin, origin + dvec3(size) * voxel_size}; }
  std::string shown() const;
};

struct BitGrid {
  ivec3 size{1};
  simt::Buffer<u32> words, pages;

  bool is_sparse() const { return pages.size() != 0; }
  voxel::Bits view() const { return {voxel::Tiling::of(size), words.data(), pages.data()}; }
};

struct RankedGrid {
  BitGrid bits;
  simt::Buffer<u32> before_brick;
  simt::Buffer<u16> before_word;
  u32 count = 0;

  voxel::Ranks view() const { return {bits.view(), before_brick.data(), before_word.data()}; }
};

struct Voxels {
  static constexpr std::string_view type_name = "voxels";
  Grid grid;
  BitGrid bits;
  // `values` has a row for each voxel of `valued`. Without that, it is empty or has one for every voxel, z fastest.
  std::optional<RankedGrid> valued;
  Array values;
  bool is_draft = false;  // sizes are still being measured, and the frame will be replayed, so spend nothing on it

  bool has_values() const { return valued || values.count() != 0; }
  bool values_all() const { return valued && valued->bits.words.data() == bits.words.data(); }
  voxel::Colors colors() const;
  Voxels on_host(simt::Device& device) const;
  Voxels on_device(simt::Device& device) const;
};

// Whether a voxel file of this name holds colours beside which voxels are set.
bool holds_colors(const std::filesystem::path& path);

}  // namespace warpline
