// The rasterizer's tuning, as measured on an H100. None of it changes a result.
#pragma once

#include "kernels/simt/target.h"

namespace warpline::policy {

// Above this many pixels for each primitive, clearing the keys costs more than drawing directly saves.
inline constexpr u64 direct_pixels_per_primitive = 64;
// See raster::DirectTarget.
inline constexpr u32 direct_budget = 1536;

// Clusters are split until setup has this share of the warps that the device holds, in percent. Splitting shortens the
// slowest warp, but repeats the work on vertices and makes more runs to put in order.
inline constexpr u32 direct_setup_occupancy = 200;
inline constexpr u32 setup_occupancy = 50;
inline constexpr u32 ordered_setup_occupancy = 20;
inline constexpr u32 max_part_bits = 2;

// Few, so that setup finds room to start beside the clear.
inline constexpr u32 clear_blocks_per_processor = 1;
// Of many views, one in this many is drawn while the rest are still being cleared.
inline constexpr u32 first_views_share = 4;

// A bin is crowded if it has this many entries, and at least one in `crowded_share` of the frame's.
inline constexpr u32 crowded_entries = 768;
inline constexpr u32 crowded_share = 128;
// The same, where every tile has a team anyway and crowded bins only go first.
inline constexpr u32 early_share = 400;
// Bins with more entries than this on average are put in order by larger blocks, and by the largest if they are
// few or crowded.
inline constexpr u32 long_list = 384;
// Launches are sized by the last frame, but never so small that a changed scene would leave the GPU idle.
inline constexpr u32 least_expected_bins = 128;

}  // namespace warpline::policy
