// Brute-force references. They share no code with the kernels.
#pragma once

#include "tests/support.h"

namespace warpline::test {

struct ReferenceState {
  u32 samples = 1;
  bool conservative = false;
  std::optional<glm::ivec4> scissor;  // x, y, width, height
};

// Visits every covered sample of every triangle in input order, with the sample's index in the frame.
void for_each_fragment(const ScreenTriangles& triangles, ivec2 size, const ReferenceState& state,
                       const std::function<void(size_t triangle, size_t sample)>& visit);

// The nearest triangle of each sample, the first on a tie, or -1.
std::vector<i32> reference_ids(const ScreenTriangles& triangles, ivec2 size, const ReferenceState& state = {});

bool is_counter_clockwise(const ScreenTriangle& triangle);

struct RayHit {
  i32 id = -1;
  double distance = 0;  // along the view axis
  dvec3 barycentrics{0}, position{0};
  bool doubtful = false;  // so near an edge, a clip plane or another surface that snapping may decide otherwise
};

// Casts a ray through each pixel's centre, at every triangle, in doubles.
std::vector<RayHit> cast_rays(const std::vector<dvec3>& soup, dvec3 eye, dvec3 target, double fov, DepthRange range,
                              ivec2 size);

}  // namespace warpline::test
