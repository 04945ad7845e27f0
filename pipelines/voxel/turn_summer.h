// Launches the sums over an open surface's curtains, and keeps as much room for them as the last frame needed.
#pragma once

#include "kernels/voxel/curtains.h"
#include "kernels/voxel/turns.h"
#include "pipelines/voxel/voxels.h"

namespace warpline {

// Keep it until its readers are launched.
struct HeldTurns : voxel::Turns {
  std::vector<std::shared_ptr<void>> memory;
};

class TurnSummer {
 public:
  HeldTurns sum(simt::Stream& stream, const voxel::Curtains& curtains, ivec3 size);

 private:
  ivec3 guessed_for_{0};
  u32 slots_ = 0, planes_ = 0;
};

}  // namespace warpline
