// A scene on the device, placed in a grid.
#pragma once

#include "pipelines/raster/draw_list.h"
#include "pipelines/voxel/orientation.h"
#include "pipelines/voxel/voxels.h"

namespace warpline {

// The box of the vertices that are in use.
Bounds tight_bounds(const Scene& scene, double time = 0);

struct SubjectOptions {
  double time = 0;
  bool oriented = false;  // for the mode `solid`
  bool shaded = false;    // for the built-in voxel shaders
  std::string attribute;
};

class VoxelSubject {
 public:
  VoxelSubject() = default;
  VoxelSubject(Residency& residency, simt::Device& device, const Scene& scene, const Grid& grid,
               const SubjectOptions& options = {});

  // For the frame that is being recorded. Each turn takes y to x, z to y, and x to z.
  voxel::Meshes meshes(simt::Stream& stream, u32 turns = 0) const;

  const Grid& grid() const { return grid_; }
  const DrawList& draws() const { return draws_; }
  // In steps, across the meshes and the grid.
  i32 extent() const { return extent_; }
  bool is_oriented() const { return flips_.size() != 0; }
  const simt::Buffer<voxel::BoundaryEdge>& boundary() const { return boundary_; }

 private:
  Grid grid_;
  i32 extent_ = 0;
  DrawList draws_;
  std::vector<voxel::Placement> placements_;
  simt::Buffer<voxel::ClusterPlace> order_;
  simt::Buffer<u32> flips_;
  simt::Buffer<voxel::BoundaryEdge> boundary_;
};

}  // namespace warpline
