#include "host/compare/plane.h"

#include <algorithm>

namespace warpline::compare {

Plane Plane::filtered(const Taps& along_x, const Taps& along_y) const {
  // Runs of a fixed length, which the compiler turns into vector instructions.
  constexpr size_t run = 16;
  const size_t width = size.x, radius_x = along_x.size() / 2;
  const auto radius_y = static_cast<i32>(along_y.size() / 2);
  const auto weigh = [&](const Taps& taps, const auto& row_of_tap, float* out) {
    size_t x = 0;
    for (; x + run <= width; x += run) {
      std::array<float, run> sums{};
      for (size_t tap = 0; tap < taps.size(); ++tap) {
        const float* in = row_of_tap(tap) + x;
        for (size_t i = 0; i < run; ++i) sums[i] += taps[tap] * in[i];
      }
      std::ranges::copy(sums, out + x);
    }
    for (; x < width; ++x) {
      for (size_t tap = 0; tap < taps.size(); ++tap) out[x] += taps[tap] * row_of_tap(tap)[x];
    }
  };
  Plane result{size, std::vector<float>(values.size())};
  tbb::parallel_for(0, size.y, [&](i32 y) {
    std::vector<float> row(width + 2 * radius_x);
    weigh(
        along_y,
        [&](size_t tap) { return &values[width * clamped(y + static_cast<i32>(tap) - radius_y, 0, size.y - 1)]; },
        &row[radius_x]);
    std::fill_n(row.begin(), radius_x, row[radius_x]);
    std::fill_n(row.rbegin(), radius_x, row[radius_x + width - 1]);
    weigh(along_x, [&](size_t tap) { return &row[tap]; }, &result.values[width * y]);
  });
  return result;
}

Taps gaussian(double sigma, i32 radius) {
  Taps taps;
  for (i32 x = -radius; x <= radius; ++x) taps.push_back(static_cast<float>(std::exp(-x * x / (2 * sigma * sigma))));
  const double sum = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (float& tap : taps) tap = static_cast<float>(tap / sum);
  return taps;
}

}  // namespace warpline::compare
