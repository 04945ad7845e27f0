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

  // A barrier, for a survey that a warp's lanes agree on. Each of the first `words` threads gets one word of the whole
  // block's, and the others 0.
  template <u32 Warps>
  WL_DEVICE u32 word_of_block(const simt::Block& block, MeshSurvey (&of_warp)[Warps]) const {
    if (block.warp().lane == 0) of_warp[block.warp_index] = *this;
    block.sync();
    if (block.thread >= words) return 0;
    u32 word = 0;
    for (const MeshSurvey& survey : of_warp) word = greatest(word, survey.at[block.thread]);
    return word;
  }
};

struct QuickClusters {
  static constexpr u32 threads = 512, warps = threads / simt::warp_size;
  static constexpr u32 primitives_each = simt::warp_size;
  struct Shared {
    MeshSurvey of_warp[warps];
    u32 corners[warps][3 * primitives_each];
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
    if (block.index == block.count - 1 && block.thread < cluster_padding) write_end(clusters, block.thread);
    MeshSurvey all{};
    for (u32 cluster = block.warp_in_launch(); cluster < clusters; cluster += block.warps_in_launch()) {
      const u32 first = cluster * primitives_each;
      MeshSurvey own{};
      write_cluster(warp, first, shared.corners[warp.index], own);
      own.add_lanes(warp);
      all.add(own);
      if (warp.lane != 0) continue;
      const vec3 from = own.has_box() ? own.corner(MeshSurvey::low) / 2.0F : vec3(0);
      const vec3 to = own.has_box() ? own.corner(MeshSurvey::high) / 2.0F : vec3(0);
      arrays.headers[cluster] = {to + from, 3 * first, to - from, first};
    }
    const u32 word = all.word_of_block(block, shared.of_warp);
    if (block.thread < MeshSurvey::words) surveys[block.index].at[block.thread] = word;
  }

  WL_DEVICE void write_end(u32 clusters, u32 place) const {
    const u32 count = arrays.primitive_count;
    if (place == 0) arrays.headers[clusters] = {vec3(0), 3 * count, vec3(0), count};
    arrays.positions[3 * count + place] = vec3(0);
    arrays.vertex_indices[3 * count + place] = 0;
    arrays.primitives[count + place] = {0};
  }

  // Corners pass through shared memory, so that the lanes read and write neighbouring words.
  WL_DEVICE void write_cluster(const simt::Warp& warp, u32 first, u32* corners, MeshSurvey& survey) const {
    const u32 count = least(primitives_each, arrays.primitive_count - first);
    read_indices(warp, first, count, corners, survey);
    warp.sync();
    const Mesh listed{.indices = corners, .topology = arrays.mesh.topology};
    const uvec3 own = arrays.from_least(listed.corners(least(warp.lane, count - 1)));
    warp.sync();
    WL_UNROLL
    for (int which = 0; which < 3; ++which) {
      survey.add(arrays.mesh.positions[own[which]]);
      corners[3 * warp.lane + which] = own[which];
    }
    warp.sync();
    if (warp.lane < count) arrays.primitives[first + warp.lane] = {warp.lane << 24 | (warp.lane * 0x030303 + 0x020100)};
    WL_UNROLL
    for (u32 round = 0; round < 9; ++round) {
      const u32 word = round * simt::warp_size + warp.lane, axis = word % 3;
      if (round < 3 && word < 3 * count) arrays.vertex_indices[3 * first + word] = corners[word];
      if (word >= 9 * count) continue;
      const float value = reinterpret_cast<const float*>(arrays.mesh.positions)[size_t{3} * corners[word / 3] + axis];
      const auto side = [&](vec3 corner) { return axis == 0 ? corner.x : axis == 1 ? corner.y : corner.z; };
      reinterpret_cast<float*>(arrays.positions)[size_t{9} * first + word] =
          !confined || all_of(value >= side(low), value <= side(high)) ? value : side(low);
    }
    warp.sync();
  }

  WL_DEVICE void read_indices(const simt::Warp& warp, u32 first, u32 count, u32* corners, MeshSurvey& survey) const {
    const auto each = static_cast<u32>(arrays.mesh.topology);
    u64 given[3];
    WL_UNROLL
    for (u32 round = 0; round < 3; ++round) {
      const u32 at = first * each + least(round * simt::warp_size + warp.lane, count * each - 1);
      given[round] =
          wide_indices ? static_cast<const u64*>(given_indices)[at] : static_cast<const u32*>(given_indices)[at];
    }
    WL_UNROLL
    for (u32 round = 0; round < 3; ++round) {
      const u32 word = round * simt::warp_size + warp.lane;
      if (given[round] >= vertex_count) survey.at[MeshSurvey::bad_index] = 1;
      corners[word] = given[round] < vertex_count ? static_cast<u32>(given[round]) : 0;
      if (word < count * each) indices[first * each + word] = corners[word];
    }
  }
};

}  // namespace warpline::raster
