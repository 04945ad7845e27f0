// Few colours that stand for many.
#pragma once

#include "host/io/voxel/host_grid.h"

namespace warpline {

struct Palette {
  std::vector<Srgb> colors;
  std::vector<u8> choices;  // for each colour that was given
};

// Exact if there are at most `most` different colours. Otherwise the group with the most variance is cut in two until
// there are that many (after Heckbert 1982, "Color image quantization for frame buffer display").
Palette make_palette(const std::vector<Srgb>& colors, size_t most);

// Chooses the nearest of `palette`, which has at most 256.
Palette match_palette(const std::vector<Srgb>& colors, std::vector<Srgb> palette);

}  // namespace warpline
