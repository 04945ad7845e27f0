// A triangle in the grid's fixed point.
#pragma once

#include <type_traits>

#include "kernels/voxel/grid.h"

namespace warpline::voxel {

using glm::dvec3;

inline constexpr i32 step_bits = 8, steps = 1 << step_bits;  // in a voxel
inline constexpr i32 centre = steps / 2;
inline constexpr i32 max_coordinate = 1 << 29;  // in steps; the products of two edges then fit 64 bits

template <class T>
WL_DEVICE T plus_product(T sum, T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return fma(a, b, sum);
  } else {
    return sum + a * b;
  }
}

template <class T>
WL_DEVICE T minus_product(T sum, T a, T b) {
  return plus_product(sum, -a, b);
}

template <class T>
struct Triple {
  T x, y, z;

  WL_DEVICE const T& operator[](int axis) const {
    return axis == 0 ? x : (axis == 1 ? y : z);
  }  // NOLINT(readability-avoid-nested-conditional-operator)
  WL_DEVICE Triple operator-(const Triple& other) const { return {x - other.x, y - other.y, z - other.z}; }
  WL_DEVICE Triple cross(const Triple& other) const {
    return {minus_product(y * other.z, z, other.y), minus_product(z * other.x, x, other.z),
            minus_product(x * other.y, y, other.x)};
  }
};

// In steps. A line or a point has equal corners.
struct Triangle {
  ivec3 a, b, c;

  WL_DEVICE ivec3 lowest() const { return glm::min(glm::min(a, b), c); }
  WL_DEVICE ivec3 highest() const { return glm::max(glm::max(a, b), c); }
  WL_DEVICE Triangle from(ivec3 voxel) const { return {a - voxel * steps, b - voxel * steps, c - voxel * steps}; }

  // z becomes y, y becomes x, and x becomes z.
  static WL_DEVICE ivec3 turned(ivec3 point) { return {point.y, point.z, point.x}; }
  WL_DEVICE Triangle turned() const { return {turned(a), turned(b), turned(c)}; }

  WL_DEVICE Triple<i64> normal() const {
    const ivec3 u = b - a, v = c - a;
    return Triple<i64>{u.x, u.y, u.z}.cross({v.x, v.y, v.z});
  }
};

}  // namespace warpline::voxel
