// A fragment as every transparency method keeps it, and what turns fragments into a picture.
#pragma once

#include "kernels/raster/frame.h"

namespace warpline::abuffer {

// Depth, id and facing in one word. The greater is in front: nearer, or as near with the lower id.
struct Layer {
  i64 bits;

  static WL_DEVICE u32 tag_of(u32 id, bool front) { return 2 * id + (front ? 0 : 1); }
  static WL_DEVICE Layer of(float depth, u32 tag) { return {raster::depth_key(depth, ~tag)}; }

  WL_DEVICE float depth() const { return raster::depth_of(bits); }  // from 1 at the near plane to 0 at the far plane
  WL_DEVICE u32 tag() const { return ~static_cast<u32>(bits); }
  WL_DEVICE u32 id() const { return tag() / 2; }
  WL_DEVICE bool front() const { return tag() % 2 == 0; }
};

// Behind all fragments, and before them.
inline constexpr i64 farthest_layer = -1, nearest_layer = ~u64{0} >> 1;

struct Pixel {
  uvec3 at;  // column, row, view
  u32 index;

  static WL_DEVICE Pixel of(const raster::Frame& frame, uvec3 at) { return {at, static_cast<u32>(frame.index_of(at))}; }
  static WL_DEVICE Pixel numbered(const raster::Frame& frame, u32 index) {
    const u32 row = index / frame.size.x;
    return {{index % frame.size.x, row % frame.size.y, row / frame.size.y}, index};
  }
};

// Opaque geometry, which hides the fragments behind it but not those at its own depth.
struct Occluders {
  const raster::DepthKey* keys = nullptr;
  u32 stride = 1;

  // A fragment shows if its depth's bits, as an integer, are at least this. Beyond the far plane they are negative.
  WL_DEVICE i32 floor(u32 pixel) const {
    return keys != nullptr ? static_cast<i32>(keys[size_t{pixel} * stride] >> 32) : 0;
  }
};

struct PartCounters {
  u64 fragments;  // if they exceed the capacity, the frame is replayed
  u64 listed;     // pixels above, and their fragments below
};

// The pixels from `first` up to `end`, whose fragments are in memory at one time.
struct Part {
  u32 first = 0, end = 0;
  u32 capacity = 0;
  PartCounters* counters = nullptr;

  WL_DEVICE bool holds(u32 pixel) const { return pixel - first < end - first; }
  WL_DEVICE bool overflowed() const { return counters->fragments > capacity; }
};

}  // namespace warpline::abuffer
