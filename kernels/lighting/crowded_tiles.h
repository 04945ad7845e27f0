// Tiles that thousands of lamps reach, as when they are all far away. One warp would hold the frame up, so it stops
// early, and the groups that it has left are dealt out among many. The parts depend only on counts, and are added
// in order, so every run gives the same sums.
#pragma once

#include "kernels/lighting/lit_tile.h"
#include "kernels/simt/atomic.h"

namespace warpline::lighting {

struct CrowdedTiles {
  static constexpr i32 first_lamps = 512;  // after which a tile's own warp stops
  struct Entry {
    u32 tile, first_unread;
  };
  u32* count;  // null if no tile can be crowded
  Entry* entries;

  WL_DEVICE void add(Entry entry) const { entries[simt::atomic_add(count, 1U)] = entry; }
};

// Launched twice. First warps take all but part 0 of each tile. Then one takes that, and adds everything to the
// picture.
struct ShadeCrowdedTiles {
  static constexpr u32 threads = Tile::per_block * simt::warp_size, blocks_per_processor = 5;
  static constexpr u32 least_part = 8;  // in groups
  using Shared = LampQueues;
  struct PartSums {
    shading::Gathered of_pixels[Tile::per_lane][simt::warp_size];
  };
  screen::Surfaces surfaces;
  Pose pose;
  Lights lights;
  CrowdedTiles crowded;
  PartSums* sums;
  u32 most_sums;
  // It adds to the light buffer if there is one, and otherwise to the colours and any diffuse light.
  image::Pixels<Aligned4> light_buffer, colors, diffuse;
  bool finishes = false;

  WL_DEVICE void add(ivec2 pixel, const LitTile::Point& point) const {
    if (light_buffer) {
      light_buffer[pixel] = {light_buffer.load(pixel) + point.for_light_buffer()};
      return;
    }
    const shading::Surface surface = point.surface(surfaces.colors.load(pixel));
    const vec3 scattered = surface.diffuse_of(point.sums);
    colors[pixel] = {colors.load(pixel) + vec4(scattered + surface.specular_of(point.sums), 0)};
    if (diffuse) diffuse[pixel] = {diffuse.load(pixel) + vec4(scattered, 0)};
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const simt::Warp warp = block.warp();
    const u32 count = *crowded.count;
    if (count == 0) return;
    const u32 parts = 1U << highest_bit(least(most_sums / count, lights.group_count / least_part) | 1);
    const u32 jobs = count * (finishes ? 1 : parts - 1);
    for (u32 job = block.warp_in_launch(); job < jobs; job += block.warps_in_launch()) {
      const CrowdedTiles::Entry entry = crowded.entries[job % count];
      LitTile lit(Tile::of(warp, entry.tile, surfaces), surfaces, pose);
      lit.gather_lamps(warp, shared.of_warp[warp.index], lights, TileBounds::of(warp, lit.tile, surfaces.view, pose),
                       {entry.first_unread, finishes ? 0 : 1 + job / count, parts});
      WL_UNROLL
      for (u32 i = 0; i < Tile::per_lane; ++i) {
        shading::Gathered& own = lit.points[i].sums;
        if (!finishes) sums[job].of_pixels[i][warp.lane] = own;
        if (!finishes || lit.tile.distances[i] == 0) continue;
        for (u32 part = 0; part < parts - 1; ++part) {
          const shading::Gathered more = sums[part * count + job].of_pixels[i][warp.lane];
          own = {own.diffuse + more.diffuse, own.specular + more.specular, own.grazing + more.grazing};
        }
        add(lit.tile.pixels[i], lit.points[i]);
      }
    }
  }
};

}  // namespace warpline::lighting
