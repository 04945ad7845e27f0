// Runs shaders on each voxel's triangles, in input order. So any blend of any type gives the same bytes on every run.
//
//   voxel shader:  Value operator()(const Fragment<Varyings>&) const
//   blend:         void operator()(Value& target, const Value& source) const; the first value is taken as it is
//   target:        void operator()(u32 rank, const Value&) const
#pragma once

#include "kernels/voxel/lists.h"
#include "kernels/voxel/meshes.h"

namespace warpline::voxel {

// The point of a triangle that is nearest to a voxel's centre. Lengths are in voxels.
template <class Varyings>
struct Fragment {
  Varyings in;
  Varyings ddx, ddy;  // their change over one voxel, in two perpendicular directions on the triangle
  vec3 barycentrics;
  vec3 normal;           // of the front face; zero if the triangle has no area
  float distance, area;  // to the centre; of the whole triangle
  ivec3 voxel;
  u32 id;
  const raster::Draw* draw;

  // For means. It grows with how much of the voxel the triangle is likely to cross.
  WL_DEVICE float weight() const { return clamped(area, 1e-6F, 1.0F) / fmaf(distance, distance, 0.1F); }
};

struct Add {
  template <class Value>
  WL_DEVICE void operator()(Value& target, const Value& source) const {
    target += source;
  }
};
struct Min {
  template <class Value>
  WL_DEVICE void operator()(Value& target, const Value& source) const {
    target = glm::min(target, source);
  }
};
struct Max {
  template <class Value>
  WL_DEVICE void operator()(Value& target, const Value& source) const {
    target = glm::max(target, source);
  }
};
struct Or {
  template <class Value>
  WL_DEVICE void operator()(Value& target, const Value& source) const {
    target |= source;
  }
};

template <class Value>
struct Target {
  Value* values;
  WL_DEVICE void operator()(u32 rank, const Value& value) const { values[rank] = value; }
};

// The corners are from the point; gives their weights.
WL_DEVICE vec3 nearest_on(const vec3 (&corners)[3], vec3 normal) {
  vec3 weights;
  WL_UNROLL
  for (int i = 0; i < 3; ++i) {
    weights[i] = glm::dot(normal, glm::cross(corners[(i + 1) % 3], corners[(i + 2) % 3] - corners[(i + 1) % 3]));
  }
  const float sum = weights.x + weights.y + weights.z;
  if (least(weights.x, weights.y, weights.z) >= 0 && sum > 0) return weights / sum;
  float nearest = 3e38F;
  WL_UNROLL
  for (int i = 0; i < 3; ++i) {
    const vec3 edge = corners[(i + 1) % 3] - corners[i];
    const float share = saturate(-glm::dot(corners[i], edge) / glm::dot(edge, edge));
    const vec3 point = corners[i] + share * edge;
    if (glm::dot(point, point) >= nearest) continue;
    nearest = glm::dot(point, point);
    weights[i] = 1 - share;
    weights[(i + 1) % 3] = share;
    weights[(i + 2) % 3] = 0;
  }
  return weights;
}

template <class VertexShader>
WL_DEVICE auto make_fragment(const Meshes& meshes, const VertexShader& shader, ivec3 voxel, u32 id) {
  using Varyings = typename VertexShader::Varyings;
  const raster::Draw& draw = meshes.frame.draw_of_id(0, id);
  Varyings varyings[3] = {};
  ivec3 snapped[3];
  vec3 corners[3];
  WL_UNROLL
  for (int i = 0; i < 3; ++i) {
    snapped[i] = meshes.shade_corner(shader, draw, id, i, varyings[i]);
    corners[i] = vec3(snapped[i] - (voxel * steps + centre)) / float{steps};
  }
  const Triple<i64> exact = Triangle{snapped[0], snapped[1], snapped[2]}.normal();
  const vec3 doubled_area = vec3(exact.x, exact.y, exact.z) / float{steps * steps}, normal = direction_of(doubled_area);
  const vec3 share = nearest_on(corners, normal);
  Fragment<Varyings> fragment{
      .barycentrics = share,
      .normal = draw.mirrored ? -normal : normal,
      .distance = glm::length(share.x * corners[0] + share.y * corners[1] + share.z * corners[2]),
      .area = glm::dot(doubled_area, normal) / 2,
      .voxel = voxel,
      .id = id,
      .draw = &draw};
  if constexpr (!std::is_empty_v<Varyings>) {
    using Floats = typename raster::Interpolator<Varyings>::Floats;
    // x runs along the first edge.
    const vec3 first = corners[1] - corners[0];
    const float length = glm::length(first), per_length = fragment.area > 0 ? 1 / length : 0;
    const float per_height = fragment.area > 0 ? length / (2 * fragment.area) : 0;
    const float overhang = glm::dot(corners[2] - corners[0], first) * per_length;
    const auto a = bit_cast<Floats>(varyings[0]), b = bit_cast<Floats>(varyings[1]), c = bit_cast<Floats>(varyings[2]);
    Floats in, ddx, ddy;
    WL_UNROLL
    for (u32 i = 0; i < sizeof(Floats) / sizeof(float); ++i) {
      const float u = b.values[i] - a.values[i], v = c.values[i] - a.values[i];
      in.values[i] = fmaf(u, share.y, fmaf(v, share.z, a.values[i]));
      ddx.values[i] = u * per_length;
      ddy.values[i] = (v - ddx.values[i] * overhang) * per_height;
    }
    fragment.in = bit_cast<Varyings>(in);
    fragment.ddx = bit_cast<Varyings>(ddx);
    fragment.ddy = bit_cast<Varyings>(ddy);
  }
  return fragment;
}

// A block takes a chunk of the lists. A thread shades one pair, and then blends those of one voxel.
template <class VertexShader, class VoxelShader, class Blend, class Store>
struct Shade {
  static constexpr u32 threads = 256;
  Meshes meshes;
  Lists lists;
  VertexShader vertex_shader;
  VoxelShader voxel_shader;
  Blend blend;
  Store store;

  using Value = decltype(voxel_shader(Fragment<typename VertexShader::Varyings>{}));
  struct Shared {
    Value sources[threads];
  };

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const u32 end = lists.chunks[block.index + 1];
    for (u32 first = lists.chunks[block.index]; first < end; first += threads) {
      shade(block, shared, first, least(end - first, threads));
    }
  }

  WL_DEVICE void shade(const simt::Block& block, Shared& shared, u32 first_rank, u32 count) const {
    const auto first_pair = [&](u32 voxel) { return lists.first_pair(first_rank + least(voxel, count)); };
    const u32 own_first = first_pair(block.thread), own_end = first_pair(block.thread + 1), end = first_pair(count);
    Value value{};
    for (u32 first = first_pair(0); first < end; first += threads) {
      if (const u32 pair = first + block.thread; pair < end) {
        const ivec3 voxel = lists.voxels[lists.rank_of(pair, first_rank, count)];
        shared.sources[block.thread] = voxel_shader(make_fragment(meshes, vertex_shader, voxel, lists.ids[pair]));
      }
      block.sync();
      u32 pair = greatest(own_first, first);
      const u32 stop = least(own_end, first + threads);
      if (pair == own_first && pair < stop) value = shared.sources[pair++ - first];
      for (; pair < stop; ++pair) blend(value, shared.sources[pair - first]);
      block.sync();
    }
    if (block.thread < count) store(first_rank + block.thread, value);
  }
};

}  // namespace warpline::voxel
