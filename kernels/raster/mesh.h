// Geometry on the device: indexed arrays for shading, and the same primitives in clusters for setup.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::raster {

// The value is the number of indices that a primitive has.
enum class Topology : u8 { points = 1, lines = 2, triangles = 3 };

struct Mesh {
  const u32* indices;
  const vec3* positions;
  // Null where the mesh has none.
  const vec3* normals;
  const vec2* uvs;
  const vec4* colors;
  const vec4* custom;
  Topology topology = Topology::triangles;

  // A point or a line repeats its last index.
  WL_DEVICE uvec3 corners(u32 primitive) const {
    const auto count = static_cast<u32>(topology);
    const u32* first = indices + size_t{primitive} * count;
    return {first[0], first[least(1U, count - 1)], first[count - 1]};
  }
};

inline constexpr u32 cluster_vertices = 128;
inline constexpr u32 cluster_primitives = 128;

// As many consecutive primitives as one warp sets up, with their own copy of their vertices.
struct alignas(16) Cluster {
  vec3 centre;  // of its box
  u32 first_vertex;
  vec3 half_size;
  u32 first_primitive;
};

// Three vertices of a cluster and the primitive's place in it, a byte each.
struct PackedPrimitive {
  u32 bytes;

  WL_DEVICE u32 corner(u32 which) const { return byte_of(bytes, which); }
  WL_DEVICE u32 place() const { return bytes >> 24; }
};

// The arrays other than `headers` end with this many zeros, so that a warp can load a full cluster's worth anywhere.
inline constexpr u32 cluster_padding = 128;

struct Clusters {
  const Cluster* headers;  // one more than there are clusters; each ends where the next begins
  const vec3* positions;
  const u32* vertex_indices;  // into the mesh
  const PackedPrimitive* primitives;
  const u32* primitive_indices;  // into the mesh; null when the clusters keep input order
};

}  // namespace warpline::raster
