// The sizes of the rasterizer's tiles and bins. They change only its speed.
#pragma once

#include "pipelines/ports.h"

namespace warpline {

struct TileShape {
  enum class Tile : u8 { w16_h8, w16_h4, w16_h16, w8_h8, w8_h4 };
  enum class Bin : u8 { w4_h8, w8_h4 };
  Tile tile = Tile::w16_h8;
  Bin bin = Bin::w4_h8;

  bool operator==(const TileShape&) const = default;

  void describe(Ports& pass);
  // Throws if the frame is too large for this shape.
  void check(Size frame) const;

  ivec2 tile_size() const;
  u32 bin_count(uvec3 frame) const;
  // The line that gives kernel headers this shape.
  std::string definition() const;
};

}  // namespace warpline
