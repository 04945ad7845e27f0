// Fine raster. A warp keeps a tile in registers and takes its triangles 32 at a time. Each lane first finds the
// coverage mask of one triangle. A transpose then gives each lane the triangles that cover its own pixel, and it
// merges them in order. No two lanes ever touch one pixel, so blending needs no atomics and no conflict tests.
#pragma once

#include "kernels/raster/coarse.h"

namespace warpline::raster {

// The pixels of one word: 16 columns and 2 rows.
inline constexpr i32 strip_height = 32 / Tiles::width;

// A warp takes a whole tile with one sample a pixel. Otherwise it takes one strip, to have registers for the samples.
template <bool Multisampled>
struct TileShape {
  static constexpr u32 samples = Multisampled ? max_samples : 1;
  static constexpr u32 strips = Multisampled ? 1 : Tiles::height / strip_height;
  static constexpr u32 warps_per_tile = Tiles::height / strip_height / strips;
};

// A triangle on one pixel.
template <u32 Samples>
struct Hit {
  uvec3 pixel;
  u32 coverage;
  DepthKey keys[Samples];
};

// `Target` decides what a pixel holds and what a hit does to it:
//   multisampled             true for several samples or conservative coverage
//   hides                    true if a pixel is `keys` alone and the greatest wins, which allows early rejection
//   Pixel, load, store       `load` is told whether an earlier batch has stored anything
//   Prepared, prepare        whatever a triangle's hits share; it lies in shared memory
//   merge                    called for a pixel's hits in the order of the bin's list
template <class Target>
struct Fine {
  using Shape = TileShape<Target::multisampled>;
  using Pixel = typename Target::Pixel;
  static constexpr u32 threads = 128;
  static constexpr u32 blocks_per_processor = Target::blocks_per_processor;
  static constexpr u32 warps_per_bin = 32 * Shape::warps_per_tile;

  struct Workspace {
    Records::Depth depths[simt::warp_size];  // anchored, and with the id complemented
    vec2 depth_ranges[Target::multisampled ? simt::warp_size : 1];
    typename Target::Prepared prepared[simt::warp_size];
  };
  struct Shared {
    Workspace of_warp[threads / simt::warp_size];
  };

  Frame frame;
  Queues queues;
  Target target;
  bool resumes;  // the target already holds part of the frame

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const simt::Warp warp = block.warp();
    const u32 work = queues.listed_bins() * warps_per_bin;
    for (u32 turn = block.warp_in_launch(); turn < work; turn += block.warps_in_launch()) {
      const BinList list = queues.bin_list(turn / warps_per_bin);
      const u32 tile = turn % warps_per_bin / Shape::warps_per_tile;
      const ivec2 origin =
          list.place.origin() + Tiles::offset_of(tile) + ivec2(0, turn % Shape::warps_per_tile * strip_height);
      if (static_cast<u32>(origin.x) < frame.size.x && static_cast<u32>(origin.y) < frame.size.y) {
        draw_tile({warp, shared.of_warp[warp.index], list.place.view(), origin}, TileReader(queues, list, tile));
      }
    }
  }

  struct Tile {
    simt::Warp warp;
    Workspace& space;
    u32 view;
    ivec2 origin;

    WL_DEVICE uvec3 pixel(u32 strip) const {
      return {origin.x + warp.lane % Tiles::width, origin.y + warp.lane / Tiles::width + strip * strip_height, view};
    }
  };

  using Masks = u32[Shape::strips][Shape::samples];

  WL_DEVICE u32 samples() const { return Target::multisampled ? frame.sampling.samples : 1; }
  WL_DEVICE bool in_frame(uvec3 pixel) const { return pixel.x < frame.size.x && pixel.y < frame.size.y; }

  WL_DEVICE void draw_tile(const Tile& tile, TileReader reader) const {
    TileReader::Round round = reader.next(tile.warp);
    if (round.count == 0 && resumes) return;
    Pixel pixels[Shape::strips] = {};
    u32 open_strips = 0;  // in which the lane's pixel passes the scissor
    WL_UNROLL
    for (u32 strip = 0; strip < Shape::strips; ++strip) {
      const uvec3 pixel = tile.pixel(strip);
      if (in_frame(pixel)) pixels[strip] = target.load(frame, pixel, resumes);
      if (round.count != 0 && frame.views[tile.view].scissor.contains(ivec2(pixel))) open_strips |= 1U << strip;
    }
    while (round.count != 0) {
      const bool present = round.record != TileReader::none;
      Triangle triangle{};
      if (present) triangle = queues.records.triangle(round.record);
      if constexpr (requires { target.count_entries(pixels[0], 0U); }) {
        for (Pixel& pixel : pixels) target.count_entries(pixel, round.count);
      }
      round = reader.next(tile.warp);
      draw_round(tile, triangle, present, open_strips, pixels);
    }
    WL_UNROLL
    for (u32 strip = 0; strip < Shape::strips; ++strip) {
      if (in_frame(tile.pixel(strip))) target.store(frame, tile.pixel(strip), pixels[strip]);
    }
  }

  WL_DEVICE void cover(const Tile& tile, const Outline& outline, Masks& masks) const {
    const bool conservative = Target::multisampled && frame.sampling.conservative;
    WL_UNROLL
    for (u32 sample = 0; sample < Shape::samples; ++sample) {
      if (sample >= samples()) break;
      const ivec2 offset = Target::multisampled && !conservative ? frame.sampling.offset(sample) : ivec2(0);
      const auto spans =
          Edges::for_samples<i64>(outline, centre_of(tile.origin) + offset, conservative).template spans<Tiles::width>();
      WL_UNROLL
      for (u32 strip = 0; strip < Shape::strips; ++strip) masks[strip][sample] = spans.word(strip * strip_height);
      if (conservative) {
        // Edges that are moved outwards meet far beyond a sharp corner.
        const Box box = outline.box(frame.sampling.reach());
        masks[0][sample] &= cells_in<Tiles::width>({box.low - tile.origin, box.high - tile.origin});
      }
    }
  }

  // Is the triangle behind all that the tile holds, or behind one of this round that fills the tile? Rounding is
  // monotonic, so a plane's extremes over the tile's corners bound every depth that it gives inside.
  static WL_DEVICE bool is_hidden(const Tile& tile, const DepthPlane& plane, bool fills,
                                  const Pixel (&pixels)[Shape::strips]) {
    const vec2 low = DepthPlane::offset_from_anchor(tile.origin);
    const vec2 high = low + vec2(Tiles::width - 1, Tiles::height - 1) * float{subpixels};
    const bool rises_x = plane.per_x > 0, rises_y = plane.per_y > 0;
    const float nearest = plane.at({rises_x ? high.x : low.x, rises_y ? high.y : low.y});
    const float farthest = plane.at({rises_x ? low.x : high.x, rises_y ? low.y : high.y});
    u32 held = ~0U;
    for (const Pixel& pixel : pixels) held = least(held, bit_cast<u32>(depth_of(pixel.keys[0])));
    const u32 wall = tile.warp.max(fills && farthest > 0 ? bit_cast<u32>(farthest) : 0);
    return nearest < bit_cast<float>(greatest(tile.warp.min(held), wall));
  }

  // Conservative coverage reaches outside the triangle, where its plane may run far past its own depths.
  WL_DEVICE vec2 depth_range(const Triangle& triangle) const {
    if (!frame.sampling.conservative) return {-3e38F, 3e38F};
    const Outline& t = triangle.outline;
    return {triangle.plane.value, fmaxf(triangle.plane.at(vec2(t.b - t.a)), triangle.plane.at(vec2(t.c - t.a)))};
  }

  WL_DEVICE void draw_round(const Tile& tile, const Triangle& triangle, bool present, u32 open_strips,
                            Pixel (&pixels)[Shape::strips]) const {
    Masks masks = {};
    cover(tile, triangle.outline, masks);
    u32 some = 0, all = ~0U;
    for (const auto& strip : masks) {
      for (const u32 mask : strip) {
        some |= mask;
        all &= mask;
      }
    }
    const DepthPlane plane = triangle.plane.anchored(triangle.outline.a, tile.origin);
    bool shows = present && some != 0;
    if constexpr (Target::hides) shows &= !is_hidden(tile, plane, shows && all == ~0U && !triangle.cutout, pixels);
    const u32 showing = tile.warp.ballot(shows);
    if (showing == 0) return;

    tile.warp.sync();
    if (shows) {
      tile.space.depths[tile.warp.lane] = {plane, ~triangle.id};
      if constexpr (Target::multisampled) tile.space.depth_ranges[tile.warp.lane] = depth_range(triangle);
      const ivec2 near = glm::max(triangle.outline.low() >> subpixel_bits, tile.origin);
      target.prepare(frame, triangle, uvec3(near, tile.view), tile.space.prepared[tile.warp.lane]);
    }
    tile.warp.sync();

    WL_UNROLL
    for (u32 strip = 0; strip < Shape::strips; ++strip) {
      u32 covering[Shape::samples] = {};
      u32 pending = 0;
      WL_UNROLL
      for (u32 sample = 0; sample < Shape::samples; ++sample) {
        if (sample < samples()) pending |= covering[sample] = tile.warp.transpose(masks[strip][sample]);
      }
      pending &= (open_strips >> strip & 1) != 0 ? showing : 0;
      const uvec3 pixel = tile.pixel(strip);
      const vec2 offset = DepthPlane::offset_from_anchor(ivec2(pixel));
      while (pending != 0) {
        const u32 lane = take_highest_bit(pending);
        target.merge(frame, pixels[strip], hit(tile, lane, pixel, offset, covering), tile.space.prepared[lane]);
      }
    }
  }

  WL_DEVICE Hit<Shape::samples> hit(const Tile& tile, u32 lane, uvec3 pixel, vec2 offset,
                                    const u32 (&covering)[Shape::samples]) const {
    const Records::Depth depth = tile.space.depths[lane];
    if constexpr (!Target::multisampled) {
      return {pixel, 1, {depth_key(depth.plane.at(offset), depth.id)}};
    } else {
      const vec2 range = tile.space.depth_ranges[lane];
      Hit<Shape::samples> hit{pixel, 0, {}};
      WL_UNROLL
      for (u32 sample = 0; sample < Shape::samples; ++sample) {
        if (sample >= samples()) break;
        const float value = depth.plane.at(offset + vec2(frame.sampling.offset(sample)));
        hit.keys[sample] = depth_key(clamped(value, range.x, range.y), depth.id);
        hit.coverage |= (covering[sample] >> lane & 1) << sample;
      }
      return hit;
    }
  }
};

}  // namespace warpline::raster
