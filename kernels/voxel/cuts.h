// Solves a triangle's inequalities along a line of voxels, exactly. A cut is the first whole number past a root.
//
// Each inequality is between integers, so adding a half to it keeps its root away from every whole number by a known
// margin. Doubles stay within that margin for any triangle that fits in a grid. Larger ones take 128-bit integers.
#pragma once

#include "kernels/simt/doubles.h"
#include "kernels/voxel/triangle.h"

namespace warpline::voxel {

using i128 = __int128;

// `extent` is in steps, across the triangle and its box. `depth` is the box's along z.
WL_DEVICE bool doubles_suffice(i32 extent, i32 depth) {
  const auto side = static_cast<float>(extent);
  return all_of(extent <= (max_side + 256) * steps, side * side * static_cast<float>(depth + 1) < 0x1p51F);
}

// Cuts are raised by this, which lets a double give one in its high word.
inline constexpr i32 cut_zero = simt::raised_zero_word;

template <class Number>
WL_DEVICE Number number(i32 value) {
  if constexpr (std::is_floating_point_v<Number>) {
    return simt::exact_double(value);
  } else {
    return value;
  }
}

template <class Number>
WL_DEVICE Number magnitude(Number value) {
  if constexpr (std::is_floating_point_v<Number>) {
    return fabs(value);
  } else {
    return greatest(value, -value);
  }
}

// Positive just where the value is, and below 2^31 - 1. A GPU compares it in fewer cycles than a double.
WL_DEVICE i32 sign_word(double value) { return simt::high_word(value); }
WL_DEVICE i32 sign_word(i128 value) { return value > 0 ? 1 : 0; }

// What is added to an edge's function, so that it is tested for >= 0, or for > 0 if `strict`.
template <class Number>
WL_DEVICE Number margin(bool strict) {
  constexpr auto half = static_cast<Number>(0.5);
  return strict ? half - 1 : half;
}

// Where  value + slope * t >= 0  changes. A slope of 0 counts as slightly above it if `rising`, and otherwise below.
WL_DEVICE i32 cut_by_division(i128 value, i128 slope, bool rising) {
  constexpr i32 far = 1 << 18;
  const i128 excess = rising ? ~value : value;
  if (excess < 0) return cut_zero;
  return cut_zero + static_cast<i32>(slope == 0 ? far : least<i128>(excess / magnitude(slope) + 1, far));
}

// value + per_step * s + slope * steps * t >= 0
template <class Number>
struct Line {
  Number value, per_step, slope;
  bool rising;

  static WL_DEVICE Line of(Number value, Number per_step, Number slope, bool rising) {
    return {value, per_step, slope * steps, rising};
  }
  WL_DEVICE i32 cut(Number s) const { return cut_by_division(value + per_step * s, slope, rising); }
};

// Two roundings move the root by at most 2^-32, and its margin is 2^-9 over the slope.
template <>
struct alignas(16) Line<double> {
  double start, per_step;

  static WL_DEVICE Line of(double value, double per_step, double slope, bool rising) {
    const double scale = simt::quick_reciprocal(fma(slope, -double{steps}, rising ? -0x1p-30 : 0x1p-30));
    return {fma(value, scale, simt::raised_zero + 1), per_step * scale};
  }
  WL_DEVICE i32 cut(double s) const { return simt::high_word(fma(per_step, s, start)); }
};

// From one cut up to, but not including, another.
struct Run {
  i32 first, end;

  static WL_DEVICE Run up_to(u32 length) { return {cut_zero, cut_zero + static_cast<i32>(length)}; }
  WL_DEVICE bool empty() const { return first >= end; }
  // For a run within 0 to 32 that is not empty.
  WL_DEVICE u32 bits() const { return (~0U << (first & 31)) & (~0U >> (-end & 31)); }
};

// A triangle's corners, from the centre of a voxel.
template <class Number>
struct Corners {
  Triple<Number> at[3], normal;

  static WL_DEVICE Corners of(const Triangle& triangle) {
    const auto from_centre = [](ivec3 point) {
      return Triple<Number>{number<Number>(point.x - centre), number<Number>(point.y - centre),
                            number<Number>(point.z - centre)};
    };
    const Triple<Number> a = from_centre(triangle.a), b = from_centre(triangle.b), c = from_centre(triangle.c);
    return {{a, b, c}, (b - a).cross(c - a)};
  }
};

// The three edges of a triangle's shadow on the plane of two axes, as bounds on the second. The first bounds it from
// below, the last from above, and the middle one either way.
template <class Number>
struct Outline {
  Line<Number> lines[3];

  // `allowance(u, v)` gets an edge's inward normal. It gives what is added to the edge's function at the centre, the
  // margin included. True if the middle line is a lower bound.
  template <int U, int V, class Allowance>
  WL_DEVICE bool set(const Corners<Number>& corners, bool clockwise, Allowance allowance) {
    const Number turn = clockwise ? -1 : 1;
    u32 lower = 0;
    WL_UNROLL
    for (u32 i = 0; i < 3; ++i) {
      const u32 next = (i + 1) % 3;
      const Triple<Number>&from = corners.at[i], &to = corners.at[next];
      const Number inward_u = turn * (from[V] - to[V]), inward_v = turn * (to[U] - from[U]);
      // The slopes add up to 0, so this leaves at least one line of each kind.
      const bool rising = i == 0 ? inward_v >= 0 : sign_word(inward_v) > 0;
      lines[rising ? lower : 2 - i + lower] = Line<Number>::of(
          minus_product(minus_product(allowance(inward_u, inward_v), inward_u, from[U]), inward_v, from[V]), inward_u,
          inward_v, rising);
      lower += rising ? 1 : 0;
    }
    return lower == 2;
  }

  // `s` is in steps along the first axis.
  WL_DEVICE Run narrow(Run run, Number s, bool middle_is_lower) const {
    const i32 middle = lines[1].cut(s);
    return {greatest(run.first, lines[0].cut(s), middle_is_lower ? middle : cut_zero),
            least(run.end, lines[2].cut(s), middle_is_lower ? run.end : middle)};
  }
};

// A triangle's plane, with its normal turned towards +z. Its function is divided by `steps` and rounded down, which
// changes no sign at the voxels' spacing.
template <class Number>
struct Plane {
  Number per_x, per_y, per_z;

  struct Height {
    Number value;
    WL_DEVICE Number plus(Number offset) const { return (value + offset) >> step_bits; }
  };

  // Gives the function at the centre.
  WL_DEVICE Height set(const Triple<Number>& normal, const Triple<Number>& corner) {
    *this = {normal.x, normal.y, normal.z};
    return {-(normal.x * corner.x + normal.y * corner.y + normal.z * corner.z)};
  }
  WL_DEVICE i32 cut(Number value) const { return cut_by_division(value, per_z, true); }
};

template <>
struct Plane<double> {
  double per_x, per_y, scale;

  // The products have up to 67 bits, so they are split at 2^20.
  struct Height {
    double coarse, fine;
    WL_DEVICE double plus(double offset) const {
      return fma(coarse, 1.0 / steps, simt::fma_down(fine + offset, 1.0 / steps, 0x1.8p52) - 0x1.8p52) + 0.5;
    }
  };

  WL_DEVICE Height set(const Triple<double>& normal, const Triple<double>& corner) {
    *this = {normal.x, normal.y, simt::quick_reciprocal(-0x1p-30 - normal.z)};
    Height height{0, 0};
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const double coarse = fma(-normal[axis], corner[axis], 0x1.8p72) - 0x1.8p72;
      const double fine = fma(-normal[axis], corner[axis], -coarse);
      height = axis == 0 ? Height{coarse, fine} : Height{height.coarse + coarse, height.fine + fine};
    }
    return height;
  }
  WL_DEVICE i32 cut(double value) const { return simt::high_word(simt::fma_down(value, scale, simt::raised_zero + 1)); }
};

}  // namespace warpline::voxel
