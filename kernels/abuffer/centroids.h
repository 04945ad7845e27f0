// Keys and segments for sorting each bin's triangles from far to near. Within a bin, that is the order of a sort of
// all triangles, and it leaves out those that were culled.
#pragma once

#include "kernels/raster/queues.h"

namespace warpline::abuffer {

struct BinEntries {
  raster::Frame frame;
  raster::Queues queues;

  WL_DEVICE u32 count() const { return queues.overflowed() ? 0 : static_cast<u32>(queues.counters->entries); }
  WL_DEVICE raster::BinPlace bin_of(u32 entry) const { return queues.group_bins[entry / simt::warp_size]; }
  WL_DEVICE u32 end_of_list(u32 entry) const { return queues.cursor(frame.index_of(bin_of(entry))); }
};

// A segment for each group of entries. A bin's first group has its whole list, and the others are empty.
struct BinOffsets {
  BinEntries entries;
  u32* offsets;

  WL_DEVICE void operator()(size_t group) const {
    const u32 first = least(static_cast<u32>(group) * simt::warp_size, entries.count());
    const bool continues =
        first != 0 && first != entries.count() && entries.bin_of(first - 1).bits == entries.bin_of(first).bits;
    offsets[group] = continues ? divide_up(entries.end_of_list(first), simt::warp_size) * simt::warp_size : first;
  }
};

// A sort by id comes first, so that of two triangles equally far the lower id is drawn last, and is in front.
struct BinKeys {
  BinEntries entries;
  bool by_id;
  float* keys;

  WL_DEVICE void operator()(size_t index) const {
    const auto entry = static_cast<u32>(index);
    if (entry >= entries.count() || entry >= entries.end_of_list(entry)) {
      keys[entry] = bit_cast<float>(0x7FFFFFFFU);
      return;
    }
    constexpr u32 infinity = 0x7F800000;
    const u32 id = entries.queues.records.depths[entries.queues.entries[entry]].id;
    keys[entry] = -(by_id ? bit_cast<float>(least(id, infinity)) : distance(entries.bin_of(entry).view(), id));
  }

  WL_DEVICE float distance(u32 view, u32 id) const {
    const raster::Draw& draw = entries.frame.draw_of_id(view, id);
    const uvec3 corners = draw.mesh.corners(id - draw.first_id);
    const vec3* const positions = draw.mesh.positions;
    const vec3 centroid = (positions[corners.x] + positions[corners.y] + positions[corners.z]) / 3.0F;
    return glm::dot(entries.frame.views[view].distance_numerator, transform_point(draw.clip_from_object, centroid));
  }
};

}  // namespace warpline::abuffer
