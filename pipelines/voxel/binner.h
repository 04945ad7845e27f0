// Launches setup and binning, and keeps their queues as large as the last frame needed.
#pragma once

#include "kernels/voxel/setup.h"
#include "pipelines/voxel/grid_store.h"

namespace warpline {

class Binner {
 public:
  using LaunchSetup = std::function<void(const voxel::SetupArguments&)>;

  struct Job {
    voxel::Meshes meshes;
    u64 primitives;
    voxel::Tiling tiling;
    bool projects_along_z = false;
    u32 task_entries = 0;            // 0 for no tasks
    simt::Buffer<u32> direct;        // what setup draws into, if anything; it is cleared first, and nothing is binned
    voxel::BrickWriter unwritten{};  // a grid that the fine stage is to write

    bool is_direct() const { return direct.size() != 0; }
  };

  // It holds the queues' memory, so keep it until the fine stage is launched.
  struct Bins {
    voxel::Queues queues;
    simt::Buffer<voxel::Counters> counters;
    std::vector<std::shared_ptr<void>> memory;
  };

  Bins bin(simt::Stream& stream, const Job& job, const LaunchSetup& launch_setup);

  // Of the last frame that was drawn directly, if it was of such a mesh and grid.
  u32 parcels(u64 primitives, ivec3 size) const {
    return std::get<u64>(guessed_for_) == primitives && std::get<ivec3>(guessed_for_) == size ? measured_parcels_ : 0;
  }

 private:
  void guess_capacities(const Job& job);

  std::tuple<u64, ivec3, bool> guessed_for_;
  u32 records_ = 0, parcels_ = 0, entries_ = 0, tasks_ = 0;
  u32 measured_parcels_ = 0;
};

}  // namespace warpline
