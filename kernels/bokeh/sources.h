// An image laid out for summing over circles of confusion. A *stack* is four pixels, one above the other, and a *cell*
// 16 by 2 stacks. Their sums and ranges let a search take or pass over them whole. The image's edge is repeated as far
// as the largest circle reaches.
#pragma once

#include "kernels/bokeh/circles.h"
#include "kernels/simt/block.h"

namespace warpline::bokeh {

inline constexpr i32 stack_height = 4, cell_width = 16, cell_stacks = 2, cell_height = stack_height * cell_stacks;

struct alignas(16) Source {
  vec3 color;
  float circle;
};

struct alignas(16) Weighted {
  vec3 color{0};
  float weight = 0;

  WL_DEVICE void add(vec3 value, float share, float weight_of_value = 1) {
    color = {fmaf(share, value.x, color.x), fmaf(share, value.y, color.y), fmaf(share, value.z, color.z)};
    weight = fmaf(share, weight_of_value, weight);
  }
  WL_DEVICE void add(const Weighted& other) {
    color += other.color;
    weight += other.weight;
  }
  // `weight` is not zero.
  WL_DEVICE vec3 mean() const { return color * (1 / weight); }
  // With its weight as coverage.
  WL_DEVICE vec3 over(vec3 behind) const { return weight >= 1 ? mean() : color + behind * (1 - weight); }
};

// Of signed radii.
struct alignas(8) CircleRange {
  float low = 1e30F, high = -1e30F;

  WL_DEVICE void add(CircleRange other) { *this = {fminf(low, other.low), fmaxf(high, other.high)}; }
  WL_DEVICE float largest() const { return fmaxf(-low, high); }
};

// The circles that count as the same surface, so that a slope does not hide itself.
WL_DEVICE CircleRange level_with(float circle) {
  const float tolerance = fmaf(0.125F, fabsf(circle), 0.5F);
  return {circle - tolerance, circle + tolerance};
}

WL_DEVICE bool may_be_hidden(CircleRange cell, CircleRange neighbourhood) {
  return neighbourhood.low < level_with(cell.high).low;
}

// The image's cells by rank of cost. The dearest go first, or a few of them would end long after the rest.
struct CellOrder {
  static constexpr u32 ranks = 8, counter_stride = 32;
  u32* counters;
  u32* lists;  // for each rank, room for all cells
  u32 cells;

  // Lanes of one rank share an atomic, and stay neighbours in the list.
  WL_DEVICE void add(const simt::Warp& warp, bool exists, ivec2 cell, float cost) const {
    u32 rank = 0;
    float least_cost = 96;
    for (; rank + 1 < ranks && cost < least_cost; ++rank) least_cost *= 0.7F;
    const u32 peers = warp.peers(exists ? rank : ranks), leader = lowest_bit(peers);
    const bool counts = exists && warp.lane == leader;
    const u32 first =
        warp.shuffle(counts ? simt::atomic_add(counters + rank * counter_stride, popcount(peers)) : 0, leader);
    if (exists) lists[rank * cells + first + popcount(peers & warp.lanes_below())] = cell.y << 16 | cell.x;
  }

  WL_DEVICE ivec2 cell(u32 turn) const {
    u32 index = 0;
    WL_UNROLL
    for (u32 rank = 0; rank < ranks; ++rank) {
      const u32 count = counters[rank * counter_stride];
      if (turn < count) index = rank * cells + turn;
      turn -= count;
    }
    return {lists[index] & 0xFFFF, lists[index] >> 16};
  }
};

struct Sources {
  Source* pixels;
  CircleRange* stack_ranges;
  Weighted* stack_sums;
  Weighted* stack_splats;  // with each pixel spread over its own circle
  CircleRange* cell_ranges;
  CircleRange* cell_neighbourhoods;  // of all cells that reach this one, or that it reaches
  ivec2 cells, margin;               // in cells
  float unit_area;                   // of the aperture at radius 1

  WL_DEVICE i32 pitch() const { return cells.x * cell_width; }
  // Eight stacks lie together, row by row, so a stack's pixels are a constant apart.
  static constexpr i32 pixel_stride = 8;
  WL_DEVICE Source* pixels_of(u32 stack) const {
    return pixels + (stack + stack / pixel_stride * pixel_stride * (stack_height - 1));
  }
  // The radius has half a pixel added, so this is the area of a soft edge from radius - 1 to radius.
  WL_DEVICE float spread(float outer_radius) const {
    return estimate_reciprocal(fmaxf(1, unit_area * fmaf(outer_radius, outer_radius - 1, 1.0F / 3)));
  }
};

// A circle's edge fades over one pixel, and it covers at least its own.
WL_DEVICE float outer_radius_of(float radius) { return fmaxf(radius + 0.5F, 1); }

struct PackSources {
  static constexpr u32 rows_in_block = 1;
  Channels image;
  Circles circles;
  Sources sources;

  WL_DEVICE void operator()(i32 x, i32 stack, i32 /*channel*/) const {
    if (image.is_skipped()) return;
    const ivec2 top = ivec2(x, stack * stack_height) - sources.margin * ivec2(cell_width, cell_height);
    const Focus focus = *circles.focus;
    Source loaded[stack_height];
    WL_UNROLL
    for (i32 i = 0; i < stack_height; ++i) loaded[i].circle = circles.of(focus, top.x, top.y + i);
    WL_UNROLL
    for (i32 i = 0; i < stack_height; ++i) loaded[i].color = image.load(top.x, top.y + i);
    const i32 index = stack * sources.pitch() + x;
    CircleRange range;
    Weighted sum, splats;
    WL_UNROLL
    for (i32 i = 0; i < stack_height; ++i) {
      sources.pixels_of(index)[i * Sources::pixel_stride] = loaded[i];
      range.add({loaded[i].circle, loaded[i].circle});
      sum.add(loaded[i].color, 1);
      splats.add(loaded[i].color, sources.spread(outer_radius_of(fabsf(loaded[i].circle))));
    }
    sources.stack_ranges[index] = range;
    sources.stack_sums[index] = sum;
    sources.stack_splats[index] = splats;
  }
};

struct MeasureCells {
  static constexpr u32 rows_in_block = 1;
  Sources sources;
  CellOrder order;

  WL_DEVICE void operator()(i32 x, i32 y, i32 /*channel*/) const {
    for (u32 rank = 0; x == 0 && y == 0 && rank < CellOrder::ranks; ++rank) {
      order.counters[rank * CellOrder::counter_stride] = 0;
    }
    const CircleRange* first = sources.stack_ranges + y * cell_stacks * sources.pitch() + x * cell_width;
    CircleRange range;
    WL_UNROLL
    for (i32 i = 0; i < cell_width * cell_stacks; ++i) {
      range.add(first[i / cell_width * sources.pitch() + i % cell_width]);
    }
    sources.cell_ranges[y * sources.cells.x + x] = range;
  }
};

// For the cells that are not in the margin.
struct MeasureNeighbourhoods {
  static constexpr u32 threads = 128;
  using Shared = simt::NoShared;
  Sources sources;
  CellOrder order;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const u32 number = block.index * threads + block.thread, across = sources.cells.x - 2 * sources.margin.x;
    const bool exists = number < order.cells;
    const ivec2 cell = exists ? ivec2(number % across, number / across) : ivec2(0);
    const i32 index = (cell.y + sources.margin.y) * sources.cells.x + cell.x + sources.margin.x;
    const CircleRange own = sources.cell_ranges[index];
    CircleRange all = own;
    for (i32 dy = -sources.margin.y; dy <= sources.margin.y; ++dy) {
      for (i32 dx = -sources.margin.x; dx <= sources.margin.x; ++dx) {
        const CircleRange other = sources.cell_ranges[index + dy * sources.cells.x + dx];
        const vec2 gap = glm::max((glm::abs(ivec2(dx, dy)) - 1) * ivec2(cell_width, cell_height) + 1, 0);
        const float reach = outer_radius_of(fmaxf(own.largest(), other.largest()));
        if (glm::dot(gap, gap) < reach * reach) all.add(other);
      }
    }
    if (exists) sources.cell_neighbourhoods[index] = all;
    order.add(block.warp(), exists, cell, own.largest() + (may_be_hidden(own, all) ? 2 * all.largest() : 0));
  }
};

}  // namespace warpline::bokeh
