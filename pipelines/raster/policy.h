// The rasterizer's tuning, as measured on an H100. None of it changes a result.
#pragma once

#include "kernels/simt/target.h"

namespace warpline::policy {

// Above this many pixels for each primitive, clearing the keys costs more than drawing directly saves.
inline constexpr u64 direct_pixels_per_primitive = 64;
// With several samples, each has its own atomic, and only triangles of about a pixel gain.
inline constexpr u64 multisampled_direct_pixels_per_primitive = 4;
// See raster::DirectTarget. Pieces cost more for each triangle than tiles do, so setup leaves them fewer.
inline constexpr u32 direct_budget = 1536, direct_budget_before_pieces = 2560;
// Past this many handfuls of pieces, tiles are quicker.
inline constexpr u32 most_handfuls = 12000;
// See raster::DrawPieces::parts.
inline constexpr u32 max_handful_parts = 4;
// From this many clusters on, the CPU's queues start with room to spare, unless meshes are repeated.
inline constexpr u32 roomy_clusters = 1024;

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
// The same, where every tile has a team anyway and crowded bins only go first, or where triangles are long.
inline constexpr u32 early_share = 400;
// Bins with more entries than this on average are put in order by larger blocks, and by the largest if they are
// few or crowded.
inline constexpr u32 long_list = 384;
// Triangles are long if they lie in more bins than this on average. Lists of them are sifted if they have
// `sifted_entries`, and are crowded by `crowded_share`.
inline constexpr u32 long_triangle = 3, sifted_entries = 8192;
// Fine raster gives the background this many blocks for each multiprocessor, before or after the tiles. The first
// blocks are packed onto the first multiprocessors to fall idle, and fewer would not keep memory busy from there.
inline constexpr u32 early_background_blocks = 4, late_background_blocks = 8;
// Launches are sized by the last frame, but never so small that a changed scene would leave the GPU idle.
inline constexpr u32 least_expected_bins = 128;

}  // namespace warpline::policy
