// Makes a scene's faces agree with their neighbours, and finds where the surface is open. It depends on no grid.
#pragma once

#include "kernels/voxel/curtains.h"
#include "pipelines/scene/scene.h"

namespace warpline {

struct Orientation {
  std::vector<u32> flips;                     // a bit for each id
  std::vector<voxel::BoundaryEdge> boundary;  // of the faces once they are flipped; neighbours lie together
};

// A piece is connected through the edges that exactly two faces share, matched by position in the world. Its faces
// take the side that the larger area of them has. `instances` are in the order of their ids.
Orientation orient(const std::vector<const Instance*>& instances, const std::vector<dmat4>& world_from_nodes);

}  // namespace warpline
