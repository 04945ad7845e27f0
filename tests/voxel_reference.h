// Voxelization by brute force, straight from the definitions, and the small scenes that the voxel tests share.
#pragma once

#include "pipelines/voxel/voxels.h"
#include "tests/support.h"

namespace warpline::test {

using Points = std::vector<dvec3>;  // every three are a triangle

// A byte for each voxel, z fastest.
struct Volume {
  ivec3 size;
  std::vector<u8> cells = std::vector<u8>(size_t{1} * size.x * size.y * size.z);

  size_t index_of(ivec3 at) const { return (size_t{1} * at.x * size.y + at.y) * size.z + at.z; }
  bool contains(ivec3 at) const {
    return glm::all(glm::greaterThanEqual(at, ivec3(0))) && glm::all(glm::lessThan(at, size));
  }
  bool operator()(ivec3 at) const { return contains(at) && cells[index_of(at)] != 0; }
  size_t count() const { return cells.size() - std::ranges::count(cells, 0); }

  template <class Test>
  static Volume where(ivec3 size, const Test& test) {
    Volume volume{size};
    size_t i = 0;
    for (i32 x = 0; x < size.x; ++x) {
      for (i32 y = 0; y < size.y; ++y) {
        for (i32 z = 0; z < size.z; ++z) volume.cells[i++] = test(ivec3(x, y, z)) ? 1 : 0;
      }
    }
    return volume;
  }
  static Volume of(const Voxels& on_host);
};

// Below, voxels are unit cubes from the origin, and corners lie on multiples of 1/256.

// The separating-axis theorem on all 13 axes, for a voxel that is half-open unless it is the last.
bool touches(const dvec3* triangle, ivec3 voxel, ivec3 size);
Volume touched_by(const Points& points, ivec3 size);

// Where the line along `axis` through a voxel's centre crosses triangles. It is moved a little off their edges.
std::vector<double> crossings_along(const Points& points, ivec3 voxel, int axis);

// The sum of all the triangles' solid angles.
double winding_number(const Points& points, dvec3 at);

// Specks, slivers and triangles larger than the grid. Many corners and edges lie on faces or centres of voxels.
Points random_triangles(u32 seed, u32 count, ivec3 size);
// Facing out.
Points box_of(dvec3 low, dvec3 high);
Points lumpy_ball(u32 seed, dvec3 centre, double radius, u32 rings);
Points joined(Points one, const Points& other);
Points turned_over(Points points);

// One frame of the node "grid".
class Voxelized {
 public:
  Voxelized(const std::shared_ptr<simt::Device>& device, const Scene& scene, Arguments arguments,
            const std::vector<std::string>& ports = {"output"});
  // Into unit voxels from the origin.
  Voxelized(const std::shared_ptr<simt::Device>& device, const Points& points, ivec3 size, Arguments arguments = {},
            const std::vector<std::string>& ports = {"output"});

  Voxels get(const std::string& port = "output") {
    return scheduler.output<Voxels>("grid." + port).on_host(scheduler.stream().device());
  }
  Volume volume() { return Volume::of(get()); }
  size_t count();

  Scheduler scheduler;
};

Arguments in_unit_voxels(ivec3 size, Arguments arguments = {});

}  // namespace warpline::test
