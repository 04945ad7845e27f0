// The statements of an OBJ file, read in pieces on all cores.
#pragma once

#include <set>

#include "host/io/mesh/polygons.h"
#include "host/io/mesh/text.h"

namespace warpline::obj {

inline constexpr u32 none = ~0U;

// Indices of a position, a texture coordinate and a normal.
using Corner = uvec3;

// Elements of one topology in a row.
struct Stretch {
  std::vector<Text> changes;  // the `usemtl`, `mtllib` and `o` before them, each at its start
  raster::Topology topology = raster::Topology::triangles;
  std::vector<Corner> corners;
  Polygons faces;  // their corners are numbered later
};

struct Statements {
  std::vector<dvec3> positions;
  std::vector<vec4> colors;  // empty, or one for each position, with zeros where it has none
  std::vector<vec2> uvs;
  std::vector<vec3> normals;
  std::vector<Stretch> stretches;
  std::set<std::string> ignored;  // the first few keywords that mean nothing here
};

Statements read_statements(std::string_view bytes);

}  // namespace warpline::obj
