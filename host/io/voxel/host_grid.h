// Making and reading grids on the host.
#pragma once

#include <glm/gtc/type_precision.hpp>

#include "pipelines/voxel/voxels.h"

namespace warpline {

using Srgb = glm::u8vec3;

// It is sparse, so a file's memory follows its voxels.
class GridBuilder {
 public:
  explicit GridBuilder(const Grid& grid);

  // The word that holds a voxel. The reference lasts until the next call.
  u32& word(ivec3 voxel);
  void set(ivec3 voxel) { word(voxel) |= 1U << (voxel.z & 31); }

  Voxels finish() &&;

  struct Colored {
    ivec3 voxel;
    Srgb color;
  };
  // Of two at one place, the later stays.
  static Voxels of(const Grid& grid, const std::vector<Colored>& voxels);

 private:
  Grid grid_;
  voxel::Bits layout_;
  std::vector<u32> pages_, words_;
};

// A grid's colours in 8 bits.
class SrgbColors {
 public:
  explicit SrgbColors(const Voxels& voxels);

  // The last is for voxels without a colour.
  const std::vector<Srgb>& all() const { return colors_; }
  size_t index_at(ivec3 voxel) const {
    return colors_.size() == 1 ? 0 : least<size_t>(ranks_.at_or_beside(voxel), colors_.size() - 1);
  }
  Srgb at(ivec3 voxel) const { return colors_[index_at(voxel)]; }

 private:
  voxel::Ranks ranks_;
  std::vector<Srgb> colors_;
};

template <class Visit>
void for_each_set(const voxel::Bits& bits, const Visit& visit) {
  for (u32 brick = 0; brick < bits.brick_count(); ++brick) bits.for_each_set(brick, visit);
}

size_t count_set(const voxel::Bits& bits);

}  // namespace warpline
