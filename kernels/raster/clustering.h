// Cuts a mesh into clusters, once, when it is loaded.
#pragma once

#include "kernels/raster/mesh.h"

namespace warpline::raster {

// A primitive's place on a Hilbert curve through the mesh's box (Skilling 2004, "Programming the Hilbert curve").
struct CurveKeys {
  static constexpr u32 bits = 10;
  Mesh mesh;
  vec3 low;
  float inverse_extent;
  u32* keys;
  u32* primitives;

  WL_DEVICE void operator()(size_t primitive) const {
    const uvec3 corners = mesh.corners(primitive);
    const vec3 centre = (mesh.positions[corners.x] + mesh.positions[corners.y] + mesh.positions[corners.z]) / 3.0F;
    u32 cell[3];
    for (int axis = 0; axis < 3; ++axis) {
      cell[axis] = static_cast<u32>(saturate((centre[axis] - low[axis]) * inverse_extent) * low_bits(bits));
    }
    u32 gray = 0;
    for (u32 level = bits; level-- > 0;) {
      const u32 finer = low_bits(level);
      for (u32& coordinate : cell) {
        const u32 set = coordinate >> level & 1;
        const u32 exchanged = (cell[0] ^ coordinate) & finer & (set - 1);
        coordinate ^= exchanged;
        cell[0] ^= exchanged | (finer & -set);
        gray = gray << 1 | set;
      }
    }
    for (u32 shift = 1; shift < 32; shift *= 2) gray ^= gray >> shift;
    keys[primitive] = gray;
    primitives[primitive] = primitive;
  }
};

// Each thread fills clusters greedily from its own segment of the primitives. It runs twice: to count, and then,
// with the counts summed into offsets, to write.
struct FillClusters {
  static constexpr u32 segment_primitives = 8 * cluster_primitives;
  Mesh mesh;
  u32* order;  // null for input order
  u32 primitive_count;
  // One for each segment and one past them.
  u32* cluster_offsets;
  u32* vertex_offsets;
  // Null while counting.
  Cluster* headers;
  vec3* positions;
  u32* vertex_indices;
  PackedPrimitive* primitives;

  WL_DEVICE void operator()(size_t segment) const {
    const bool writing = headers != nullptr;
    u32 cluster = writing ? cluster_offsets[segment] : 0;
    u32 first_vertex = writing ? vertex_offsets[segment] : 0;
    u32 next = least<size_t>(segment * segment_primitives, primitive_count);
    const u32 end = least(next + segment_primitives, primitive_count);
    if (writing && next == end) write_end(cluster, first_vertex);

    for (; next < end; ++cluster) {
      VertexSet set;
      const u32 first = next;
      for (; next < end && next - first < cluster_primitives && set.count + 3 <= cluster_vertices; ++next) {
        const uvec3 corners = from_least(mesh.corners(order != nullptr ? order[next] : next));
        u32 bytes = (next - first) << 24;
        for (int which = 0; which < 3; ++which) bytes |= set.insert(corners[which]) << (8 * which);
        if (writing) primitives[next] = {bytes};
      }
      if (writing) write_vertices(set, cluster, first_vertex, first);
      first_vertex += set.count;
    }
    if (!writing) {
      cluster_offsets[segment] = cluster;
      vertex_offsets[segment] = first_vertex;
    }
  }

  WL_DEVICE void write_end(u32 clusters, u32 vertices) const {
    headers[clusters] = {vec3(0), vertices, vec3(0), primitive_count};
    for (u32 i = 0; i < cluster_padding; ++i) {
      positions[vertices + i] = vec3(0);
      vertex_indices[vertices + i] = 0;
      primitives[primitive_count + i] = {0};
      if (order != nullptr) order[primitive_count + i] = 0;
    }
  }

  // Rounding depends on the first corner. Choosing it by position gives a repeated triangle the very same depths.
  WL_DEVICE uvec3 from_least(uvec3 corners) const {
    if (mesh.topology != Topology::triangles || headers == nullptr) return corners;
    const auto before = [&](u32 one, u32 other) {
      const vec3 p = mesh.positions[one], q = mesh.positions[other];
      if (p.x != q.x) return p.x < q.x;
      return p.y != q.y ? p.y < q.y : p.z < q.z;
    };
    const bool second = before(corners.y, corners.x);
    if (before(corners.z, second ? corners.y : corners.x)) return {corners.z, corners.x, corners.y};
    return second ? uvec3(corners.y, corners.z, corners.x) : corners;
  }

  struct VertexSet {
    u8 slots[256] = {};  // an open hash table of places, counted from 1
    u32 members[cluster_vertices];
    u32 count = 0;

    WL_DEVICE u32 insert(u32 vertex) {
      auto slot = static_cast<u8>(vertex * 0x9E3779B1U >> 24);
      while (slots[slot] != 0 && members[slots[slot] - 1] != vertex) ++slot;
      if (slots[slot] == 0) {
        members[count++] = vertex;
        slots[slot] = static_cast<u8>(count);
      }
      return slots[slot] - 1;
    }
  };

  WL_DEVICE void write_vertices(const VertexSet& set, u32 cluster, u32 first_vertex, u32 first_primitive) const {
    vec3 low(3e38F), high(-3e38F);
    for (u32 i = 0; i < set.count; ++i) {
      const vec3 position = mesh.positions[set.members[i]];
      positions[first_vertex + i] = position;
      vertex_indices[first_vertex + i] = set.members[i];
      if (!is_finite(position.x + position.y + position.z)) continue;
      low = glm::min(low, position);
      high = glm::max(high, position);
    }
    headers[cluster] = {high / 2.0F + low / 2.0F, first_vertex, high / 2.0F - low / 2.0F, first_primitive};
  }
};

}  // namespace warpline::raster
