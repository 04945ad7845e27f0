// Checks, measures and clusters a mesh in one launch, for meshes that are drawn once. A warp makes a cluster of its
// lanes' primitives, which share no vertices.
#pragma once

#include "kernels/raster/clustering.h"
#include "kernels/simt/block.h"
#include "kernels/simt/float_order.h"

namespace warpline::raster {

// What a block has seen. Every word is a maximum, so all zeros is nothing.
struct MeshSurvey {
  enum Word : u8 { low = 0, high = 3, not_finite = 6, bad_index = 7, words = 8 };
  u32 at[words];  // the bounds are ordinals of floats, the low ones complemented

  WL_DEVICE vec3 corner(Word which) const {
    const u32 flip = which == low ? ~0U : 0;
    const auto value = [&](u32 axis) { return bit_cast<float>(simt::float_bits_of(at[which + axis] ^ flip)); };
    return {value(0), value(1), value(2)};
  }
  WL_DEVICE bool has_box() const { return at[high] != 0; }

  WL_DEVICE void add(const MeshSurvey& other) {
    WL_UNROLL
    for (u32 word = 0; word < words; ++word) at[word] = greatest(at[word], other.at[word]);
  }

  WL_DEVICE void add(vec3 position) {
    if (!all_of(is_finite(position.x), is_finite(position.y), is_finite(position.z))) {
      at[not_finite] = 1;
      return;
    }
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const u32 ordinal = simt::ordinal_of(bit_cast<u32>(position[axis]));
      at[low + axis] = greatest(at[low + axis], ~ordinal);
      at[high + axis] = greatest(at[high + axis], ordinal);
    }
  }

  WL_DEVICE void add_lanes(const simt::Warp& warp) {
    WL_UNROLL
    for (u32& word : at) word = warp.max(word);
  }
};

struct QuickClusters {
  static constexpr u32 threads = 512, warps = threads / simt::warp_size;
  static constexpr u32 primitives_each = simt::warp_size;
  struct Shared {
    MeshSurvey of_warp[warps];
  };

  FillClusters arrays;  // the mesh has no indices yet, and there are no offsets
  const void* given_indices;
  bool wide_indices;  // 64 bits each
  u32 vertex_count;   // at least 1
  u32* indices;       // all in range, whatever was given
  // A frame that is started before the survey has been read counts on a box. Clusters are held to it, so that a wrong
  // guess draws a wrong picture and does no worse.
  bool confined;
  vec3 low, high;
  MeshSurvey* surveys;  // one for each block

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const simt::Warp warp = block.warp();
    const u32 clusters = divide_up(arrays.primitive_count, primitives_each);
    if (block.index == 0 && block.thread == threads - 1) arrays.write_end(clusters, 3 * arrays.primitive_count);
    MeshSurvey all{};
    for (u32 cluster = block.warp_in_launch(); cluster < clusters; cluster += block.warps_in_launch()) {
      const u32 first = cluster * primitives_each;
      MeshSurvey own{};
      if (first + warp.lane < arrays.primitive_count) write_primitive(first + warp.lane, warp.lane, own);
      own.add_lanes(warp);
      all.add(own);
      if (warp.lane != 0) continue;
      const vec3 from = own.has_box() ? own.corner(MeshSurvey::low) / 2.0F : vec3(0);
      const vec3 to = own.has_box() ? own.corner(MeshSurvey::high) / 2.0F : vec3(0);
      arrays.headers[cluster] = {to + from, 3 * first, to - from, first};
    }
    if (warp.lane == 0) shared.of_warp[warp.index] = all;
    block.sync();
    if (block.thread >= MeshSurvey::words) return;
    u32 word = 0;
    for (const MeshSurvey& survey : shared.of_warp) word = greatest(word, survey.at[block.thread]);
    surveys[block.index].at[block.thread] = word;
  }

  WL_DEVICE void write_primitive(u32 primitive, u32 place, MeshSurvey& survey) const {
    const auto count = static_cast<u32>(arrays.mesh.topology);
    uvec3 corners;
    WL_UNROLL
    for (int which = 0; which < 3; ++which) {
      const size_t at = size_t{primitive} * count + least<u32>(which, count - 1);
      const u64 index =
          wide_indices ? static_cast<const u64*>(given_indices)[at] : static_cast<const u32*>(given_indices)[at];
      if (index >= vertex_count) survey.at[MeshSurvey::bad_index] = 1;
      indices[at] = corners[which] = index < vertex_count ? static_cast<u32>(index) : 0;
    }
    corners = arrays.from_least(corners);
    WL_UNROLL
    for (int which = 0; which < 3; ++which) {
      const vec3 position = arrays.mesh.positions[corners[which]];
      survey.add(position);
      const bool inside = glm::all(glm::lessThanEqual(low, position)) && glm::all(glm::lessThanEqual(position, high));
      arrays.positions[3 * primitive + which] = inside || !confined ? position : low;
      arrays.vertex_indices[3 * primitive + which] = corners[which];
    }
    arrays.primitives[primitive] = {place << 24 | (3 * place * 0x010101 + 0x020100)};
  }
};

}  // namespace warpline::raster
