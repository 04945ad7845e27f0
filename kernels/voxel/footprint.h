// The tiles that a large triangle may reach. They are found by columns along the axis that it faces most, where it is
// thinnest.
#pragma once

#include "kernels/voxel/queues.h"

namespace warpline::voxel {

struct TileRun {
  ivec3 first, step;
  i32 count;

  WL_DEVICE ivec3 operator[](i32 i) const { return first + i * step; }
};

struct Footprint {
  Triangle triangle;  // turned so that the axis is z, as are the two below
  Box tiles;
  ivec3 bits;
  u32 turns;
  // A slanted sliver leaves most of its box empty. For each x, only `width` columns count, from y = start + slope * x.
  i32 width;
  double start, slope;

  // Direct drawing does without `slants`, whose code would slow its setup.
  static WL_DEVICE Footprint of(const Queues& queues, const Triangle& triangle, const Box& tiles, bool slants) {
    Footprint made{triangle, tiles, queues.tiling.bits, 0};
    const Triple<i64> n = triangle.normal();
    const i64 x = magnitude(n.x), y = magnitude(n.y), z = magnitude(n.z);
    if (!queues.projects_along_z && greatest(x, y) > z) made.turns = x >= y ? 1 : 2;
    for (u32 turn = 0; turn < made.turns; ++turn) {
      made.triangle = made.triangle.turned();
      made.tiles = {Triangle::turned(made.tiles.low), Triangle::turned(made.tiles.high)};
      made.bits = Triangle::turned(made.bits);
    }
    made.width = made.tiles.size().y;
    made.start = made.tiles.low.y;
    if (slants && least(made.tiles.size().x, made.width) > 3) made.slant();
    return made;
  }

  // To the strip along the edge that is longest in x, with a step to spare on each side.
  WL_DEVICE void slant() {
    const ivec2 u(triangle.b - triangle.a), v(triangle.c - triangle.a), w = v - u;
    const ivec2 longer = abs(u.x) > abs(v.x) ? u : v, longest = abs(longer.x) > abs(w.x) ? longer : w;
    const double rise = static_cast<double>(longest.y) / longest.x, per_tile = rise * (steps << bits.x);
    const double b = u.y - rise * u.x, c = v.y - rise * v.x, per_row = 1.0 / (steps << bits.y);
    const double low = least(0.0, b, c) + least(0.0, per_tile) - 1,
                 high = greatest(0.0, b, c) + greatest(0.0, per_tile) + 1;
    const double needed = (high - low) * per_row + 2;
    if (needed >= width) return;
    width = static_cast<i32>(needed);
    start = (triangle.a.y - rise * triangle.a.x + low) * per_row;
    slope = per_tile * per_row;
  }

  WL_DEVICE u32 columns() const { return tiles.size().x * width; }

  // The column's tiles that the triangle may reach. The margin covers rounding, and the way up to a centre.
  WL_DEVICE TileRun run_in(u32 column) const {
    constexpr double margin = steps * 0.51;
    const i32 x = tiles.low.x + static_cast<i32>(column / width);
    const double y = floor(start + slope * x) + column % width;
    if (any_of(y < tiles.low.y, y >= tiles.high.y)) return {};
    const ivec2 tile(x, y);
    const dvec3 side(ivec3(steps) << bits);
    const glm::dvec2 half = glm::dvec2(side) / 2.0, middle = glm::dvec2(tile) * glm::dvec2(side) + half;
    const Triple<i64> n = triangle.normal();
    const auto is_outside = [&](ivec2 from, ivec2 to) {
      const glm::dvec2 inward(ivec2(from.y - to.y, to.x - from.x) * (n.z < 0 ? -1 : 1));
      return glm::dot(inward, middle - glm::dvec2(from)) + glm::dot(glm::abs(inward), half + 1.0) < 0;
    };
    if (any_of(is_outside(triangle.a, triangle.b), is_outside(triangle.b, triangle.c),
               is_outside(triangle.c, triangle.a))) {
      return {};
    }
    i32 first = tiles.low.z, last = tiles.high.z - 1;
    if (n.z != 0) {
      const glm::dvec2 gradient = glm::dvec2(n.x, n.y) * (-1 / static_cast<double>(n.z));
      const double height = triangle.a.z + glm::dot(gradient, middle - glm::dvec2(triangle.a));
      const double spread = glm::dot(glm::abs(gradient), half + 1.0) + margin;
      const auto tile_at = [&](double z) {
        return static_cast<i32>(clamped<double>(z, tiles.low.z * side.z, (tiles.high.z - 1) * side.z)) >>
               (bits.z + step_bits);
      };
      first = tile_at(height - spread);
      last = tile_at(height + spread);
    }
    TileRun run{{tile, first}, {0, 0, 1}, last - first + 1};
    for (u32 turn = turns; turn % 3 != 0; ++turn) {
      run = {Triangle::turned(run.first), Triangle::turned(run.step), run.count};
    }
    return run;
  }
};

}  // namespace warpline::voxel
