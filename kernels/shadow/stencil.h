// Counts the faces of shadow volumes at each pixel: those in front of the receiver (Heidmann 1991), or those behind it
// (Everitt and Kilgard 2002). As in Aila and Akenine-Möller 2004, "Hierarchical shadow volumes", a tile's range of
// depths settles most faces at once. Sums have no order, so many warps may share a crowded tile.
#pragma once

#include "kernels/raster/fine.h"
#include "kernels/screen/surfaces.h"
#include "kernels/simt/atomic.h"
#include "kernels/simt/float_order.h"

namespace warpline::shadow {

using raster::strips_per_tile;
using raster::Tiles;

// It is kept by the rasterizer's tiles, 32 for each bin. A face counts where it is *higher* than the receiver: heights
// are depths, or their negatives for z-fail.
struct Stencil {
  static constexpr u32 tile_pixels = strips_per_tile * simt::warp_size;
  static constexpr float no_receiver = 3e38F;  // the height of the sky, and of a surface that faces away from the light
  raster::Frame frame;
  float sign;
  float* heights;
  u32* counts;
  float* lowest;  // of each tile's heights

  static WL_DEVICE size_t index_of(u32 tile, u32 strip, u32 lane) {
    return size_t{tile} * tile_pixels + strip * simt::warp_size + lane;
  }
  WL_DEVICE ivec2 origin_of(u32 tile) const { return frame.bin_at(tile / 32).origin() + Tiles::offset_of(tile % 32); }
};

// Surfaces come a little nearer, to clear their own caps. A warp takes a tile.
struct ClearStencil {
  static constexpr u32 warps = 8, threads = warps * simt::warp_size;
  using Shared = simt::NoShared;
  screen::Surfaces surfaces;
  shading::Light light;
  mat4 projection;
  Stencil stencil;
  u32* around_eye;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const simt::Warp warp = block.warp();
    const u32 tile = block.warp_in_launch();
    const ivec2 origin = stencil.origin_of(tile);
    float distances[strips_per_tile], lowest = Stencil::no_receiver;
    WL_UNROLL
    for (u32 strip = 0; strip < strips_per_tile; ++strip) {
      const ivec2 pixel = origin + raster::Tile::offset_of(strip, warp.lane);
      const ivec2 inside = glm::min(pixel, surfaces.size() - 1);
      const vec3 position = surfaces.position(inside);
      const bool faces_light = glm::dot(surfaces.normal(inside), light.arrival(position).to_light) > 0;
      distances[strip] = all_of(pixel == inside, faces_light) ? -position.z : 0;
    }
    WL_UNROLL
    for (u32 strip = 0; strip < strips_per_tile; ++strip) {
      const vec4 clip = transform_point(projection, {0, 0, -distances[strip] * (1 - 0x1p-14F)});
      const float height = distances[strip] > 0 ? stencil.sign * saturate(clip.z / clip.w) : Stencil::no_receiver;
      stencil.heights[Stencil::index_of(tile, strip, warp.lane)] = height;
      stencil.counts[Stencil::index_of(tile, strip, warp.lane)] = 0;
      lowest = fminf(lowest, height);
    }
    lowest = simt::least_in(warp, lowest);
    if (warp.lane != 0) return;
    stencil.lowest[tile] = lowest;
    if (tile == 0) *around_eye = 0;
  }
};

// A face's height, by pixels from some origin.
struct alignas(16) FacePlane {
  float value, per_x, per_y;
  i32 weight;  // what it adds to a count; a face with an odd id stands for two

  static WL_DEVICE FacePlane of(const raster::Triangle& face, ivec2 origin, float sign) {
    const float scale = sign * raster::subpixels;
    return {sign * face.plane.at(vec2(raster::centre_of(origin) - face.outline.a)), scale * face.plane.per_x,
            scale * face.plane.per_y, (face.front == (sign > 0) ? 1 : -1) * static_cast<i32>(1 + face.id % 2)};
  }

  WL_DEVICE float at(vec2 offset) const { return fmaf(per_x, offset.x, fmaf(per_y, offset.y, value)); }
  // Over a tile that starts at the origin.
  WL_DEVICE float highest() const { return at({per_x > 0 ? Tiles::width - 1 : 0, per_y > 0 ? Tiles::height - 1 : 0}); }
  WL_DEVICE float lowest() const { return at({per_x > 0 ? 0 : Tiles::width - 1, per_y > 0 ? 0 : Tiles::height - 1}); }
};

// Takes out of coarse raster's words the faces that are below all of a tile's receivers. A warp takes 32 entries.
struct CullFaces {
  static constexpr u32 threads = 256;
  using Shared = simt::NoShared;
  Stencil stencil;
  raster::Queues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    if (queues.overflowed()) return;
    const simt::Warp warp = block.warp();
    const auto groups = static_cast<u32>(queues.counters->entries / simt::warp_size);
    for (u32 group = block.warp_in_launch(); group < groups; group += block.warps_in_launch()) {
      const raster::BinPlace place = queues.group_bins[group];
      const u32 bin = stencil.frame.index_of(place), word = queues.tile_word(group, warp.lane);
      const u32 record = queues.entries[least(group * simt::warp_size + warp.lane, queues.cursor(bin) - 1)];
      FacePlane plane = FacePlane::of(queues.records.load(record).triangle(), place.origin(), stencil.sign);
      plane.value = plane.highest();
      const float* lowest = stencil.lowest + size_t{bin} * 32;
      u32 tiles = 0;
      WL_UNROLL
      for (u32 tile = 0; tile < 32; ++tile) {
        tiles |= static_cast<u32>(plane.at(vec2(Tiles::offset_of(tile))) > lowest[tile]) << tile;
      }
      queues.tile_word(group, warp.lane) = word & warp.transpose(tiles);
    }
  }
};

// Lists are cut at every multiple of `piece` entries. A warp takes one tile of a piece.
struct CountFaces {
  static constexpr u32 warps = 4, threads = warps * simt::warp_size, blocks_per_processor = 8, piece = 1024;
  struct Shared {
    FacePlane planes[warps][simt::warp_size];
  };
  Stencil stencil;
  raster::Queues queues;

  // First come the pieces that start at a cut, and then those that start with their lists.
  WL_DEVICE raster::BinList piece_at(u32 index, u32 cuts) const {
    if (index >= cuts) {
      const raster::BinList list = queues.bin_list(index - cuts);
      return {list.first_entry, least(list.count, (piece - list.first_entry % piece) % piece), list.place};
    }
    const raster::BinPlace place = queues.group_bins[index * (piece / simt::warp_size)];
    return {index * piece, least(queues.cursor(stencil.frame.index_of(place)) - index * piece, piece), place};
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (queues.overflowed()) return;
    const u32 cuts = divide_up(static_cast<u32>(queues.counters->entries), piece);
    const u32 jobs = (cuts + queues.listed_bins()) * 32;
    for (u32 job = block.warp_in_launch(); job < jobs; job += block.warps_in_launch()) {
      count(block.warp(), shared.planes[block.warp_index], piece_at(job / 32, cuts), job % 32);
    }
  }

  WL_DEVICE void count(const simt::Warp& warp, FacePlane* planes, const raster::BinList& list, u32 in_bin) const {
    raster::TileReader<1> reader(warp, queues, list, in_bin);
    auto next = reader.next(warp);
    if (next.count == 0) return;
    const raster::Tile tile = raster::Tile::of(warp, list, in_bin);
    const size_t first = Stencil::index_of(stencil.frame.index_of(list.place) * 32 + in_bin, 0, warp.lane);
    float heights[strips_per_tile], highest = -Stencil::no_receiver;
    WL_UNROLL
    for (u32 strip = 0; strip < strips_per_tile; ++strip) {
      heights[strip] = stencil.heights[first + Stencil::index_of(0, strip, 0)];
      if (heights[strip] != Stencil::no_receiver) highest = fmaxf(highest, heights[strip]);
    }
    highest = simt::greatest_in(warp, highest);

    u32 counts[strips_per_tile] = {};
    while (next.count != 0) {
      const raster::Records::Packed packed = queues.records.load(next.record);
      const bool present = next.present;
      next = reader.next(warp);
      const raster::Triangle face = packed.triangle();
      raster::TileMasks<false> masks{};
      masks.cover(warp, face.outline, packed.summary.compact(), tile.origin, {});
      const FacePlane plane = FacePlane::of(face, tile.origin, stencil.sign);
      warp.sync();
      planes[warp.lane] = plane;
      warp.sync();
      masks.transpose(warp, {}, warp.ballot(present));
      const u32 above = warp.ballot(plane.lowest() > highest), adds = warp.ballot(plane.weight > 0);
      const u32 twice = warp.ballot(plane.weight % 2 == 0);
      WL_UNROLL
      for (u32 strip = 0; strip < strips_per_tile; ++strip) {
        const u32 covering = masks.words[strip][0], sure = covering & above;
        const auto net = [&](u32 faces) { return popcount(faces & adds) - popcount(faces & ~adds); };
        counts[strip] += net(sure) + net(sure & twice);
        for (u32 unsure = covering & ~above; unsure != 0;) {
          const FacePlane other = planes[take_highest_bit(unsure)];
          if (other.at(vec2(tile.offset(strip))) > heights[strip]) counts[strip] += other.weight;
        }
      }
    }
    WL_UNROLL
    for (u32 strip = 0; strip < strips_per_tile; ++strip) {
      if (counts[strip] != 0) simt::accumulate(stencil.counts + first + Stencil::index_of(0, strip, 0), counts[strip]);
    }
  }
};

struct ResolveStencil {
  screen::Surfaces surfaces;
  Stencil stencil;
  const u32* around_eye;
  image::Pixels<float> out;

  WL_DEVICE void operator()(size_t index) const {
    const auto in_tile = static_cast<u32>(index % Stencil::tile_pixels);
    const ivec2 pixel = stencil.origin_of(static_cast<u32>(index / Stencil::tile_pixels)) +
                        raster::Tile::offset_of(in_tile / simt::warp_size, in_tile % simt::warp_size);
    if (!out.holds(pixel)) return;
    const bool is_lit =
        all_of(stencil.heights[index] != Stencil::no_receiver, stencil.counts[index] + *around_eye == 0);
    out[pixel] = any_of(is_lit, !surfaces.is_covered(pixel)) ? 1 : 0;
  }
};

}  // namespace warpline::shadow
