// Fine raster. A tile stays in registers while its triangles come 32 at a time. Each lane first finds the coverage
// mask of one triangle. A transpose then gives each lane the triangles that cover its own pixel, and it merges them in
// order. No two lanes ever touch one pixel, so blending needs no atomics and no conflict tests.
//
// Usually one warp takes a tile. In a crowded bin, or with several samples or varyings, a block takes it as a team:
// each warp finds the masks of its own 32 triangles, and then merges all 128 into its own strip.
#pragma once

#include "kernels/raster/coarse.h"
#include "kernels/raster/tile_masks.h"

namespace warpline::raster {

// A triangle on one pixel.
template <u32 Samples>
struct Hit {
  uvec3 pixel;
  u32 coverage;
  DepthKey keys[Samples];
};

struct Tile {
  simt::Warp warp;
  u32 view;
  ivec2 origin;

  static WL_DEVICE Tile of(const simt::Warp& warp, const BinList& list, u32 index) {
    return {warp, list.place.view(), list.place.origin() + Tiles::offset_of(index)};
  }

  static WL_DEVICE ivec2 offset_of(u32 strip, u32 lane) {
    return {lane % Tiles::width, lane / Tiles::width + strip * strip_height};
  }
  WL_DEVICE ivec2 offset(u32 strip) const { return offset_of(strip, warp.lane); }
  WL_DEVICE uvec3 pixel(u32 strip) const { return {origin + offset(strip), view}; }

  // The strips in which the lane's pixel lies in a box.
  WL_DEVICE u32 strips_in(const Box& box) const {
    const ivec2 first = origin + offset(0);
    const auto above = [&](i32 y) {
      return low_bits(
          clamped<i32>((y - first.y + i32{strip_height} - 1) >> (5 - Tiles::width_bits), 0, strips_per_tile));
    };
    return all_of(first.x >= box.low.x, first.x < box.high.x) ? above(box.high.y) & ~above(box.low.y) : 0;
  }
};

struct DepthBounds {
  float nearest, farthest;
};

// `low` is the offset of the tile's first centre. Rounding is monotonic, so a plane's extremes over the tile's corners
// bound every depth that it gives inside. Samples lie within `reach` of a centre.
WL_DEVICE DepthBounds depths_over_tile(const DepthPlane& plane, vec2 low, i32 reach = 0) {
  const vec2 high = low + vec2(ivec2(Tiles::width - 1, Tiles::height - 1) * subpixels + reach);
  if (reach != 0) low -= static_cast<float>(reach);
  const bool rises_x = plane.per_x > 0, rises_y = plane.per_y > 0;
  return {plane.at({rises_x ? high.x : low.x, rises_y ? high.y : low.y}),
          plane.at({rises_x ? low.x : high.x, rises_y ? low.y : high.y})};
}

// Shares the pixels of empty bins among a launch's first `blocks`.
template <u32 Threads, class Visit>
WL_DEVICE void for_each_background_pixel(const simt::Block& block, u32 blocks, const Frame& frame, const Queues& queues,
                                         Visit visit) {
  constexpr u32 columns_at_once = least<u32>(Threads, Bins::width), rows_at_once = Threads / columns_at_once;
  for (u32 index = block.index; index < queues.bin_count; index += blocks) {
    if (queues.cursor(index) != Queues::empty_bin) continue;
    const BinPlace bin = frame.bin_at(index);
    WL_UNROLL
    for (u32 left = 0; left < Bins::width; left += columns_at_once) {
      const ivec2 offset(left + block.thread % columns_at_once, block.thread / columns_at_once);
      const uvec3 first(bin.origin() + offset, bin.view());
      const u32 end = first.x < frame.size.x ? least<u32>(bin.origin().y + Bins::height, frame.size.y) : 0;
      size_t pixel = frame.index_of(first);
      for (u32 y = first.y; y < end; y += rows_at_once, pixel += size_t{rows_at_once} * frame.size.x) {
        visit(uvec3(first.x, y, first.z), pixel);
      }
    }
  }
}

// `Target` decides what a pixel holds and what a hit does to it:
//   multisampled             true for several samples or conservative coverage
//   farthest                 optional: the bits of the depth behind which a hit leaves a pixel as it is, or 0
//   hides                    true if every hit also hides those behind it, which allows more early rejection
//   is_heavy                 declared if `merge` does so much that every tile should have a team
//   Pixel, load, store       `load` is told whether an earlier batch has stored anything
//   Prepared, prepare        whatever a triangle's hits share; it lies in shared memory
//   merge                    called for a pixel's hits in the order of the bin's list
template <class Target>
struct Fine {
  using Pixel = typename Target::Pixel;
  using Prepared = typename Target::Prepared;
  using Masks = TileMasks<Target::multisampled>;
  static constexpr u32 warps = strips_per_tile;
  static constexpr u32 threads = warps * simt::warp_size;
  static constexpr u32 blocks_per_processor = Target::blocks_per_processor * 4 / warps;
  static constexpr u32 capacity = sample_capacity<Target::multisampled>;
  // If it fits a few registers, whatever `prepare` loads can arrive while the masks are found.
  static constexpr bool prepares_early = sizeof(Prepared) <= 32;
  // Better still, it is loaded a round ahead, and its record and entry are fetched before that.
  static constexpr bool looks_ahead = prepares_early && !std::is_empty_v<Prepared> && !Target::multisampled;

  // With much work for each fragment, one warp would take too long over the busiest tile.
  static constexpr bool all_teams = Target::multisampled || !prepares_early || requires { Target::is_heavy; };
  // With one sample, teams take crowded bins, whose triangles are too small to hide much.
  static constexpr bool teams_hide = Target::hides && Target::multisampled;
  // Conservative coverage gives even the smallest triangle a hit, and a pixel may get millions.
  static constexpr bool hides_overlaps = Target::multisampled && requires { &Target::farthest; };
  // Records are gathered from many lines, and each takes room in L1 while it is on its way.
  static constexpr bool favours_cache = true;

  // A warp's 32 triangles.
  struct Round {
    Records::Depth depths[simt::warp_size];  // with the id complemented
    struct alignas(8) {
      vec2 value;
    } offsets[simt::warp_size];  // of the tile's first centre, from the triangle's first corner
    vec2 depth_ranges[Target::multisampled ? simt::warp_size : 1];
    Prepared prepared[simt::warp_size];
    u32 covering[strips_per_tile][capacity][simt::warp_size];  // for a team: each pixel's triangles
  };
  struct Shared {
    Round rounds[warps];
    u32 farthest[warps];  // for a team: of each strip, as bits
    u32 pixels_farthest[hides_overlaps ? threads : 1];
  };

  Frame frame;
  Queues queues;
  Target target;
  bool resumes;  // the target already holds part of the frame
  // These blocks give empty bins their initial value. That only waits for memory, so it overlaps the rest.
  u32 background_blocks, first_background = 0;

  static WL_DEVICE u32 blocks_for(u32 bins, u32 crowded, u32 block_warps = warps) {
    return all_teams ? bins * 32 : crowded * 32 + (bins - crowded) * (32 / block_warps);
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (block.index - first_background < background_blocks) {
      simt::Block own = block;
      own.index -= first_background;
      for_each_background_pixel<threads>(own, background_blocks, frame, queues, [&](uvec3 /*pixel*/, size_t index) {
        target.store(frame, index, target.load(frame, index, false));
      });
      return;
    }
    const u32 crowded = all_teams ? queues.listed_bins() : queues.counters->crowded_bins;
    const u32 turns = blocks_for(queues.listed_bins(), crowded);
    const u32 first_turn = block.index < first_background ? block.index : block.index - background_blocks;
    for (u32 turn = first_turn; turn < turns; turn += block.count - background_blocks) {
      if (turn < crowded * 32) {
        draw_tile<true>(block, shared, queues.bin_list(turn / 32), turn % 32);
      } else if constexpr (!all_teams) {
        const u32 tile = (turn - crowded * 32) * warps + block.warp_index;
        draw_tile<false>(block, shared, queues.bin_list(crowded + tile / 32), tile % 32);
      }
    }
  }

  template <bool Team>
  WL_DEVICE void draw_tile(const simt::Block& block, Shared& shared, const BinList& list, u32 index) const {
    constexpr u32 strips = Team ? 1 : strips_per_tile;
    const Tile tile = Tile::of(block.warp(), list, index);
    const Box whole{{0, 0}, ivec2(frame.size)}, scissor = frame.views[tile.view].scissor;
    if (!whole.contains(tile.origin)) return;
    const u32 first_strip = Team ? tile.warp.index : 0;
    TileReader<Team ? warps : 1> reader(tile.warp, queues, list, index);
    auto next = reader.next(tile.warp);
    if (next.count == 0 && resumes) return;
    auto after = looks_ahead ? reader.next(tile.warp) : next;
    Records::Packed packed = queues.records.load(next.record);

    u32 stored = ~0U, open = ~0U;
    if (!all_of(scissor.contains(tile.origin),
                scissor.contains(tile.origin + ivec2(Tiles::width, Tiles::height) - 1))) {
      stored = tile.strips_in(whole) >> first_strip;
      open = tile.strips_in(scissor) >> first_strip;
    }
    const size_t first_pixel = frame.index_of(tile.pixel(first_strip));
    const auto pixel_index = [&](u32 strip) { return first_pixel + strip * strip_height * frame.size.x; };
    Pixel pixels[strips] = {};
    WL_UNROLL
    for (u32 strip = 0; strip < strips; ++strip) {
      if ((stored >> strip & 1) != 0) pixels[strip] = target.load(frame, pixel_index(strip), resumes);
    }

    if (share_farthest(block, shared, pixels[0])) block.sync();

    // Each load is started well before its value is used: a crowded tile's time is all latency.
    u32 team_farthest = 0;
    Prepared early{};
    if (looks_ahead && tile.warp.any(next.present)) prepare(tile, packed.triangle(), early);
    while (next.count != 0) {
      const auto current = next;
      if constexpr (requires { target.count_entries(pixels[0], 0U); }) {
        for (Pixel& pixel : pixels) target.count_entries(pixel, current.count);
      }
      const bool idle = Team && !tile.warp.any(current.present);
      if constexpr (looks_ahead) {
        next = after;
        queues.records.prefetch(next.record);
      } else {
        early = {};
        if (prepares_early && !idle) prepare(tile, packed.triangle(), early);
        next = reader.next(tile.warp);
      }
      Masks masks{};
      const u32 showing = idle ? 0 : admit(tile, shared, packed, early, current.present, pixels, team_farthest, masks);
      packed = queues.records.load(next.record);
      if (looks_ahead) after = reader.next(tile.warp);
      if (showing != 0) masks.transpose(tile.warp, frame.sampling, showing);
      if (looks_ahead && tile.warp.any(next.present)) prepare(tile, packed.triangle(), early);
      if constexpr (Team) {
        if (!share_masks(block, shared, masks, showing)) continue;
        merge_as_team(shared, tile, current.count, (open & 1) != 0, pixels[0]);
        if constexpr (teams_hide) {
          const u32 own_farthest = farthest_of(tile, pixels);
          if (tile.warp.lane == 0) shared.farthest[tile.warp.index] = own_farthest;
        }
        share_farthest(block, shared, pixels[0]);
        block.sync();
        if constexpr (teams_hide) team_farthest = tile.warp.min(shared.farthest[tile.warp.lane % warps]);
      } else if (showing != 0) {
        WL_UNROLL
        for (u32 strip = 0; strip < strips; ++strip) {
          merge(tile, shared.rounds[tile.warp.index], strip, masks.words[strip], (open >> strip & 1) != 0,
                pixels[strip]);
        }
      }
    }
    WL_UNROLL
    for (u32 strip = 0; strip < strips; ++strip) {
      if ((stored >> strip & 1) != 0) target.store(frame, pixel_index(strip), pixels[strip]);
    }
  }

  WL_DEVICE void prepare(const Tile& tile, const Triangle& triangle, Prepared& prepared) const {
    target.prepare(frame, triangle, uvec3(glm::max(triangle.outline.low() >> subpixel_bits, tile.origin), tile.view),
                   prepared);
  }

  // Finds each lane's triangle's masks, and shares those triangles that may show. Gives their lanes.
  template <u32 Strips>
  WL_DEVICE u32 admit(const Tile& tile, Shared& shared, const Records::Packed& packed, const Prepared& early,
                      bool present, const Pixel (&pixels)[Strips], u32 team_farthest, Masks& masks) const {
    const Triangle triangle = packed.triangle();
    const vec2 offset(centre_of(tile.origin) - triangle.outline.a);
    const auto depths = [&] {
      return depths_over_tile(triangle.plane, offset, teams_hide ? frame.sampling.reach() : 0);
    };
    // A few fragments cost less than the test that would spare them. Conservative depths leave their plane.
    const auto tests = [&] {
      return tile.warp.any(packed.summary.tall()) && !(teams_hide && frame.sampling.conservative);
    };
    if constexpr (teams_hide) {
      if (tests() && !tile.warp.any(all_of(present, !(depths().nearest < bit_cast<float>(team_farthest))))) return 0;
    }
    masks.cover(tile.warp, triangle.outline, packed.summary.compact(), tile.origin, frame.sampling);

    bool shows = all_of(present, masks.any());
    if constexpr (teams_hide || (Target::hides && Strips == strips_per_tile)) {
      if (tests()) {
        shows &= !is_hidden(tile, depths(), all_of(shows, masks.full(frame.sampling), !triangle.cutout),
                            teams_hide ? team_farthest : farthest_of(tile, pixels));
      }
    }
    if constexpr (hides_overlaps) {
      if (frame.sampling.conservative) {
        const u32 held = farthest_under(tile.warp, shared, masks, shows);
        shows &= !(triangle.depth_range().y < bit_cast<float>(held));
        if (!tile.warp.any(shows)) return 0;
      }
    }
    const u32 lane = tile.warp.lane;
    Round& round = shared.rounds[tile.warp.index];
    tile.warp.sync();
    round.depths[lane] = {triangle.plane, ~triangle.id};
    round.offsets[lane] = {offset};
    if constexpr (Target::multisampled) {
      round.depth_ranges[lane] = frame.sampling.conservative ? triangle.depth_range() : vec2(-3e38F, 3e38F);
    }
    if constexpr (!prepares_early) {
      if (shows) prepare(tile, triangle, round.prepared[lane]);
    } else if constexpr (!std::is_empty_v<Prepared>) {
      round.prepared[lane] = early;
    }
    tile.warp.sync();
    return tile.warp.ballot(shows);
  }

  // Is the triangle behind all that the tile holds, or behind one of this round that fills the tile?
  static WL_DEVICE bool is_hidden(const Tile& tile, DepthBounds depths, bool fills, u32 farthest_held) {
    const u32 wall = tile.warp.max(all_of(fills, depths.farthest > 0) ? bit_cast<u32>(depths.farthest) : 0);
    return depths.nearest < bit_cast<float>(greatest(farthest_held, wall));
  }

  // The bits of the least depth that the warp's pixels hold.
  template <u32 Strips>
  WL_DEVICE u32 farthest_of(const Tile& tile, const Pixel (&pixels)[Strips]) const {
    u32 held = ~0U;
    WL_UNROLL
    for (const Pixel& pixel : pixels) held = least(held, target.farthest(frame, pixel));
    return tile.warp.min(held);
  }

  // False if there is no call for it.
  WL_DEVICE bool share_farthest(const simt::Block& block, Shared& shared, const Pixel& pixel) const {
    if constexpr (hides_overlaps) {
      if (frame.sampling.conservative) shared.pixels_farthest[block.thread] = target.farthest(frame, pixel);
    }
    return hides_overlaps && frame.sampling.conservative;
  }

  // The least of the shared depths, among the pixels that the warp's triangles overlap.
  static WL_DEVICE u32 farthest_under(const simt::Warp& warp, const Shared& shared, const Masks& masks, bool shows) {
    u32 held = ~0U;
    WL_UNROLL
    for (u32 strip = 0; strip < strips_per_tile; ++strip) {
      const u32 overlapped = warp.bit_or(shows ? masks.words[strip][0] : 0);
      if ((overlapped >> warp.lane & 1) != 0) {
        held = least(held, shared.pixels_farthest[strip * simt::warp_size + warp.lane]);
      }
    }
    return warp.min(held);
  }

  // A barrier. False if the team has nothing to merge.
  WL_DEVICE bool share_masks(const simt::Block& block, Shared& shared, const Masks& masks, u32 showing) const {
    const auto [lane, own] = block.warp();
    WL_UNROLL
    for (u32 i = 0; i < strips_per_tile * capacity; ++i) {
      if (i % capacity < sample_count<Target::multisampled>(frame.sampling)) {
        shared.rounds[own].covering[i / capacity][i % capacity][lane] =
            showing != 0 ? masks.words[i / capacity][i % capacity] : 0;
      }
    }
    if constexpr (Target::multisampled) return block.any(showing != 0);
    block.sync();
    return true;
  }

  WL_DEVICE void merge_as_team(Shared& shared, const Tile& tile, u32 entries, bool open, Pixel& pixel) const {
    const auto [lane, own] = tile.warp;
    WL_NO_UNROLL
    for (u32 warp = 0; warp * simt::warp_size < entries; ++warp) {
      u32 covering[capacity] = {};
      WL_UNROLL
      for (u32 sample = 0; sample < capacity; ++sample) {
        if (sample < sample_count<Target::multisampled>(frame.sampling)) {
          covering[sample] = shared.rounds[warp].covering[own][sample][lane];
        }
      }
      merge(tile, shared.rounds[warp], own, covering, open, pixel);
    }
  }

  WL_DEVICE void merge(const Tile& tile, const Round& round, u32 strip, const u32 (&covering)[capacity], bool open,
                       Pixel& pixel) const {
    u32 pending = 0;
    for (const u32 lanes : covering) pending |= open ? lanes : 0;
    const vec2 in_tile(tile.offset(strip) * subpixels);
    while (pending != 0) {
      const u32 lane = take_highest_bit(pending);
      const Records::Depth depth = round.depths[lane];
      const auto to_tile = round.offsets[lane];
      const vec2 offset = to_tile.value + in_tile;
      Hit<capacity> hit{tile.pixel(strip), 1, {depth_key(depth.plane.at(offset), depth.id)}};
      if constexpr (Target::multisampled) {
        const vec2 range = round.depth_ranges[lane];
        hit.coverage = 0;
        WL_UNROLL
        for (u32 sample = 0; sample < capacity; ++sample) {
          if (sample >= frame.sampling.samples) break;
          const float value = depth.plane.at(offset + vec2(frame.sampling.offset(sample)));
          hit.keys[sample] = depth_key(clamped(value, range.x, range.y), depth.id);
          hit.coverage |= (covering[sample] >> lane & 1) << sample;
        }
      }
      target.merge(frame, pixel, hit, round.prepared[lane]);
    }
  }
};

}  // namespace warpline::raster
