// What the readers of polygon meshes share.
#pragma once

#include "pipelines/scene/scene.h"

namespace warpline {

// Faces are cut into triangles afterwards, as a file may list them before its vertices.
struct Polygons {
  std::vector<u32> corners;
  std::vector<u32> lengths;  // of the faces up to the last that is not a triangle
  size_t count = 0;

  // Once for each face, beside adding its corners.
  void count_face(u32 length) {
    if (length != 3) {
      lengths.resize(count, 3);
      lengths.push_back(length);
    }
    ++count;
  }
};

// The faces of all parts in turn. A simple polygon of n corners, concave or not, gives n - 2 triangles.
std::vector<u32> triangles_of(std::vector<Polygons> parts, const std::vector<vec3>& positions);

// From sRGB values that reach 1, or 255 if any reaches 2.
std::vector<vec4> linear_colors(std::vector<vec4> colors);

// With no indices, its vertices are points. Vertex colours are shown as they are.
Scene scene_of_plain_mesh(Geometry geometry);

}  // namespace warpline
