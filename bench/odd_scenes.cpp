#include "bench/odd_scenes.h"

#include <algorithm>
#include <glm/gtc/constants.hpp>
#include <glm/gtc/matrix_transform.hpp>
#include <numeric>
#include <random>

#include "pipelines/scene/shapes.h"

namespace warpline::bench {
namespace {

// The million triangles of `knot16`, with positions alone.
Geometry make_fine_knot() {
  Geometry knot = make_knot(16);
  knot.normals.clear();
  knot.uvs.clear();
  return subdivide(subdivide(knot));
}

void add_triangle(Geometry& geometry, vec3 a, vec3 b, vec3 c) {
  for (const vec3 corner : {a, b, c}) {
    geometry.indices.push_back(geometry.positions.size());
    geometry.positions.push_back(corner);
  }
}

// A square across the view, leaning back so that it lies in no plane of a grid.
void add_wall(Geometry& geometry, float z) {
  const auto corner = [&](float x, float y) { return vec3{x, y, z - 0.05F * y + 0.02F * x}; };
  add_triangle(geometry, corner(-1, -1), corner(1, -1), corner(1, 1));
  add_triangle(geometry, corner(-1, -1), corner(1, 1), corner(-1, 1));
}

// Unconnected triangles in no order, from specks to a tenth of the frame.
Geometry make_soup() {
  std::mt19937 engine(1);
  const auto random = [&] { return static_cast<float>(engine()) * 0x1p-31F - 1; };
  const auto random_point = [&] { return vec3{random(), random(), random()}; };
  Geometry soup;
  for (u32 i = 0; i < 500000; ++i) {
    const vec3 centre = random_point();
    const float size = std::min(0.002F / std::sqrt(std::abs(random()) + 1e-9F), 0.3F);
    const std::array offsets{random_point(), random_point(), random_point()};
    add_triangle(soup, centre + size * offsets[0], centre + size * offsets[1], centre + size * offsets[2]);
  }
  return soup;
}

Geometry make_shuffled() {
  Geometry knot = make_fine_knot();
  std::vector<size_t> order(knot.primitive_count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(1));
  const std::vector<u32> indices = knot.indices;
  for (size_t i = 0; i < order.size(); ++i) std::copy_n(&indices[3 * order[i]], 3, &knot.indices[3 * i]);
  return knot;
}

// A slanted, closed cylinder as a CAD program writes it: each of 100,000 triangles runs its whole length or radius.
Geometry make_slivers() {
  constexpr u32 sides = 25000;
  const dmat4 slant = glm::rotate(dmat4(1), 0.9, dvec3(1, 0.3, 1));
  const auto rim = [&](u32 side, double radius, double y) {
    const double angle = glm::two_pi<double>() * (side % sides) / sides;
    return vec3(slant * dvec4(radius * std::sin(angle), y, radius * std::cos(angle), 1));
  };
  Geometry cylinder;
  for (u32 i = 0; i < sides; ++i) {
    const vec3 a = rim(i, 0.5, -0.8), b = rim(i + 1, 0.5, -0.8), c = rim(i + 1, 0.5, 0.8), d = rim(i, 0.5, 0.8);
    add_triangle(cylinder, a, b, c);
    add_triangle(cylinder, a, c, d);
    add_triangle(cylinder, rim(0, 0, -0.8), b, a);
    add_triangle(cylinder, rim(0, 0, 0.8), d, c);
  }
  return cylinder;
}

// Eight huge triangles among four million tiny ones.
Geometry make_mixed() {
  Geometry knot = subdivide(make_fine_knot());
  for (const float z : {-0.9F, -0.6F, -0.3F, 0.0F}) add_wall(knot, z);
  return knot;
}

// A million triangles in a few pixels or voxels. Two specks keep the bounds wide.
Geometry make_distant() {
  Geometry knot = make_fine_knot();
  for (vec3& position : knot.positions) position = 0.005F * position + 0.02F;
  for (const float end : {-1.0F, 1.0F}) add_triangle(knot, vec3(end), end * vec3(0.99, 1, 1), end * vec3(1, 0.99, 1));
  return knot;
}

// 256 walls, the farthest first.
Geometry make_layers() {
  Geometry walls;
  for (int i = 0; i < 256; ++i) add_wall(walls, static_cast<float>(i) * 0.007F - 0.9F);
  return walls;
}

}  // namespace

const std::map<std::string, std::function<Geometry()>>& odd_scenes() {
  static const std::map<std::string, std::function<Geometry()>> scenes{
      {"soup", make_soup},   {"shuffled", make_shuffled}, {"slivers", make_slivers},
      {"mixed", make_mixed}, {"distant", make_distant},   {"layers", make_layers}};
  return scenes;
}

}  // namespace warpline::bench
