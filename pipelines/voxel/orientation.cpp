#include "pipelines/voxel/orientation.h"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace warpline {
namespace {

constexpr u32 none = ~0U;

// Vertices with one position have one index. A side is an edge of a face: side 3f + i starts at corner i of face f.
struct Welded {
  std::vector<dvec3> positions;
  std::vector<uvec3> faces;
  std::vector<u8> mirrored;

  u32 start(u32 side) const { return faces[side / 3][static_cast<int>(side % 3)]; }
  u32 end(u32 side) const { return faces[side / 3][static_cast<int>((side + 1) % 3)]; }
  // Edges are taken to run towards the greater index.
  bool runs_against(u32 side) const { return start(side) > end(side); }

  bool is_proper(u32 face) const {
    const uvec3 corners = faces[face];
    return greatest(corners.x, corners.y, corners.z) != none && corners.x != corners.y && corners.y != corners.z &&
           corners.z != corners.x;
  }

  double doubled_area(u32 face) const {
    const dvec3 first = positions[faces[face].x];
    return glm::length(glm::cross(positions[faces[face].y] - first, positions[faces[face].z] - first));
  }
};

Welded weld(const std::vector<const Instance*>& instances, const std::vector<dmat4>& world_from_nodes) {
  struct Vertex {
    dvec3 at;
    u32 index;
  };
  size_t vertex_count = 0, face_count = 0;
  for (const Instance* instance : instances) {
    vertex_count += instance->geometry->positions.size();
    face_count += instance->geometry->primitive_count();
  }
  if (constexpr size_t most = 1 << 30; greatest(vertex_count, face_count) > most) {
    throw std::runtime_error(fmt::format("a solid may have at most {} triangles, and as many vertices", most));
  }
  Welded welded;
  std::vector<Vertex> vertices;
  vertices.reserve(vertex_count);
  welded.faces.reserve(face_count);
  u32 first = 0;
  for (const Instance* instance : instances) {
    const Geometry& geometry = *instance->geometry;
    const dmat4& world = world_from_nodes[instance->node];
    const raster::Mesh mesh{.indices = geometry.indices.data(), .topology = geometry.topology};
    for (u32 face = 0; face < geometry.primitive_count(); ++face) welded.faces.push_back(mesh.corners(face) + first);
    welded.mirrored.resize(welded.faces.size(), glm::determinant(glm::dmat3(world)) < 0 ? 1 : 0);
    for (const vec3& position : geometry.positions) {
      const dvec3 at = world * dvec4(dvec3(position) + geometry.origin, 1);
      if (std::isfinite(at.x + at.y + at.z)) vertices.push_back({at, first});
      ++first;
    }
  }
  tbb::parallel_sort(vertices, [](const Vertex& a, const Vertex& b) {
    return std::tie(a.at.x, a.at.y, a.at.z) < std::tie(b.at.x, b.at.y, b.at.z);
  });
  std::vector<u32> renamed(vertex_count, none);
  for (const Vertex& vertex : vertices) {
    if (welded.positions.empty() || welded.positions.back() != vertex.at) welded.positions.push_back(vertex.at);
    renamed[vertex.index] = static_cast<u32>(welded.positions.size() - 1);
  }
  for (uvec3& face : welded.faces) face = {renamed[face.x], renamed[face.y], renamed[face.z]};
  return welded;
}

// The sides of the proper faces, with those of one edge together.
class Edges {
 public:
  struct Side {
    u32 greater_vertex, index;
    auto operator<=>(const Side&) const = default;
  };

  explicit Edges(const Welded& mesh) : ends_(mesh.positions.size() + 1) {
    const auto for_each_side = [&](const auto& visit) {
      for (u32 face = 0; face < mesh.faces.size(); ++face) {
        if (!mesh.is_proper(face)) continue;
        for (u32 side = 3 * face; side < 3 * face + 3; ++side) visit(least(mesh.start(side), mesh.end(side)), side);
      }
    };
    for_each_side([&](u32 lesser, u32 /*side*/) { ++ends_[lesser + 1]; });
    std::inclusive_scan(ends_.begin(), ends_.end(), ends_.begin());
    sides_.resize(ends_.back());
    ends_.pop_back();
    for_each_side(
        [&](u32 lesser, u32 side) { sides_[ends_[lesser]++] = {greatest(mesh.start(side), mesh.end(side)), side}; });
    tbb::parallel_for(size_t{0}, ends_.size(), [&](size_t vertex) {
      std::sort(sides_.begin() + (vertex == 0 ? 0 : ends_[vertex - 1]), sides_.begin() + ends_[vertex]);
    });
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    u32 next = 0;
    for (const u32 end : ends_) {
      while (next < end) {
        const u32 first = next;
        while (next < end && sides_[next].greater_vertex == sides_[first].greater_vertex) ++next;
        visit(std::span(&sides_[first], next - first));
      }
    }
  }

 private:
  std::vector<u32> ends_;  // of the sides of each lesser vertex
  std::vector<Side> sides_;
};

std::vector<u8> agree_with_majority(const Welded& mesh, const Edges& edges) {
  std::vector<u32> twins(3 * mesh.faces.size(), none);
  edges.for_each([&](std::span<const Edges::Side> sides) {
    if (sides.size() != 2) return;
    twins[sides[0].index] = sides[1].index;
    twins[sides[1].index] = sides[0].index;
  });
  constexpr u8 unseen = 2;
  std::vector<u8> flipped(mesh.faces.size(), unseen);
  std::vector<u32> piece;
  for (u32 seed = 0; seed < mesh.faces.size(); ++seed) {
    if (flipped[seed] != unseen) continue;
    flipped[seed] = mesh.mirrored[seed];
    if (!mesh.is_proper(seed)) continue;
    piece = {seed};
    double agreeing = 0;
    for (size_t i = 0; i < piece.size(); ++i) {
      const u32 face = piece[i];
      agreeing += flipped[face] == mesh.mirrored[face] ? mesh.doubled_area(face) : -mesh.doubled_area(face);
      for (u32 side = 3 * face; side < 3 * face + 3; ++side) {
        const u32 twin = twins[side];
        if (twin == none || flipped[twin / 3] != unseen) continue;
        flipped[twin / 3] = flipped[face] ^ (mesh.runs_against(side) == mesh.runs_against(twin) ? 1 : 0);
        piece.push_back(twin / 3);
      }
    }
    for (const u32 face : piece) flipped[face] ^= agreeing < 0 ? 1 : 0;
  }
  return flipped;
}

struct PlacedEdge {
  dvec3 start;
  voxel::BoundaryEdge edge;
};

// Halves the list by x or by y, whichever spreads more, down to the groups that the kernels test together.
void gather_neighbours(std::span<PlacedEdge> edges, size_t group) {
  if (edges.size() <= group) return;
  Bounds bounds;
  for (const PlacedEdge& edge : edges) bounds.add(edge.start);
  const int axis = bounds.high.x - bounds.low.x > bounds.high.y - bounds.low.y ? 0 : 1;
  const size_t half = divide_up(edges.size() / 2, group) * group;
  std::ranges::nth_element(edges, edges.begin() + static_cast<std::ptrdiff_t>(half), {},
                           [&](const PlacedEdge& edge) { return edge.start[axis]; });
  tbb::parallel_for(0, 2,
                    [&](int side) { gather_neighbours(side == 0 ? edges.first(half) : edges.subspan(half), group); });
}

}  // namespace

Orientation orient(const std::vector<const Instance*>& instances, const std::vector<dmat4>& world_from_nodes) {
  const Welded mesh = weld(instances, world_from_nodes);
  const Edges edges(mesh);
  const std::vector<u8> flipped = agree_with_majority(mesh, edges);
  Orientation result{.flips = std::vector<u32>(flipped.size() / 32 + 1)};
  for (size_t face = 0; face < flipped.size(); ++face) result.flips[face / 32] |= u32{flipped[face]} << face % 32;
  std::vector<PlacedEdge> open;
  edges.for_each([&](std::span<const Edges::Side> sides) {
    const u32 first = sides[0].index;
    i32 weight = 0;
    for (const auto& [vertex, side] : sides) {
      weight += (mesh.runs_against(side) == mesh.runs_against(first)) != (flipped[side / 3] != 0) ? 1 : -1;
    }
    if (weight != 0) {
      open.push_back({mesh.positions[mesh.start(first)], {first / 3, static_cast<i32>(first % 3), weight}});
    }
  });
  gather_neighbours(open, voxel::Curtains::in_each_group(open.size()));
  for (const PlacedEdge& placed : open) result.boundary.push_back(placed.edge);
  return result;
}

}  // namespace warpline
