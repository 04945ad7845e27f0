// Builds a tree on the host by the surface area heuristic, with binned splits (Wald 2007).
#pragma once

#include <vector>

#include "kernels/rays/bvh.h"

namespace warpline::rays {

struct BuiltBvh {
  std::vector<Node> nodes;  // the first is the root
  std::vector<Sleeve> sleeves;
};

// Puts the triangles in the order of the leaves.
BuiltBvh build_bvh(std::vector<Triangle>& triangles);

}  // namespace warpline::rays
