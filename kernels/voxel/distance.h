// The exact Euclidean distance from each centre to the nearest centre of the other kind, one axis at a time (Meijster,
// Roerdink and Hesselink 2000, "A general algorithm for computing distance transforms in linear time").
#pragma once

#include "kernels/voxel/grid.h"

namespace warpline::voxel {

// Squared distances in (x, y, z) order, negative where the voxel is set.
inline constexpr i32 no_distance = 1 << 30;

struct SeedDistances {
  Bits bits;
  i32* squares;

  WL_DEVICE void operator()(uvec3 zyx) const {
    const ivec3 size = bits.size();
    squares[(size_t{zyx.z} * size.y + zyx.y) * size.z + zyx.x] =
        bits.is_set(ivec3(zyx.z, zyx.y, zyx.x)) ? -no_distance : no_distance;
  }
};

// Runs over the lines along one axis.
struct SweepDistances {
  struct alignas(4) Parabola {
    std::int16_t site, start;  // it is the lowest from `start` on
  };
  const i32* in;
  i32* out;
  Parabola* envelopes;
  size_t stride;
  i32 length;

  WL_DEVICE void operator()(size_t line) const {
    const size_t base = line / stride * stride * length + line % stride;
    for (i32 first = 0, end = 1; first < length; first = end++) {
      const bool set = in[base + first * stride] < 0;
      while (end < length && (in[base + end * stride] < 0) == set) ++end;
      sweep_run(base, first, end, set);
    }
  }

  // A run of one kind looks no further than the voxels at its ends. Outside the grid, all are empty.
  WL_DEVICE void sweep_run(size_t base, i32 first, i32 end, bool set) const {
    const auto at = [&](i32 i) { return base + i * stride; };
    const auto height = [&](i32 site) { return abs(in[at(site)]); };
    const auto value = [&](i32 site, i32 i) { return height(site) + (i - site) * (i - site); };
    i32 top = first - 1;
    for (i32 site = first; site < end; ++site) {
      if (height(site) == no_distance) continue;
      while (top >= first &&
             value(envelopes[at(top)].site, envelopes[at(top)].start) > value(site, envelopes[at(top)].start)) {
        --top;
      }
      i32 start = first;
      if (top >= first) {
        const i32 last = envelopes[at(top)].site;
        start = 1 + (site * site - last * last + height(site) - height(last)) / (2 * (site - last));
      }
      if (start < end) envelopes[at(++top)] = {static_cast<std::int16_t>(site), static_cast<std::int16_t>(start)};
    }
    for (i32 i = end - 1; i >= first; --i) {
      i32 square = no_distance;
      if (top >= first) {
        const Parabola lowest = envelopes[at(top)];
        square = value(lowest.site, i);
        if (i == lowest.start) --top;
      }
      if (set || first > 0) square = least(square, (i - first + 1) * (i - first + 1));
      if (set || end < length) square = least(square, (end - i) * (end - i));
      out[at(i)] = set ? -square : square;
    }
  }
};

// The surface lies half-way between two centres.
struct FinishDistances {
  const i32* squares;
  float* distances;
  float voxel_size;

  WL_DEVICE void operator()(size_t i) const {
    const i32 square = squares[i];
    const float distance = (sqrtf(static_cast<float>(abs(square))) - 0.5F) * voxel_size;
    distances[i] =
        square == no_distance ? bit_cast<float>(0x7F800000) : copysignf(distance, static_cast<float>(square));
  }
};

}  // namespace warpline::voxel
