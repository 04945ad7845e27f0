// The voxelizer's first stage (Pantaleoni 2011, "VoxelPipe: a programmable pipeline for 3D voxelization"). A warp
// snaps a cluster's vertices, and then draws its triangles into the grid or queues them.
#pragma once

#include "kernels/simt/streaming.h"
#include "kernels/voxel/crossings.h"
#include "kernels/voxel/footprint.h"
#include "kernels/voxel/meshes.h"
#include "kernels/voxel/unit.h"

namespace warpline::voxel {

// Everything goes to the tiles.
struct NoSink {};

struct SetupArguments {
  static constexpr u32 warps = 2;
  Meshes meshes;
  Queues queues;
  u32 part_bits;     // a cluster is shared among 2^part_bits warps
  u32 most_columns;  // that a warp may draw for 32 triangles

  WL_DEVICE u32 blocks() const { return divide_up(meshes.frame.cluster_count << part_bits, warps); }
};

template <class VertexShader, class Coverage, class Sink>
struct Setup : SetupArguments {
  static constexpr bool direct = !std::is_empty_v<Sink>;
  static constexpr u32 threads = warps * simt::warp_size;
  static constexpr u32 blocks_per_processor = direct ? 10 : 16;
  static constexpr bool starts_early = true;

  struct Space {
    Unit unit;
    union {
      u32 cells[raster::cluster_vertices];
      std::conditional_t<direct, Crew<Coverage, 1, simt::warp_size>, NoSink> crew;
    };
  };
  struct Shared {
    Space of_warp[warps];
  };

  VertexShader shader;
  Sink sink;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const simt::Warp warp = block.warp();
    const u32 index = block.warp_in_launch();
    if (index >> part_bits >= meshes.frame.cluster_count) return;
    const auto [own_draw, cluster] = meshes.cluster_at(warp, index >> part_bits);
    const raster::Draw& draw = *own_draw;
    const raster::Cluster* header = in_device_memory(draw.clusters.headers) + cluster;
    const u32 first_vertex = header[0].first_vertex, vertices = header[1].first_vertex - first_vertex;
    const u32 part_size = raster::cluster_primitives >> part_bits, first_of_cluster = header[0].first_primitive;
    const u32 first = first_of_cluster + (index & low_bits(part_bits)) * part_size;
    const u32 end = least(first + part_size, header[1].first_primitive);
    if (first >= end) return;

    Space& space = shared.of_warp[warp.index];
    load(warp, space.unit, draw, first_vertex, vertices, first);
    simt::await_previous_launch();
    const u32 count = sift(warp, space, vertices, end - first);

    // Only solids need the ids of what is drawn here.
    const bool needs_ids = !direct || meshes.flips != nullptr;
    const u32* const indices = in_device_memory(draw.clusters.primitive_indices);
    WL_NO_UNROLL
    for (u32 batch = 0; batch < count; batch += simt::warp_size) {
      const raster::PackedPrimitive primitive = space.unit.candidates[least(batch + warp.lane, count - 1)];
      const u32 place = first_of_cluster + primitive.place();
      const u32 id = needs_ids ? draw.first_id + (indices != nullptr ? indices[place] : place) : 0;
      draw_or_queue(block, space, primitive, id, batch + warp.lane < count, index + batch);
    }
  }

  // All loads start at once. Lanes past the end get what follows, and ignore it.
  WL_DEVICE void load(const simt::Warp& warp, Unit& unit, const raster::Draw& draw, u32 first_vertex, u32 vertices,
                      u32 first_primitive) const {
    const raster::Clusters clusters = draw.clusters;
    const Placement placement = meshes.placements[draw.index];
    const vec3* const own_positions = clusters.positions + (first_vertex + warp.lane);
    const raster::PackedPrimitive* const own_primitives = clusters.primitives + (first_primitive + warp.lane);
    vec3 positions[unit_rounds];
    raster::PackedPrimitive primitives[unit_rounds];
    WL_UNROLL
    for (size_t round = 0; round < unit_rounds; ++round) {
      const float* x = &own_positions[round * simt::warp_size].x;
      positions[round] = {simt::load_ahead<false>(x), simt::load_ahead<false>(x + 1), simt::load_ahead<false>(x + 2)};
      primitives[round] = simt::load_ahead<false>(own_primitives + round * simt::warp_size);
    }
    WL_UNROLL
    for (u32 round = 0; round < unit_rounds; ++round) {
      const u32 i = round * simt::warp_size + warp.lane;
      unit.candidates[i] = primitives[round];
      if (round >= 2 && round * simt::warp_size >= vertices) continue;
      typename VertexShader::Varyings unused;
      const raster::Vertex vertex{&draw, clusters.vertex_indices[first_vertex + least(i, vertices - 1)],
                                  positions[round]};
      unit.corners[i] = {placement.snap(shader(vertex, unused))};
    }
    warp.sync();
  }

  // In a fine mesh, most triangles are settled more cheaply than by their rows.
  WL_DEVICE u32 sift(const simt::Warp& warp, Space& space, u32 vertices, u32 count) const {
    const Coverage coverage{queues.tiling.size};
    Unit& unit = space.unit;
    if constexpr (direct && std::is_same_v<Coverage, Conservative>) {
      if (unit.looks_fine(warp, count)) {
        return unit.draw_specks(warp, vertices, count, coverage.size, space.cells, sink);
      }
    } else if constexpr (requires { &Coverage::meets_lines; }) {
      const auto meets_lines = [&](const Triangle& triangle) { return coverage.meets_lines(triangle); };
      if (unit.looks_fine(warp, count)) return unit.sift(warp, count, meets_lines);
    }
    return count;
  }

  WL_DEVICE void draw_or_queue(const simt::Block& block, Space& space, raster::PackedPrimitive primitive, u32 id,
                               bool present, u32 shard) const {
    const simt::Warp warp = block.warp();
    const Coverage coverage{queues.tiling.size};
    const auto fetch = [&](bool wanted) {
      Brought made{space.unit.triangle_of(primitive), id};
      made.box = coverage.box_of(made.triangle);
      if (any_of(!wanted, made.triangle.lowest().x == unsnapped)) made.box.high.x = 0;
      return made;
    };
    Brought input = fetch(present);
    if (Coverage::projects_along_z && meshes.flips != nullptr && (meshes.flips[id / 32] >> id % 32 & 1) != 0) {
      input.triangle = {input.triangle.a, input.triangle.c, input.triangle.b};
    }

    const bool shows = !input.box.empty();
    const bool drawn = direct && all_of(shows, is_cheap(warp, shows ? input.box.size() : ivec3(0)));
    if (const u32 keepers = warp.ballot(all_of(shows, !drawn)); keepers != 0) enqueue(warp, shard, keepers, input);
    if constexpr (direct) {
      if (!drawn) input.box.high.x = 0;
      space.crew.draw(block, coverage, input, [&] { return fetch(drawn); }, sink);
    }
  }

  // A warp with too much to draw would hold up the whole launch, so it keeps only the smallest.
  WL_DEVICE bool is_cheap(const simt::Warp& warp, ivec3 size) const {
    constexpr i32 always = 6;
    const i32 side = largest_of(size);
    const bool is_large = all_of(side > always, side <= tile_side);
    if (!warp.any(is_large)) return side <= always;
    const u32 columns = warp.sum(side <= tile_side ? size.x : 0) * warp.max(is_large ? size.y + 2 : 0);
    return side <= (columns <= most_columns ? tile_side : always);
  }

  WL_DEVICE void enqueue(const simt::Warp& warp, u32 shard, u32 keepers, const Brought& input) const {
    const auto& [triangle, id, box] = input;
    const bool kept = (keepers >> warp.lane & 1) != 0;
    const Box tiles = kept ? queues.tiling.tiles_of(box) : Box{};
    const Reach reach = direct ? Reach::direct(box) : Reach::of(queues.tiling, tiles);
    // Neighbours take different shards, at any stride.
    shard = shard * 0x9E3779B1U >> 29;
    const simt::Queue::Slots slots = queues.record_queue.reserve(warp, shard, popcount(keepers));
    const u32 rank = popcount(keepers & warp.lanes_below());
    if constexpr (!direct) {
      (kept ? reach : Reach{}).for_each_tile(warp, queues.tiling, [&](u32 tile, u32 peers, bool present) {
        if (all_of(present, (peers & warp.lanes_below()) == 0)) {
          simt::accumulate(queues.lengths + tile, popcount(peers));
        }
      });
    }
    if (all_of(kept, rank < slots.room)) {
      queues.records[slots.first + rank] = {triangle, id};
      if (!direct) queues.reaches[slots.first + rank] = reach;
    }
    bool overflowed = slots.room < popcount(keepers);

    const bool large = all_of(kept, reach.sides == 0);
    if (warp.any(large)) {
      constexpr u32 columns = direct ? 1 : simt::warp_size;
      const u32 own = large ? divide_up(Footprint::of(queues, triangle, tiles, !direct).columns(), columns) : 0;
      const simt::Warp::Offsets run = warp.offsets(own);
      const simt::Queue::Slots parcels = queues.parcel_queue.reserve(warp, shard, run.total);
      overflowed |= parcels.room < run.total;
      for (u32 i = 0; i < own && !overflowed; ++i) {
        queues.parcels[parcels.first + run.first + i] = {slots.first + rank, i * columns};
      }
    }
    if (overflowed) simt::raise_flag(&queues.counters->overflowed);
  }
};

}  // namespace warpline::voxel
