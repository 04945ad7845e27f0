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
    Records::Depth depths[simt::warp_size];  // with the id complemented
    struct alignas(8) {
      vec2 value;
    } offsets[simt::warp_size];  // of the tile's first centre, from the triangle's first corner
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
  // The first blocks give empty bins their initial value. That only waits for memory, so it overlaps the tiles' work.
  u32 background_blocks;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (block.index < background_blocks) {
      fill_empty_bins(block);
      return;
    }
    const simt::Warp warp = block.warp();
    const u32 work = queues.listed_bins() * warps_per_bin;
    const u32 background_warps = background_blocks * (threads / simt::warp_size);
    for (u32 turn = block.warp_in_launch() - background_warps; turn < work; turn += block.warps_in_launch() - background_warps) {
      const BinList list = queues.bin_list(turn / warps_per_bin);
      const u32 tile = turn % warps_per_bin / Shape::warps_per_tile;
      const ivec2 origin =
          list.place.origin() + Tiles::offset_of(tile) + ivec2(0, turn % Shape::warps_per_tile * strip_height);
      if (static_cast<u32>(origin.x) < frame.size.x && static_cast<u32>(origin.y) < frame.size.y) {
        draw_tile({warp, shared.of_warp[warp.index], list.place.view(), origin}, TileReader(queues, list, tile));
      }
    }
  }

  WL_DEVICE void fill_empty_bins(const simt::Block& block) const {
    constexpr u32 rows_at_once = threads / Bins::width;
    const simt::Warp warp = block.warp();
    for (u32 base = block.index; base < queues.bin_count; base += background_blocks * simt::warp_size) {
      const u32 probe = base + warp.lane * background_blocks;
      for (u32 empty = warp.ballot(probe < queues.bin_count && queues.cursor(probe) == Queues::empty_bin); empty != 0;) {
        const BinPlace bin = frame.bin_at(base + take_highest_bit(empty) * background_blocks);
        const uvec3 first(bin.origin() + ivec2(block.thread % Bins::width, block.thread / Bins::width), bin.view());
        const u32 end = first.x < frame.size.x ? least<u32>(bin.origin().y + Bins::height, frame.size.y) : 0;
        size_t index = frame.index_of(first);
        for (u32 y = first.y; y < end; y += rows_at_once, index += rows_at_once * frame.size.x) {
          target.store(frame, index, target.load(frame, index, false));
        }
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

  // The strips in which the lane's pixel lies in a box.
  static WL_DEVICE u32 strips_in(const Tile& tile, const Box& box) {
    const ivec2 pixel(tile.pixel(0));
    const auto above = [&](i32 y) { return low_bits(clamped<i32>((y - pixel.y + 1) >> 1, 0, Shape::strips)); };
    return all_of(pixel.x >= box.low.x, pixel.x < box.high.x) ? above(box.high.y) & ~above(box.low.y) : 0;
  }

  WL_DEVICE void draw_tile(const Tile& tile, TileReader reader) const {
    const Box scissor = frame.views[tile.view].scissor;
    TileReader::Round round = reader.next(tile.warp);
    if (round.count == 0 && resumes) return;
    Records::Packed packed = queues.records.load(round.record);
    u32 stored = ~0U, open = ~0U;
    if (!all_of(scissor.contains(tile.origin), scissor.contains(tile.origin + ivec2(Tiles::width, Tiles::height) - 1))) {
      stored = strips_in(tile, {{0, 0}, ivec2(frame.size)});
      open = strips_in(tile, scissor);
    }
    const size_t first_index = frame.index_of(tile.pixel(0));
    const auto index_of = [&](u32 strip) { return first_index + strip * strip_height * frame.size.x; };
    Pixel pixels[Shape::strips] = {};
    WL_UNROLL
    for (u32 strip = 0; strip < Shape::strips; ++strip) {
      if ((stored >> strip & 1) != 0) pixels[strip] = target.load(frame, index_of(strip), resumes);
    }
    // Each load is started well before its value is used: a crowded tile's time is one warp's latency.
    while (round.count != 0) {
      if constexpr (requires { target.count_entries(pixels[0], 0U); }) {
        for (Pixel& pixel : pixels) target.count_entries(pixel, round.count);
      }
      const bool present = simt::warp_size - 1 - tile.warp.lane < round.count;
      round = reader.next(tile.warp);
      Masks masks = {};
      const u32 showing = admit(tile, packed, present, pixels, masks);
      packed = queues.records.load(round.record);
      if (showing != 0) merge(tile, masks, showing, open, pixels);
    }
    WL_UNROLL
    for (u32 strip = 0; strip < Shape::strips; ++strip) {
      if ((stored >> strip & 1) != 0) target.store(frame, index_of(strip), pixels[strip]);
    }
  }

  template <class Wide, template <u32> class Crossing>
  WL_DEVICE void cover(const Tile& tile, const Outline& outline, Masks& masks) const {
    const bool conservative = Target::multisampled && frame.sampling.conservative;
    WL_UNROLL
    for (u32 sample = 0; sample < Shape::samples; ++sample) {
      if (sample >= samples()) break;
      const ivec2 offset = Target::multisampled && !conservative ? frame.sampling.offset(sample) : ivec2(0);
      const auto spans = Edges::for_samples<Wide>(outline, centre_of(tile.origin) + offset, conservative)
                             .template spans<Crossing, Tiles::width>();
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
  static WL_DEVICE bool is_hidden(const Tile& tile, const DepthPlane& plane, vec2 low, bool fills,
                                  const Pixel (&pixels)[Shape::strips]) {
    const vec2 high = low + vec2(Tiles::width - 1, Tiles::height - 1) * float{subpixels};
    const bool rises_x = plane.per_x > 0, rises_y = plane.per_y > 0;
    const float nearest = plane.at({rises_x ? high.x : low.x, rises_y ? high.y : low.y});
    const float farthest = plane.at({rises_x ? low.x : high.x, rises_y ? low.y : high.y});
    u32 held = ~0U;
    for (const Pixel& pixel : pixels) held = least(held, bit_cast<u32>(depth_of(pixel.keys[0])));
    const u32 wall = tile.warp.max(all_of(fills, farthest > 0) ? bit_cast<u32>(farthest) : 0);
    return nearest < bit_cast<float>(greatest(tile.warp.min(held), wall));
  }

  // Conservative coverage reaches outside the triangle, where its plane may run far past its own depths.
  WL_DEVICE vec2 depth_range(const Triangle& triangle) const {
    if (!frame.sampling.conservative) return {-3e38F, 3e38F};
    const Outline& t = triangle.outline;
    const float a = triangle.plane.value, b = triangle.plane.at(vec2(t.b - t.a)), c = triangle.plane.at(vec2(t.c - t.a));
    return {least(a, b, c), greatest(a, b, c)};
  }

  // Finds each lane's triangle's masks, and shares those triangles that may show. Gives their lanes.
  WL_DEVICE u32 admit(const Tile& tile, const Records::Packed& packed, bool present, const Pixel (&pixels)[Shape::strips],
                      Masks& masks) const {
    const Triangle triangle = packed.triangle();
    if (!tile.warp.any(all_of(present, !packed.summary.compact()))) {
      if (simt::speculate(present)) cover<i32, ShortCrossing>(tile, triangle.outline, masks);
    } else if (!tile.warp.any(all_of(present, triangle.outline.extent() >= short_extent))) {
      if (simt::speculate(present)) cover<i64, ShortCrossing>(tile, triangle.outline, masks);
    } else {
      if (simt::speculate(present)) cover<i64, LongCrossing>(tile, triangle.outline, masks);
    }
    u32 some = 0, all = ~0U;
    for (const auto& strip : masks) {
      for (const u32 mask : strip) {
        some |= mask;
        all &= mask;
      }
    }
    const vec2 offset(centre_of(tile.origin) - triangle.outline.a);
    bool shows = all_of(present, some != 0);
    if constexpr (Target::hides) {
      shows &= !is_hidden(tile, triangle.plane, offset, all_of(shows, all == ~0U, !triangle.cutout), pixels);
    }
    tile.warp.sync();
    if (shows) {
      tile.space.depths[tile.warp.lane] = {triangle.plane, ~triangle.id};
      tile.space.offsets[tile.warp.lane] = {offset};
      if constexpr (Target::multisampled) tile.space.depth_ranges[tile.warp.lane] = depth_range(triangle);
      const ivec2 near = glm::max(triangle.outline.low() >> subpixel_bits, tile.origin);
      target.prepare(frame, triangle, uvec3(near, tile.view), tile.space.prepared[tile.warp.lane]);
    }
    tile.warp.sync();
    return tile.warp.ballot(shows);
  }

  WL_DEVICE void merge(const Tile& tile, const Masks& masks, u32 showing, u32 open_strips, Pixel (&pixels)[Shape::strips]) const {
    // All transposes come first, so that their shuffles overlap.
    Masks covering = {};
    WL_UNROLL
    for (u32 i = 0; i < Shape::strips * Shape::samples; ++i) {
      const u32 strip = i / Shape::samples, sample = i % Shape::samples;
      if (sample < samples()) covering[strip][sample] = tile.warp.transpose(masks[strip][sample]);
    }
    WL_UNROLL
    for (u32 strip = 0; strip < Shape::strips; ++strip) {
      u32 pending = 0;
      for (const u32 lanes : covering[strip]) pending |= lanes;
      pending &= (open_strips >> strip & 1) != 0 ? showing : 0;
      const uvec3 pixel = tile.pixel(strip);
      const vec2 offset((ivec2(pixel) - tile.origin) * subpixels);
      while (pending != 0) {
        const u32 lane = take_highest_bit(pending);
        target.merge(frame, pixels[strip], hit(tile, lane, pixel, offset, covering[strip]), tile.space.prepared[lane]);
      }
    }
  }

  WL_DEVICE Hit<Shape::samples> hit(const Tile& tile, u32 lane, uvec3 pixel, vec2 offset,
                                    const u32 (&covering)[Shape::samples]) const {
    const Records::Depth depth = tile.space.depths[lane];
    const auto to_tile = tile.space.offsets[lane];
    offset += to_tile.value;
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
