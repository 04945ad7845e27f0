// The voxelizer's tuning, measured on an H100. None of it changes a result.
#pragma once

#include "pipelines/voxel/voxels.h"

namespace warpline::voxel_policy {

// Setup draws into a dense grid if this or the next holds. A crossing costs more, as it toggles all words above it.
inline bool stays_in_cache(const Grid& grid, bool crossings) {
  return grid.dense_bytes() <= (crossings ? 6U : 24U) << 20;
}

// Past so many, the launch after setup is slower than binning.
inline constexpr u32 most_parcels = 1 << 17;
// Thin coverage draws each parcel three times.
inline u32 most_thin_parcels(u64 primitives) {
  return static_cast<u32>(clamped<u64>(primitives / 64, 4096, most_parcels));
}
// Binned spans take no atomics in device memory, and win sooner.
inline u32 most_carved_parcels(const Grid& grid) { return stays_in_cache(grid, false) ? 1 << 15 : 1 << 13; }

// Records and lists then cost more than clearing the grid apart.
inline bool has_small_triangles(const Grid& grid, u64 primitives, u32 parcels) {
  return 6 * static_cast<double>(primitives) >= std::pow(grid.voxel_count(), 2.0 / 3) && parcels <= primitives / 64;
}

// For a small solid's crossings, within 64 bytes a triangle unless `forced`. 0 if too few would fit.
inline u32 line_words(size_t lines, u64 primitives, bool forced) {
  const u64 affordable = forced ? 16 : least<u64>(16 * primitives / lines, 16);
  return affordable >= 8 && lines < size_t{1} << 28 ? static_cast<u32>(affordable / 4 * 4) : 0;
}

// In a shorter launch all warps start at once, and in a longer one the last few do not matter.
inline bool orders_clusters(u64 primitives) { return primitives >= 150'000 && primitives <= 4'000'000; }

// Clusters are cut until there are enough warps to fill a GPU.
inline u32 part_bits(u32 clusters, const simt::Device& device) {
  u32 bits = 0;
  while (device.is_gpu() && bits < 2 && u64{clusters} << bits < u64{24} * device.processors()) ++bits;
  return bits;
}

// That a warp of setup may draw for 32 of its triangles. In a long launch, a slow warp holds nothing up.
inline u32 most_columns(u64 primitives, u32 part_bits) {
  return static_cast<u32>(clamped<u64>(primitives / 128, 1024 << part_bits, 1 << 16));
}

// With more open edges, their sums take so long that a quicker fill is not worth the risk of a replay.
inline constexpr size_t most_replayed_edges = 2048;

// For a level of an open solid's octree with few cells, or in which some have thousands of curtains to sum.
inline bool takes_wide_blocks(u32 cells, u32 curtain_groups) { return curtain_groups > (cells <= 2048 ? 4 : 256); }

inline u32 leaf_slices(size_t leaves, u32 curtain_groups) {
  return static_cast<u32>(clamped<size_t>(least<size_t>(8192 / leaves, curtain_groups / 4), 1, 256));
}

// With room for so many, the first frame of a grid up to 512^3 is seldom made twice.
inline constexpr u32 first_open_tiles = 4096, first_planes = 1 << 17;

// A longer list is shared among blocks. A sparse grid then stores all of that tile's bricks.
inline constexpr u32 task_entries = 256, sparse_task_entries = 1024;
// By one block of the fine stage.
inline constexpr u32 most_cleared_tiles = 32;

}  // namespace warpline::voxel_policy
