// The sort's tuning, as measured on an H100. None of it changes a result.
#pragma once

#include "kernels/abuffer/sort_short.h"

namespace warpline::policy {

// The mean length of a segment picks the least network and stage that serve most warps in one go.
inline constexpr u32 shallow_mean = 6;
inline constexpr u32 moderate_mean = 13;

using SortShallow = abuffer::SortShort<8, 256, 128, 12>;
using SortModerate = abuffer::SortShort<16, 512, 128, 9>;
using SortDeep = abuffer::SortShort<64, 1280, 64, 7>;

}  // namespace warpline::policy
