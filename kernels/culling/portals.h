// Finds the cells that a view sees through portals, each with a rectangle that holds all of it that shows (Luebke and
// Georges 1995, "Portals and mirrors"). Rectangles grow until none changes, so cycles of cells need no recursion.
#pragma once

#include "kernels/culling/footprint.h"
#include "kernels/simt/atomic.h"

namespace warpline::culling {

// Boxes are in voxels.
struct CellGraph {
  struct alignas(8) Exit {
    u32 portal, to;
  };
  const Extent *cells, *portals;
  const Exit* exits;       // cell by cell
  const u32* first_exits;  // of each cell, and their end
  u32 cell_count, portal_count;
};

struct CellView {
  mat4 clip_from_grid, grid_from_clip;
  u32 first_cell;
};

// Every word is a maximum, so all zeros is empty.
struct alignas(16) Opening {
  u32 words[4];

  static WL_DEVICE Opening of(const raster::Box& box) {
    return {{raster::max_frame_side - box.low.x, raster::max_frame_side - box.low.y, static_cast<u32>(box.high.x),
             static_cast<u32>(box.high.y)}};
  }
  WL_DEVICE raster::Box box() const {
    return {i32{raster::max_frame_side} - ivec2(words[0], words[1]), ivec2(words[2], words[3])};
  }

  // True if it may have grown.
  WL_DEVICE bool add(const raster::Box& pixels) {
    const Opening held = *this, added = of(pixels);
    bool grown = false;
    WL_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      if (added.words[i] <= held.words[i]) continue;
      simt::atomic_max(&words[i], added.words[i]);
      grown = true;
    }
    return grown;
  }
};

struct PortalWalk : CellGraph {
  const CellView* cell_views;
  const raster::View* views;
  // For each view.
  raster::Box* outlines;  // of each portal
  Opening* openings;      // of each cell
  u32* seen;              // a count, and room for every cell

  WL_DEVICE Opening* openings_of(u32 view) const { return openings + size_t{view} * cell_count; }
  WL_DEVICE u32* seen_by(u32 view) const { return seen + size_t{view} * (cell_count + 1); }
};

// A block takes a view. In each round, a warp looks out of each cell whose opening grew in the round before.
struct WalkPortals : PortalWalk {
  static constexpr u32 threads = 1024, words_for_cell = 4;
  struct Shared {
    u32 counts[3];  // of the cells of this round, the next and the one after, in turn
  };
  u32* scratch;  // for even and odd rounds: a list of cells, and whether each cell is on it

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const CellView& from = cell_views[block.index];
    const raster::View& view = views[block.index];
    Opening* open = openings_of(block.index);
    raster::Box* own_outlines = outlines + size_t{block.index} * portal_count;
    u32* list = seen_by(block.index);
    const auto waiting = [&](u32 round) {
      return scratch + (size_t{block.index} * words_for_cell + round % 2) * cell_count;
    };
    const auto is_waiting = [&](u32 round) { return waiting(round) + size_t{2} * cell_count; };
    if (block.thread == 0) {
      list[0] = 0;
      waiting(0)[0] = from.first_cell;
      shared = {{1, 0, 0}};
    }
    for (u32 cell = block.thread; cell < cell_count; cell += threads) {
      open[cell] = cell == from.first_cell ? Opening::of(view.scissor) : Opening{};
      is_waiting(0)[cell] = is_waiting(1)[cell] = 0;
    }
    for (u32 portal = block.thread; portal < portal_count; portal += threads) {
      own_outlines[portal] = Footprint::of(portals[portal], from.clip_from_grid, view).pixels;
    }
    block.sync();
    const simt::Warp warp = block.warp();
    for (u32 round = 0; shared.counts[round % 3] != 0; ++round) {
      if (block.thread == 0) shared.counts[(round + 2) % 3] = 0;
      for (u32 i = warp.index; i < shared.counts[round % 3]; i += threads / simt::warp_size) {
        const u32 cell = waiting(round)[i];
        const raster::Box opening = open[cell].box();
        for (u32 next = first_exits[cell] + warp.lane; next < first_exits[cell + 1]; next += simt::warp_size) {
          const Exit exit = exits[next];
          const raster::Box through = own_outlines[exit.portal].clipped_to(opening);
          if (through.empty() || !open[exit.to].add(through)) continue;
          if (simt::atomic_add(is_waiting(round + 1) + exit.to, 1) != 0) continue;
          waiting(round + 1)[simt::atomic_add(&shared.counts[(round + 1) % 3], 1)] = exit.to;
        }
        if (warp.lane == 0) is_waiting(round)[cell] = 0;
      }
      block.sync();
    }
    for (u32 cell = block.thread; cell < cell_count; cell += threads) {
      if (!open[cell].box().empty()) list[1 + simt::atomic_add(list, 1)] = cell;
    }
  }
};

// A tile's horizon is where its ray leaves the last of the cells that show there. Instances and clusters are then
// tested against depths as usual, and need no lists of their cells.
struct FindHorizon : PortalWalk {
  Horizon horizon;

  WL_DEVICE void operator()(uvec3 tile) const {
    const CellView& from = cell_views[tile.z];
    const raster::Box pixels{ivec2(tile) << Horizon::tile_bits, (ivec2(tile) + 1) << Horizon::tile_bits};
    const vec2 across = views[tile.z].to_device_coordinates(vec2(pixels.low + pixels.high) / 2.0F);
    const vec4 near = from.grid_from_clip * vec4(across, 1, 1), far = from.grid_from_clip * vec4(across, 0, 1);
    const vec3 start = vec3(near) / near.w, along = vec3(far) - start * far.w;
    const u32* list = seen_by(tile.z);
    float farthest = 0;
    for (u32 i = 1; i <= list[0]; ++i) {
      if (openings_of(tile.z)[list[i]].box().clipped_to(pixels).empty()) continue;
      const Extent& cell = cells[list[i]];
      const vec3 exits = (cell.centre - start) / along + cell.half_size / glm::abs(along);
      farthest = fmaxf(farthest, fminf(fminf(exits.x, exits.y), exits.z));
    }
    const vec4 clip = transform_point(from.clip_from_grid, start + along * farthest);
    horizon.at(tile.z, ivec2(tile)) = Horizon::encode(clip.z / clip.w);
  }
};

}  // namespace warpline::culling
