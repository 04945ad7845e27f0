// An octree whose levels lie end to end from the root, each in Morton order. It grows from the top, by way of a
// pyramid of halved grids, so nothing is sorted.
#pragma once

#include "kernels/voxel/grid.h"

namespace warpline::voxel {

struct alignas(8) OctreeNode {
  i32 level;  // 0 for a voxel; the node's side is 2^level voxels
  ivec3 cell;
  u32 children;     // bit x + 2y + 4z for each child that exists
  i32 first_child;  // -1 for a voxel

  WL_DEVICE ivec3 child_cell(u32 child) const { return cell * 2 + ivec3(child & 1, child >> 1 & 1, child >> 2); }
};

// The nodes of one level. While the counts are being measured, some nodes have no room.
struct OctreeLevel {
  u32 first, count;
};

struct FindChildren {
  OctreeNode* nodes;
  OctreeLevel level;
  Bits finer;
  u32* counts;

  WL_DEVICE void operator()(size_t i) const {
    OctreeNode& node = nodes[level.first + i];
    u32 children = 0;
    for (u32 child = 0; child < 8; ++child) children |= finer.is_set(node.child_cell(child)) ? 1U << child : 0;
    node.children = children;
    counts[i] = popcount(children);
  }
};

// Runs over eight children for each node, so that neighbours write side by side.
struct MakeChildren {
  OctreeNode* nodes;
  OctreeLevel level, finer;
  const u32* offsets;

  WL_DEVICE void operator()(size_t index) const {
    OctreeNode& node = nodes[level.first + index / 8];
    const u32 child = index % 8, first = offsets[index / 8], place = first + popcount(node.children & low_bits(child));
    if (child == 0) node.first_child = static_cast<i32>(finer.first + first);
    if ((node.children >> child & 1) == 0 || place >= finer.count) return;
    nodes[finer.first + place] = {node.level - 1, node.child_cell(child), 0, -1};
  }
};

// A node's mip value is the mean over its whole cube: colour premultiplied by the share that is set.
struct AverageChildren {
  const OctreeNode* nodes;
  OctreeLevel level;
  u32 node_count;
  Colors colors;
  Aligned4* mips;

  WL_DEVICE void operator()(size_t i) const {
    const OctreeNode node = nodes[level.first + i];
    vec4 sum = node.level == 0 ? vec4(colors.at(node.cell), 1) : vec4(0);
    const u32 end = least(node.first_child + popcount(node.children), node_count);
    for (u32 child = node.first_child; child < end; ++child) sum += mips[child].value / 8.0F;
    mips[level.first + i] = {sum};
  }
};

}  // namespace warpline::voxel
