// Procedural meshes. All are about the origin, reach 1 from it, and have outward normals and texture coordinates.
#pragma once

#include <functional>

#include "pipelines/scene/geometry.h"

namespace warpline {

// A grid of quads over a function of (u, v) in the unit square. Seen from the front, u runs right and v runs down.
// Several threads may call it at once.
Geometry parametric_surface(ivec2 quads, const std::function<dvec3(double u, double v)>& point);

Geometry make_plane(i32 detail);  // in XZ, facing +Y
Geometry make_box(i32 detail);
Geometry make_sphere(i32 detail);
Geometry make_knot(i32 detail);

// Splits each triangle into four at the midpoints of its edges. Neighbours share the new vertices.
Geometry subdivide(const Geometry& geometry);

}  // namespace warpline
