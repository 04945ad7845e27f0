// Exact coverage, a row at a time: of samples for fine raster, and of whole cells for bin and coarse raster.
#pragma once

#include "kernels/raster/triangle.h"

namespace warpline::raster {

// Grid point (x, y) is inside where a*x + b*y + c >= 0.
struct Edge {
  i32 a, b, c;

  // Keeps the sign of a value that is far beyond what any step through a tile can change.
  static WL_DEVICE i32 shifted(i64 value, i32 bits) {
    const i32 high = clamped(static_cast<i32>(value >> 32), -(1 << (bits - 2)), (1 << (bits - 2)) - 1);
    return static_cast<i32>((u64{static_cast<u32>(high)} << 32 | static_cast<u32>(value)) >> bits);
  }
  static WL_DEVICE i32 shifted(i32 value, i32 bits) { return value >> bits; }

  // For samples a pixel apart. `value` is the edge function at the first; steps are multiples of 256, so the shift
  // loses nothing. A sample on the edge is inside only if that is a left edge or a top edge.
  template <class Wide>
  static WL_DEVICE Edge for_samples(ivec2 along, Wide value, bool conservative) {
    constexpr i32 half_bits = 4 * sizeof(Wide);
    const i32 a = -along.y, b = along.x;
    const Wide top_left_rule = (a * (Wide{1} << half_bits) + b) >> (2 * half_bits - 1);
    const Wide margin = conservative ? Wide{abs(a) + abs(b)} * (subpixels / 2) - 1 : top_left_rule;
    return {a, b, shifted(value + margin, subpixel_bits)};
  }

  // For the cells of a level, each tested where it reaches furthest inside. It errs only towards overlap.
  template <class Cells>
  static WL_DEVICE Edge for_cells(ivec2 from, ivec2 to, ivec2 origin, i32 reach) {
    constexpr i32 longer = greatest(Cells::width_bits, Cells::height_bits);
    const auto step = [](i32 per_pixel, i32 bits) {
      return (per_pixel + (1 << (longer - bits)) - 1) >> (longer - bits);
    };
    const i32 a = from.y - to.y, b = to.x - from.x;
    const ivec2 furthest(a > 0 ? (Cells::width - 1) * subpixels + reach : -reach,
                         b > 0 ? (Cells::height - 1) * subpixels + reach : -reach);
    const i64 value = cross<i64>(to - from, centre_of(origin) + furthest - from);
    return {step(a, Cells::width_bits), step(b, Cells::height_bits), shifted(value, subpixel_bits + longer)};
  }
};

// Where an edge crosses each row of a grid. An edge with the inside on its left is kept as its complement.
template <u32 Columns>
struct LongCrossing {
  static_assert(Columns <= 30);
  i32 flip, a, b, c;
  float scale;

  WL_DEVICE explicit LongCrossing(Edge edge)
      : flip(edge.a >> 31),
        a(abs(edge.a)),
        b((edge.b ^ flip) - flip),
        c(edge.c ^ flip),
        scale(estimate_reciprocal(fmaf(static_cast<float>(a), -float{Columns}, -0x1p-8F))) {}

  // A float finds the nearest column, and one integer test settles it. Bits from `Columns` up mean nothing.
  WL_DEVICE u32 row(i32 y) const {
    const i32 start = c + b * y;
    const u32 nearest = estimate_share(saturate(static_cast<float>(start) * scale), Columns);
    const u32 outside = static_cast<u32>(start + a * static_cast<i32>(nearest)) >> 31;
    return ~0U << (nearest + outside) ^ static_cast<u32>(flip);
  }
};

// Edge values are whole, so the line where they are -1/2 misses every grid point by that much. For an edge under
// `short_extent`, over 8 rows of 16 or as a small triangle, float errors sum to under 1/3, and no test is needed.
inline constexpr i32 short_extent = 256 * subpixels;

template <u32 Columns>
struct ShortCrossing {
  float start, slope;
  u32 flip;

  ShortCrossing() = default;
  WL_DEVICE explicit ShortCrossing(Edge edge) : flip(edge.a >> 31) {
    const float scale = estimate_reciprocal(fmaf(static_cast<float>(edge.a), -float{Columns}, -0x1p-8F));
    start = (static_cast<float>(edge.c) + 0.5F) * scale;
    slope = static_cast<float>(edge.b) * scale;
  }

  WL_DEVICE u32 row(i32 y) const {
    return ~0U << share_rounded_up(saturate(fmaf(static_cast<float>(y), slope, start)), Columns) ^ flip;
  }
};

template <template <u32> class Crossing, u32 Columns>
struct Spans {
  Crossing<Columns> first, second, third;

  WL_DEVICE u32 row(i32 y) const { return first.row(y) & second.row(y) & third.row(y) & low_bits(Columns); }

  // As many rows as fill a word, from row `y` down.
  WL_DEVICE u32 word(i32 y) const {
    u32 bits = 0;
    WL_UNROLL
    for (u32 i = 0; i < 32 / Columns; ++i) bits |= row(y + static_cast<i32>(i)) << (i * Columns);
    return bits;
  }
};

struct Edges {
  Edge first, second, third;

  // The first sample is at the subpixel `point`. `Wide` may be i32 if the triangle is small and the point near it.
  template <class Wide>
  static WL_DEVICE Edges for_samples(const Outline& t, ivec2 point, bool conservative) {
    const ivec2 u = t.b - t.a, v = t.c - t.a, offset = point - t.a;
    const Wide first = cross<Wide>(u, offset), third = cross<Wide>(offset, v);
    return {Edge::for_samples(u, first, conservative),
            Edge::for_samples(v - u, cross<Wide>(u, v) - first - third, conservative),
            Edge::for_samples(-v, third, conservative)};
  }

  // For the pixel centres of an oriented small triangle's box.
  static WL_DEVICE Edges in_box(const Candidate& t) {
    return for_samples<i32>(t.outline(), centre_of(t.box.low), false);
  }

  template <template <u32> class Crossing, u32 Columns>
  WL_DEVICE Spans<Crossing, Columns> spans() const {
    return {Crossing<Columns>(first), Crossing<Columns>(second), Crossing<Columns>(third)};
  }

  // The first `size` points of a square, by rows, for a triangle under `tiny_extent` across. Its edge values fit 16
  // bits, so a word tests two points at once. For so few, that is cheaper than finding spans.
  static constexpr i32 tiny_extent = 7 * subpixels;

  template <i32 Side>
  WL_DEVICE u32 block(ivec2 size) const {
    constexpr u32 both = 0x10001, signs = 0x80008000, half = Side * Side / 2;
    u32 inside = 0;
    WL_UNROLL
    for (u32 point = 0; point < half; ++point) {
      const auto pair = [&](const Edge& edge) {
        const u32 corner = static_cast<u32>(edge.c) * both + signs + (static_cast<u32>(edge.b * Side / 2) << 16);
        return corner + point % Side * (static_cast<u32>(edge.a) * both) +
               point / Side * (static_cast<u32>(edge.b) * both);
      };
      inside = select_bits(signs, pair(first) & pair(second) & pair(third), inside >> 1);
    }
    const u32 rows = low_bits(Side * size.y), columns = low_bits(size.x) * (low_bits(Side * Side) / low_bits(Side));
    return ((inside >> (16 - half) & low_bits(half)) | inside >> (32 - half) << half) & rows & columns;
  }
};

// For an oriented triangle under `Edges::tiny_extent` across. It errs only towards true.
WL_DEVICE bool may_cover_a_centre(const Candidate& tiny) {
  const ivec2 size = tiny.box.high - tiny.box.low;
  return greatest(size.x, size.y) > 2 || Edges::in_box(tiny).block<2>(size) != 0;
}

// The cells of a word-sized grid, `Columns` wide, that lie in a box of cells. The box may reach outside the grid.
template <i32 Columns>
WL_DEVICE u32 cells_in(Box box) {
  const auto from = [](i32 first) { return bits_from(static_cast<u32>(greatest(first, 0))); };
  const u32 columns = from(box.low.x) & ~from(box.high.x) & low_bits(Columns);
  return columns * (~0U / low_bits(Columns)) & from(box.low.y * Columns) & ~from(box.high.y * Columns);
}

template <class Cells>
WL_DEVICE Box cells_around(const Box& pixels) {
  const ivec2 bits(Cells::width_bits, Cells::height_bits);
  return {pixels.low >> bits, ((pixels.high - 1) >> bits) + 1};
}

// A few cells too many cost less than the edge tests that would remove them.
WL_DEVICE bool worth_testing_edges(const Box& cells) {
  return (cells.high.x - cells.low.x - 1) * (cells.high.y - cells.low.y - 1) > 2;
}

// The cells of a level, starting at the pixel `origin`, that a triangle's edges do not rule out.
template <class Cells>
WL_DEVICE u32 cells_within_edges(const Outline& t, i32 reach, ivec2 origin) {
  const Edges edges{Edge::for_cells<Cells>(t.a, t.b, origin, reach), Edge::for_cells<Cells>(t.b, t.c, origin, reach),
                    Edge::for_cells<Cells>(t.c, t.a, origin, reach)};
  return edges.spans<LongCrossing, Cells::columns>().word(0);
}

}  // namespace warpline::raster
