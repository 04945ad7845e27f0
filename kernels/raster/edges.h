// Exact coverage, a row at a time: of samples for fine raster, and of whole cells for bin and coarse raster.
#pragma once

#include "kernels/raster/triangle.h"

namespace warpline::raster {

// Grid point (x, y) is inside where a*x + b*y + c >= 0.
struct Edge {
  i32 a, b, c;

  // `from` to `to` at the subpixel `point`: positive inside.
  template <class Wide>
  static WL_DEVICE Wide value_at(ivec2 from, ivec2 to, ivec2 point) {
    return Wide{from.y - to.y} * (point.x - from.x) + Wide{to.x - from.x} * (point.y - from.y);
  }

  // Far beyond what any step through a tile can change.
  static WL_DEVICE i32 narrowed(i64 value) { return static_cast<i32>(clamped<i64>(value, -(1 << 30), 1 << 30)); }
  static WL_DEVICE i32 narrowed(i32 value) { return value; }

  // For samples a pixel apart, the first at `point`. Steps are multiples of 256, so the shift loses nothing.
  // `Wide` may be i32 for a triangle up to 64 pixels across.
  template <class Wide>
  static WL_DEVICE Edge for_samples(ivec2 from, ivec2 to, ivec2 point, bool conservative) {
    const i32 a = from.y - to.y, b = to.x - from.x;
    // A point on an edge is inside only if that is a left edge, with a > 0, or a top edge, with a = 0 and b > 0.
    const i32 top_left_rule = (2 * a - 1 - (-b >> 31)) >> 31;
    const Wide margin = conservative ? Wide{abs(a) + abs(b)} * (subpixels / 2) - 1 : top_left_rule;
    const Wide value = value_at<Wide>(from, to, point) + margin;
    return {a, b, narrowed(value >> subpixel_bits)};
  }

  // For the cells of a level, each tested where it reaches furthest inside. It errs only towards overlap.
  template <class Cells>
  static WL_DEVICE Edge for_cells(ivec2 from, ivec2 to, ivec2 origin, i32 reach) {
    constexpr i32 aspect_bits = Cells::width_bits - Cells::height_bits;
    const i32 a = from.y - to.y, b = to.x - from.x;
    const ivec2 furthest(a > 0 ? (Cells::width - 1) * subpixels + reach : -reach,
                         b > 0 ? (Cells::height - 1) * subpixels + reach : -reach);
    const i64 value = value_at<i64>(from, to, centre_of(origin) + furthest);
    return {a, (b + (1 << aspect_bits) - 1) >> aspect_bits, narrowed(value >> (subpixel_bits + Cells::width_bits))};
  }
};

// Where an edge crosses each row of a grid. A float finds the nearest column, and one integer test settles it.
template <u32 Columns>
class Crossing {
 public:
  static_assert(Columns <= 30);

  // An edge with the inside on its left is kept as its complement.
  WL_DEVICE explicit Crossing(Edge edge)
      : flip_(edge.a >> 31),
        a_(abs(edge.a)),
        b_((edge.b ^ flip_) - flip_),
        c_(edge.c ^ flip_),
        scale_(estimate_reciprocal(fmaf(static_cast<float>(a_), -float{Columns}, -0x1p-8F))) {}

  // Bits from `Columns` up mean nothing.
  WL_DEVICE u32 row(i32 y) const {
    const i32 start = c_ + b_ * y;
    const u32 nearest = estimate_share(saturate(static_cast<float>(start) * scale_), Columns);
    const u32 outside = static_cast<u32>(start + a_ * static_cast<i32>(nearest)) >> 31;
    return ~0U << (nearest + outside) ^ static_cast<u32>(flip_);
  }

 private:
  i32 flip_, a_, b_, c_;
  float scale_;
};

template <u32 Columns>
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

  template <class Wide>
  static WL_DEVICE Edges for_samples(const Outline& t, ivec2 point, bool conservative) {
    return {Edge::for_samples<Wide>(t.a, t.b, point, conservative),
            Edge::for_samples<Wide>(t.b, t.c, point, conservative),
            Edge::for_samples<Wide>(t.c, t.a, point, conservative)};
  }

  template <u32 Columns>
  WL_DEVICE Spans<Columns> spans() const {
    return {Crossing<Columns>(first), Crossing<Columns>(second), Crossing<Columns>(third)};
  }

  // The first 2x2 points within `size`, as bit x + 2y. For so few, testing each is cheaper than finding spans.
  WL_DEVICE u32 quad(ivec2 size) const {
    u32 outside = 0;
    WL_UNROLL
    for (i32 bit = 3; bit >= 0; --bit) {
      const auto value = [&](const Edge& edge) { return edge.a * (bit % 2) + edge.b * (bit / 2) + edge.c; };
      outside = shift_in_sign(outside, value(first) | value(second) | value(third));
    }
    return ~outside & (size.x == 1 ? 0b0101 : 0b1111) & (size.y == 1 ? 0b0011 : 0b1111);
  }
};

// The cells of a word-sized grid, `Columns` wide, that lie in a box of cells. The box may reach outside the grid.
template <i32 Columns>
WL_DEVICE u32 cells_in(Box box) {
  constexpr i32 rows = 32 / Columns;
  box = box.clipped_to({{0, 0}, {Columns, rows}});
  if (box.empty()) return 0;
  const u32 one_per_row = ~0U / low_bits(Columns) >> (32 - (box.high.y - box.low.y) * Columns);
  return low_bits(box.high.x - box.low.x) * one_per_row << (box.low.y * Columns + box.low.x);
}

// The cells of a level, starting at the pixel `origin`, in which a triangle may cover a sample.
template <class Cells>
WL_DEVICE u32 overlapped_cells(const Outline& t, const Box& scissor, i32 reach, ivec2 origin) {
  const Box pixels = t.box(reach).clipped_to(scissor);
  const ivec2 bits(Cells::width_bits, Cells::height_bits);
  const Box box{(pixels.low - origin) >> bits, ((pixels.high - 1 - origin) >> bits) + 1};
  const u32 cells = cells_in<Cells::columns>(box);

  // A few cells too many cost less than the edge tests that would remove them.
  const ivec2 size = box.high - box.low;
  if (cells == 0 || (size.x - 1) * (size.y - 1) <= 2) return cells;
  const Edges edges{Edge::for_cells<Cells>(t.a, t.b, origin, reach), Edge::for_cells<Cells>(t.b, t.c, origin, reach),
                    Edge::for_cells<Cells>(t.c, t.a, origin, reach)};
  return cells & edges.spans<Cells::columns>().word(0);
}

}  // namespace warpline::raster
