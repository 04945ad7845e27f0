#include "pipelines/raster/tile_shape.h"

#include <fmt/format.h>

#include <array>

#include "kernels/raster/frame.h"

namespace warpline {
namespace {

ivec2 tiles_in(TileShape::Bin bin) { return bin == TileShape::Bin::w4_h8 ? ivec2(4, 8) : ivec2(8, 4); }

}  // namespace

void TileShape::describe(Ports& pass) {
  pass.param("tile", tile, {"16x8", "16x4", "16x16", "8x8", "8x4"},
             "pixels in a tile of fine raster; all but the default are compiled on first use");
  pass.param("bin", bin, {"4x8", "8x4"}, "tiles in a bin; the same holds");
}

void TileShape::check(Size frame) const {
  if (*this == TileShape{} || greatest(frame.width, frame.height) <= raster::max_reshaped_side) return;
  throw std::invalid_argument(
      fmt::format("with another 'tile' or 'bin', a frame has at most {} pixels a side", raster::max_reshaped_side));
}

ivec2 TileShape::tile_size() const {
  return std::array<ivec2, 5>{{{16, 8}, {16, 4}, {16, 16}, {8, 8}, {8, 4}}}[static_cast<size_t>(tile)];
}

u32 TileShape::bin_count(uvec3 frame) const {
  const glm::uvec2 size(tile_size() * tiles_in(bin));
  return divide_up(frame.x, size.x) * divide_up(frame.y, size.y) * frame.z;
}

std::string TileShape::definition() const {
  return fmt::format("#define WARPLINE_TILE_SHAPE {}, {}, {}\n", highest_bit(tile_size().x), highest_bit(tile_size().y),
                     highest_bit(tiles_in(bin).x));
}

}  // namespace warpline
