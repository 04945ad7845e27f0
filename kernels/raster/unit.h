// A unit is what one warp of setup works on: a cluster, or a part of one when there are too few to fill the GPU.
#pragma once

#include "kernels/raster/direct.h"
#include "kernels/raster/queues.h"
#include "kernels/raster/shaders.h"
#include "kernels/simt/streaming.h"

namespace warpline::raster {

struct Batch {
  u32 first_unit, units;
  u32 part_bits;  // a cluster has 2^part_bits units
  u32 skipped;    // units that another launch of setup takes
};

inline constexpr u32 region_words_per_row = greatest(max_tiled_side / Bins::total_width / 32, 1U);

// A warp's shared memory.
struct UnitSpace {
  Corner corners[cluster_vertices];
  PackedPrimitive survivors[cluster_primitives];
  u32 indices[cluster_primitives];  // of the unit's primitives, in the mesh
  u8 to_clip[cluster_primitives];   // indices of survivors
  union {
    u32 cells[cluster_vertices];
    RowJobs row_jobs;
    u32 regions[max_tiled_side / Bins::total_height * region_words_per_row];  // a bit for each
  };
};

struct Unit {
  const Draw* draw;
  u32 index;  // in its batch
  u32 first_vertex, first_place, first_id;

  WL_DEVICE u32 id_of(const UnitSpace& space, PackedPrimitive primitive) const {
    return first_id + space.indices[primitive.place() - first_place];
  }

  template <bool Streaming = false>
  WL_DEVICE vec3 position(u32 vertex, u32 further = 0) const {
    const float* x = &(draw->clusters.positions + (first_vertex + vertex))[further].x;
    return {simt::load_ahead<Streaming>(x), simt::load_ahead<Streaming>(x + 1), simt::load_ahead<Streaming>(x + 2)};
  }

  // `own` is `*draw`, or a copy of it in registers.
  template <class VertexShader>
  WL_DEVICE vec4 clip_position(const VertexShader& shader, const Draw& own, u32 vertex, vec3 position) const {
    typename VertexShader::Varyings unused;
    return shader(Vertex{&own, own.clusters.vertex_indices[first_vertex + vertex], position}, unused);
  }

  template <class VertexShader>
  WL_DEVICE vec4 clip_position(const VertexShader& shader, u32 vertex) const {
    return clip_position(shader, *draw, vertex, position(vertex));
  }
};

// False if it is a line or a point, or has to be clipped.
WL_DEVICE bool fetch_corners(const UnitSpace& space, PackedPrimitive primitive, Candidate& candidate) {
  candidate.a = space.corners[primitive.corner(0)];
  candidate.b = space.corners[primitive.corner(1)];
  candidate.c = space.corners[primitive.corner(2)];
  return least(candidate.a.at.x, candidate.b.at.x, candidate.c.at.x) != Corner::unsnapped;
}

}  // namespace warpline::raster
