// Lists round sprites for the tiles that they touch. The pairs of a tile and a sprite are then sorted by tile, which
// keeps the sprites' order.
#pragma once

#include "kernels/image/pixels.h"
#include "kernels/simt/atomic.h"
#include "kernels/simt/block.h"
#include "kernels/simt/float_order.h"
#include "kernels/simt/search.h"

namespace warpline::media {

struct alignas(16) Splat {
  vec2 centre;
  float radius;  // 0 if it is not drawn
  float distance;
};

// Sprites, with what sorts them by distance.
struct KeyedSplats {
  Splat* splats;
  u32 *keys, *ids;  // null if their order does not matter

  WL_DEVICE void set(size_t id, const Splat& splat) const {
    splats[id] = splat;
    if (keys == nullptr) return;
    keys[id] = simt::ordinal_of(bit_cast<u32>(splat.distance));
    ids[id] = static_cast<u32>(id);
  }
};

// Of the offset from a sprite's centre, in radii.
WL_DEVICE float falloff_at(float x, float y) {
  const float inside = saturate(1 - x * x - y * y);
  return inside * inside;
}

// The pixels that are drawn.
struct Lattice {
  static constexpr i32 tile_side = 16, tile_pixels = tile_side * tile_side;
  ivec2 size;
  vec2 pitch;  // of the pixels, in the sprites' units

  WL_DEVICE ivec2 tiles() const { return (size + tile_side - 1) / tile_side; }
  WL_DEVICE u32 tile_count() const { return tiles().x * tiles().y; }
  WL_DEVICE ivec2 corner_of(u32 tile) const { return ivec2(tile % tiles().x, tile / tiles().x) * tile_side; }
  static WL_DEVICE ivec2 in_tile(u32 place) { return {place % tile_side, place / tile_side}; }

  // A sprite that could slip between the pixels is widened, and dimmed to make up for that.
  WL_DEVICE float radius_of(const Splat& splat) const { return fmaxf(splat.radius, 1.5F * fmaxf(pitch.x, pitch.y)); }
  WL_DEVICE float dimming_of(const Splat& splat) const {
    const float share = splat.radius / radius_of(splat);
    return share * share;
  }
};

struct alignas(8) TileBox {
  u16 x, y, width, height;
};

struct Footprints {
  const u32* order;  // null for input order
  u32 count;
  TileBox* boxes;  // this and the next are in drawing order
  u32* offsets;    // of each one's first pair

  WL_DEVICE u32 id_at(u32 rank) const { return order != nullptr ? order[rank] : rank; }
};

struct MeasureSplats {
  static constexpr u32 threads = 256;
  struct Shared {
    u32 scratch[simt::warp_size];
  };
  const Splat* splats;
  Lattice lattice;
  Footprints footprints;
  u64* pairs;

  WL_DEVICE TileBox box_of(const Splat& splat) const {
    const float radius = lattice.radius_of(splat);
    const vec2 low = (splat.centre - radius) / lattice.pitch + 0.5F,
               high = (splat.centre + radius) / lattice.pitch - 0.5F;
    const vec2 size(lattice.size);
    if (!all_of(splat.radius > 0, high.x >= 0, high.y >= 0, low.x < size.x, low.y < size.y)) return {};
    const ivec2 first = image::pixel_under(low, lattice.size) / Lattice::tile_side;
    const glm::u16vec2 corner(first), sides(image::pixel_under(high, lattice.size) / Lattice::tile_side - first + 1);
    return {corner.x, corner.y, sides.x, sides.y};
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const u32 rank = block.index * threads + block.thread;
    u32 tiles = 0;
    if (rank < footprints.count) {
      const TileBox box = footprints.boxes[rank] = box_of(splats[footprints.id_at(rank)]);
      tiles = footprints.offsets[rank] = box.width * box.height;
    }
    const u32 total = block.exclusive_sum(tiles, shared.scratch).total;
    if (block.thread == 0) simt::atomic_add(pairs, total);
  }
};

// A block lists the first pairs of its group of sprites, or those after a cut, so that huge sprites are shared among
// many. The spare room goes to the last tile, after its own pairs. If there is too little room, all of it is spare.
struct ListPairs {
  static constexpr u32 threads = 256, run = 8192;
  struct Shared {
    TileBox boxes[threads];
    u32 offsets[threads], ids[threads];
  };
  Footprints footprints;
  Lattice lattice;
  u32 *tiles, *ids;
  u32 capacity;
  const u64* pairs;

  WL_DEVICE u32 cuts() const { return divide_up(capacity, run); }
  WL_DEVICE u32 groups() const { return divide_up(footprints.count, threads); }

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const u32 listed = *pairs <= capacity ? static_cast<u32>(*pairs) : 0;
    for (u32 pair = listed + block.index * threads + block.thread; pair < capacity; pair += block.count * threads) {
      tiles[pair] = lattice.tile_count() - 1;
      ids[pair] = 0;
    }
    const bool is_head = block.index >= cuts();
    const u32 cut = is_head ? 0 : block.index * run;
    if (cut >= listed || (!is_head && cut == 0)) return;
    const auto offset_of = [&](u32 sprite) { return sprite < footprints.count ? footprints.offsets[sprite] : listed; };
    const auto start_of = [&](u32 group) { return offset_of(group * threads); };
    const u32 group = is_head ? block.index - cuts() : simt::count_below(groups(), cut, start_of) - 1;
    const u32 rank = group * threads + block.thread, first = is_head ? start_of(group) : cut;
    const u32 end = least(start_of(group + 1), (first / run + 1) * run);
    shared.offsets[block.thread] = offset_of(rank);
    if (rank < footprints.count) {
      shared.boxes[block.thread] = footprints.boxes[rank];
      shared.ids[block.thread] = footprints.id_at(rank);
    }
    block.sync();
    for (u32 pair = first + block.thread; pair < end; pair += threads) {
      const u32 own = simt::count_below(threads - 1, pair + 1, [&](u32 i) { return shared.offsets[i + 1]; });
      const TileBox box = shared.boxes[own];
      const u32 place = pair - shared.offsets[own];
      tiles[pair] = (box.y + place / box.width) * lattice.tiles().x + box.x + place % box.width;
      ids[pair] = shared.ids[own];
    }
  }
};

struct TileLists {
  static constexpr u32 run = 512;  // pairs from one cut to the next
  Lattice lattice;
  const Splat* splats;
  const u32 *tiles, *ids;
  u32 capacity;
  u32* starts;  // of each tile's pairs, and their end

  WL_DEVICE u32 cuts() const { return divide_up(capacity, run); }
  // The cuts among a tile's pairs. Its head reaches to the first.
  WL_DEVICE u32 first_cut(u32 tile) const { return starts[tile] / run + 1; }
  WL_DEVICE u32 end_cut(u32 tile) const { return divide_up(starts[tile + 1], run); }
  WL_DEVICE bool is_cut(u32 tile) const { return first_cut(tile) < end_cut(tile); }
};

struct FindStarts {
  TileLists lists;
  const u64* pairs;

  WL_DEVICE void operator()(size_t tile) const {
    const u32 listed = *pairs <= lists.capacity ? static_cast<u32>(*pairs) : 0;
    lists.starts[tile] = simt::count_below(listed, static_cast<u32>(tile), [&](u32 i) { return lists.tiles[i]; });
  }
};

}  // namespace warpline::media
