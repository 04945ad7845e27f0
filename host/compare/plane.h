// One channel of an image on the host, and separable filters for it.
#pragma once

#include <oneapi/tbb/parallel_for.h>

#include <array>
#include <numeric>
#include <vector>

#include "kernels/simt/math.h"

namespace warpline::compare {

using Taps = std::vector<float>;

struct Plane {
  ivec2 size{0};
  std::vector<float> values;

  template <class ValueAt>
  static Plane of(ivec2 size, const ValueAt& value_at) {
    Plane plane{size, std::vector<float>(size_t{1} * size.x * size.y)};
    tbb::parallel_for(size_t{0}, plane.values.size(), [&](size_t i) { plane.values[i] = value_at(i); });
    return plane;
  }

  float operator[](size_t i) const { return values[i]; }
  double mean() const {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  }
  // Edges are clamped.
  Plane filtered(const Taps& along_x, const Taps& along_y) const;
};

// Its weights sum to 1.
Taps gaussian(double sigma, i32 radius);

using Rgb = std::array<Plane, 3>;

// Linear light in, and each pixel's error from 0 to 1 out. The first is for values up to 1.
Plane ldr_flip(const Rgb& reference, const Rgb& test);
Plane hdr_flip(const Rgb& reference, const Rgb& test);

}  // namespace warpline::compare
