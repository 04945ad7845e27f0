#include "pipelines/scene/shapes.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "pipelines/parallel.h"

namespace warpline {
namespace {

constexpr double turn = 2 * std::numbers::pi;

// Exactly 0 at both ends, so that a surface closes without a crack.
double wrapped_angle(double fraction) { return fraction < 1 ? fraction * turn : 0; }

}  // namespace

Geometry parametric_surface(ivec2 quads, const std::function<dvec3(double, double)>& point) {
  Geometry surface;
  const ivec2 side = quads + 1;
  for (i32 row = 0; row < quads.y; ++row) {
    for (i32 column = 0; column < quads.x; ++column) {
      const u32 corner = row * side.x + column, below = corner + side.x;
      surface.indices.insert(surface.indices.end(), {corner, below, below + 1, corner, below + 1, corner + 1});
    }
  }
  surface.positions.resize(side.x * side.y);
  surface.uvs.resize(surface.positions.size());
  for_each_index(surface.positions.size(), [&](size_t i) {
    const glm::dvec2 uv = glm::dvec2(i % side.x, i / side.x) / glm::dvec2(quads);
    surface.positions[i] = point(uv.x, uv.y);
    surface.uvs[i] = uv;
  });
  const auto at = [&](ivec2 cell) {
    cell = glm::clamp(cell, ivec2(0), quads);
    return surface.positions[cell.y * side.x + cell.x];
  };
  for (i32 i = 0; i < side.x * side.y; ++i) {
    const ivec2 cell(i % side.x, i / side.x);
    const vec3 down = at(cell + ivec2(0, 1)) - at(cell - ivec2(0, 1));
    surface.normals.push_back(direction_of(glm::cross(down, at(cell + ivec2(1, 0)) - at(cell - ivec2(1, 0)))));
  }
  return surface;
}

Geometry make_plane(i32 detail) {
  return parametric_surface(ivec2(detail), [](double u, double v) { return dvec3(2 * u - 1, 0, 2 * v - 1); });
}

Geometry make_box(i32 detail) {
  Geometry box;
  const Geometry plane = make_plane(detail);
  for (int face = 0; face < 6; ++face) {
    const auto turned = [&](vec3 point) {
      if (face >= 3) point = {point.z, -point.y, point.x};
      return vec3(point[face % 3], point[(face + 1) % 3], point[(face + 2) % 3]);
    };
    for (const u32 index : plane.indices) box.indices.push_back(index + box.positions.size());
    for (const vec3& position : plane.positions) box.positions.push_back(turned(position + vec3(0, 1, 0)));
    box.normals.resize(box.positions.size(), turned({0, 1, 0}));
    box.uvs.insert(box.uvs.end(), plane.uvs.begin(), plane.uvs.end());
  }
  return box;
}

Geometry make_sphere(i32 detail) {
  Geometry sphere = parametric_surface({4 * detail, 2 * detail}, [](double u, double v) {
    const double radius = std::sin(wrapped_angle(v) / 2);
    return dvec3(radius * std::sin(wrapped_angle(u)), std::cos(v * turn / 2), radius * std::cos(wrapped_angle(u)));
  });
  sphere.normals = sphere.positions;
  return sphere;
}

Geometry make_knot(i32 detail) {
  const auto spine = [](double angle) {
    const double radius = 0.56 + 0.26 * std::cos(3 * angle);
    return dvec3(radius * std::cos(2 * angle), radius * std::sin(2 * angle), 0.3 * std::sin(3 * angle));
  };
  return parametric_surface({32 * detail, 4 * detail}, [&](double u, double v) {
    const dvec3 centre = spine(wrapped_angle(u));
    const dvec3 along = glm::normalize(spine(wrapped_angle(u) + 1e-4) - centre);
    const dvec3 side = glm::normalize(glm::cross(along, {0, 0, 1}));
    return centre + 0.16 * (side * std::cos(wrapped_angle(v)) + glm::cross(along, side) * std::sin(wrapped_angle(v)));
  });
}

Geometry subdivide(const Geometry& geometry) {
  if (geometry.topology != raster::Topology::triangles) return geometry;
  Geometry finer = geometry;
  finer.indices.clear();
  finer.indices.reserve(4 * geometry.indices.size());

  // For each vertex, a chain of its edges to higher vertices. An edge's index is its midpoint's among the new ones.
  struct Edge {
    u32 other_end, next;
  };
  constexpr u32 none = ~0U;
  const auto old_count = static_cast<u32>(geometry.positions.size());
  std::vector<u32> first_edge(old_count, none);
  std::vector<Edge> edges;
  const auto midpoint = [&](u32 a, u32 b) {
    if (a > b) std::swap(a, b);
    for (u32 edge = first_edge[a]; edge != none; edge = edges[edge].next) {
      if (edges[edge].other_end == b) return old_count + edge;
    }
    edges.push_back({b, std::exchange(first_edge[a], edges.size())});
    const auto extend = [&](auto& values) {
      if (!values.empty()) values.push_back((values[a] + values[b]) / 2.0F);
    };
    extend(finer.positions);
    extend(finer.normals);
    extend(finer.uvs);
    extend(finer.colors);
    for (auto& [name, attribute] : finer.attributes) extend(attribute.values);
    return old_count + first_edge[a];
  };
  for (size_t i = 0; i + 2 < geometry.indices.size(); i += 3) {
    const u32 a = geometry.indices[i], b = geometry.indices[i + 1], c = geometry.indices[i + 2];
    const u32 ab = midpoint(a, b), bc = midpoint(b, c), ca = midpoint(c, a);
    finer.indices.insert(finer.indices.end(), {a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca});
  }
  return finer;
}

}  // namespace warpline
