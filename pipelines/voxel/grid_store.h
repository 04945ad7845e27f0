// The memory of grids, their ranks and their pyramids. A frame that is to be replayed for lack of it holds a part of
// the right voxels, and never garbage.
#pragma once

#include "kernels/voxel/writer.h"
#include "pipelines/demand.h"
#include "pipelines/voxel/voxels.h"
#include "pipelines/zeros.h"

namespace warpline {

// The memory of one grid.
class GridStore {
 public:
  struct Opened {
    BitGrid bits;
    voxel::BrickWriter writer;
  };

  // A dense grid is uninitialised, and a sparse one empty.
  Opened open(simt::Stream& stream, ivec3 size, bool sparse);

  template <class Function>
  BitGrid map(simt::Stream& stream, std::string_view name, ivec3 size, bool sparse, const Function& function) {
    const auto [bits, writer] = open(stream, size, sparse);
    stream.launch(name, writer.bits.tiling.count(), voxel::MapWords<Function>{writer, function});
    return bits;
  }

 private:
  u32 pages_ = 0;
};

class Ranker {
 public:
  explicit Ranker(Sizing sizing) : count_(sizing) {}

  RankedGrid rank(simt::Stream& stream, const BitGrid& bits);
  bool knows_count() const { return count_.is_known(); }

 private:
  MeasuredCount count_;
};

// Each level has half the voxels of the one before along each axis, down to a single voxel.
class PyramidStore {
 public:
  std::vector<BitGrid> build(simt::Stream& stream, const BitGrid& bits);

 private:
  std::array<GridStore, 16> levels_;
};

}  // namespace warpline
