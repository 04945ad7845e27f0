// A Fourier transform of 256 complex doubles by 16 threads: two rounds of radix 16 in registers, and one exchange.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::bokeh {

struct alignas(16) Complex {
  double re, im;

  WL_DEVICE Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  WL_DEVICE Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
  WL_DEVICE Complex operator*(Complex other) const {
    return {fma(re, other.re, -(im * other.im)), fma(re, other.im, im * other.re)};
  }
  WL_DEVICE Complex conjugate() const { return {re, -im}; }
};

inline constexpr i32 fft_radix = 16, fft_length = fft_radix * fft_radix;

// Thread t of a transform holds the points t, t + 16, t + 32 and so on, both before and after.
using FftPoints = Complex[fft_radix];

// `Sign` is that of the exponent: -1 forwards and +1 backwards.
template <int Sign>
WL_DEVICE Complex quarter_turn(Complex value) {
  return Sign > 0 ? Complex{-value.im, value.re} : Complex{value.im, -value.re};
}

template <int Sign>
WL_DEVICE void transform4(Complex& a, Complex& b, Complex& c, Complex& d) {
  const Complex even_sum = a + c, even_difference = a - c;
  const Complex odd_sum = b + d, odd_difference = quarter_turn<Sign>(b - d);
  a = even_sum + odd_sum;
  b = even_difference + odd_difference;
  c = even_sum - odd_sum;
  d = even_difference - odd_difference;
}

template <int Sign>
WL_DEVICE void transform16(FftPoints& points) {
  constexpr double cosine = 0.92387953251128675613, sine = 0.38268343236508977173, diagonal = 0.70710678118654752440;
  const Complex turns[4] = {{1, 0}, {cosine, Sign * sine}, {diagonal, Sign * diagonal}, {sine, Sign * cosine}};
  FftPoints turned;
  WL_UNROLL
  for (i32 i = 0; i < 4; ++i) {
    transform4<Sign>(points[i], points[i + 4], points[i + 8], points[i + 12]);
    WL_UNROLL
    for (i32 k = 0; k < 4; ++k) {
      const i32 sixteenths = i * k;
      Complex value = points[i + 4 * k];
      if (sixteenths % 4 != 0) value = value * turns[sixteenths % 4];
      if (sixteenths >= 4) value = quarter_turn<Sign>(value);
      if (sixteenths >= 8) value = quarter_turn<Sign>(value);
      turned[k + 4 * i] = value;
    }
  }
  WL_UNROLL
  for (i32 k = 0; k < 4; ++k) transform4<Sign>(turned[k], turned[k + 4], turned[k + 8], turned[k + 12]);
  WL_UNROLL
  for (i32 k = 0; k < fft_radix; ++k) points[k] = turned[k];
}

// Between the rounds, point k is multiplied by `factor` times `step` to the k. Multiplying is cheaper than loading.
// `exchange` is a 16 by 16 matrix in shared memory, and `sync` a barrier among at least its users.
template <int Sign, i32 RowStride, i32 ColumnStride, class Sync>
WL_DEVICE void transform256(FftPoints& points, i32 thread, Complex factor, Complex step, Complex* exchange, Sync sync) {
  transform16<Sign>(points);
  WL_UNROLL
  for (i32 k = 0; k < fft_radix; ++k) {
    exchange[k * RowStride + thread * ColumnStride] = points[k] * factor;
    factor = factor * step;
  }
  sync();
  WL_UNROLL
  for (i32 k = 0; k < fft_radix; ++k) points[k] = exchange[thread * RowStride + k * ColumnStride];
  transform16<Sign>(points);
}

}  // namespace warpline::bokeh
