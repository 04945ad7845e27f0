// What the four stages hand to one another.
//
//   setup  -> records, and a parcel for each unit (one warp's primitives) and each region that they touch
//   bin    -> for each bin, a list of records: its entries
//   coarse -> for each 32 entries of a bin, a word for each of its tiles that says which of them overlap it
#pragma once

#include "kernels/raster/clip.h"
#include "kernels/simt/queue.h"

namespace warpline::raster {

inline constexpr u32 max_unit_records = cluster_primitives * Polygon::max_triangles;
inline constexpr u32 unit_record_bits = 10;
static_assert(max_unit_records < 1 << unit_record_bits);

// A batch is bounded by the bitmap that restores order in a bin, or else by the bits of a parcel.
inline constexpr u32 max_ordered_units = 1 << 17;
inline constexpr u32 max_units = 1 << 20;

// Triangles after setup, in 36 bytes. Coordinates have 24 bits, and the third corner's x rides in spare bytes.
struct Records {
  // The guard band reaches 16384 pixels from a view's centre, and a wide line a little further.
  static constexpr i32 bias = 20000 * subpixels;

  struct alignas(16) Corners {
    u32 ax, ay, bx, by;
  };
  struct alignas(16) Depth {
    DepthPlane plane;
    u32 id;
  };
  Corners* corners;
  u32* last_y;
  Depth* depths;

  WL_DEVICE void store(u32 index, const Triangle& triangle) const {
    const Outline& t = triangle.outline;
    const auto word = [](i32 coordinate, u32 spare) { return static_cast<u32>(coordinate + bias) | spare << 24; };
    const auto last_x = static_cast<u32>(t.c.x + bias);
    const u32 flags = static_cast<u32>(triangle.front) | static_cast<u32>(triangle.cutout) << 1;
    corners[index] = {word(t.a.x, last_x), word(t.a.y, last_x >> 8), word(t.b.x, last_x >> 16), word(t.b.y, flags)};
    last_y[index] = word(t.c.y, 0);
    depths[index] = {triangle.plane, triangle.id};
  }

  WL_DEVICE Outline outline(u32 index) const { return unpack(corners[index], last_y[index]); }

  WL_DEVICE Triangle triangle(u32 index) const {
    const Corners words = corners[index];
    const Depth depth = depths[index];
    return {unpack(words, last_y[index]), depth.plane, depth.id, (words.by >> 24 & 1) != 0, (words.by >> 25) != 0};
  }

  static WL_DEVICE Outline unpack(Corners words, u32 last_y) {
    const auto point = [](u32 x, u32 y) { return ivec2(x & 0xFFFFFF, y & 0xFFFFFF) - bias; };
    const u32 last_x = words.ax >> 24 | words.ay >> 24 << 8 | words.bx >> 24 << 16;
    return {point(words.ax, words.ay), point(words.bx, words.by), point(last_x, last_y)};
  }
};

struct Parcel {
  u32 first_record;
  u32 unit_and_count;
  BinPlace first_bin;  // of its region

  WL_DEVICE u32 unit() const { return unit_and_count >> unit_record_bits; }
  WL_DEVICE u32 count() const { return unit_and_count & low_bits(unit_record_bits); }
};

// The entries that one parcel gives one bin are a run, and are in order. Runs arrive in any order.
struct EntryTag {
  u32 bits;

  static WL_DEVICE EntryTag make(u32 unit, u32 place, u32 run_length) {
    return {(unit << unit_record_bits | place) << 1 | static_cast<u32>(place + 1 == run_length)};
  }
  WL_DEVICE u32 unit() const { return bits >> (unit_record_bits + 1); }
  WL_DEVICE u32 place() const { return bits >> 1 & low_bits(unit_record_bits); }
  WL_DEVICE bool ends_run() const { return (bits & 1) != 0; }
};

struct alignas(16) BinList {
  u32 first_entry;  // a multiple of 32
  u32 count;
  BinPlace place;
};

// One for each batch. Zero when it starts, and read by the host after the frame.
struct Counters {
  simt::QueueCounters records, parcels;
  u64 entries;
  u32 busy_bins, other_bins;
};

struct Queues {
  Counters* counters;
  u32 record_capacity, parcel_capacity, entry_capacity, bin_count;
  Records records;
  Parcel* parcels;
  u32* bin_cursors;  // first a bin's count, then where its next entry goes
  BinList* bin_lists;
  u32* entries;
  u32* arrivals;  // the entries before they are put in order; null if order does not matter
  u32* words;     // one for each entry: its tag, and after coarse raster a tile's mask
  BinPlace* group_bins;

  WL_DEVICE simt::Queue record_queue() const { return {&counters->records, record_capacity}; }
  WL_DEVICE simt::Queue parcel_queue() const { return {&counters->parcels, parcel_capacity}; }

  // If so, the host replays the frame, and until then every bin counts as empty.
  WL_DEVICE bool entries_overflowed() const { return counters->entries > entry_capacity; }

  // Busy bins fill the array from the front and are worked on first, so that none is left to finish alone.
  WL_DEVICE u32 listed_bins() const { return counters->busy_bins + counters->other_bins; }
  WL_DEVICE BinList bin_list(u32 turn) const {
    const u32 busy = counters->busy_bins;
    BinList list = bin_lists[turn < busy ? turn : bin_count - 1 - (turn - busy)];
    if (entries_overflowed()) list.count = 0;
    return list;
  }
};

// Zeroes what a batch counts in, and the keys if setup will draw into them.
struct Clear {
  static constexpr u32 threads = 256;
  using Shared = simt::NoShared;
  struct alignas(16) KeyPair {
    DepthKey first, second;
  };
  Counters* counters;
  u32* bin_cursors;
  u32 bin_count;
  DepthKey* keys;
  size_t key_count;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const u32 first = block.index * threads + block.thread;
    const u32 stride = block.count * threads;
    if (first < simt::queue_shards) counters->records.shards[first].count = counters->parcels.shards[first].count = 0;
    if (first == 0) {
      counters->entries = counters->busy_bins = counters->other_bins = 0;
      if (key_count % 2 != 0) keys[key_count - 1] = 0;
    }
    for (u32 bin = first; bin < bin_count; bin += stride) bin_cursors[bin] = 0;
    for (size_t pair = first; pair < key_count / 2; pair += stride) reinterpret_cast<KeyPair*>(keys)[pair] = {};
  }
};

}  // namespace warpline::raster
