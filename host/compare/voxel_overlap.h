// How far two grids of voxels agree.
#pragma once

#include <filesystem>

namespace warpline {

struct VoxelOverlap {
  size_t in_first = 0, in_second = 0, in_both = 0;

  // Intersection over union; 1 for two empty grids.
  double iou() const {
    const size_t in_either = in_first + in_second - in_both;
    return in_either == 0 ? 1 : static_cast<double>(in_both) / static_cast<double>(in_either);
  }
};

// Voxels are matched by their indices. Throws if the grids' sizes differ.
VoxelOverlap compare_voxels(const std::filesystem::path& first, const std::filesystem::path& second);

}  // namespace warpline
