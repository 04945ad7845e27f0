// Finds the lights of a tile (Andersson 2009; Lauritzen 2010), with Harada's (2012) mask of occupied depths. A warp
// shades its lights whenever it has found 32, so there is no list that could fill.
#pragma once

#include "kernels/screen/surfaces.h"
#include "kernels/simt/float_order.h"
#include "kernels/simt/streaming.h"

namespace warpline::lighting {

using screen::Pose;

// Around all that some lamps reach.
struct LampBox {
  Aligned4 low, high;
};

struct Lights {
  const shading::Light* everywhere;  // the first light, and all that have no range
  u32 everywhere_count;
  const shading::Lamp* lamps;         // the last group is filled up with dark ones
  const Aligned4* spheres;            // around what each reaches
  const LampBox *groups, *districts;  // of 32 lamps, and of 32 groups
  u32 group_count, district_count;
};

// A warp's 8x8 pixels, of which each lane has two.
struct Tile {
  static constexpr i32 side = 8;
  static constexpr u32 per_lane = 2, per_block = 4;
  ivec2 corner;
  ivec2 pixels[per_lane];     // past the frame's edge, they repeat the edge's
  float distances[per_lane];  // 0 for the sky, and past the edge
  bool inside[per_lane];

  static WL_DEVICE ivec2 grid(ivec2 size) { return (size + side - 1) / side; }
  static WL_DEVICE u32 blocks(ivec2 size) { return divide_up<u32>(grid(size).x * grid(size).y, per_block); }

  static WL_DEVICE Tile of(const simt::Warp& warp, u32 index, const screen::Surfaces& surfaces) {
    const u32 across = grid(surfaces.size()).x, lane = warp.lane;
    Tile tile{side * ivec2(index % across, index / across)};
    WL_UNROLL
    for (u32 i = 0; i < per_lane; ++i) {
      const ivec2 pixel = tile.corner + ivec2(lane % side, lane / side + i * side / per_lane);
      tile.pixels[i] = glm::min(pixel, surfaces.size() - 1);
      tile.inside[i] = surfaces.distances.holds(pixel);
      tile.distances[i] = tile.inside[i] ? surfaces.distances[pixel] : 0;
    }
    return tile;
  }

  // Few warps fit on a multiprocessor, so each waits for memory once, and not for one image after another.
  template <class... Images>
  WL_DEVICE void prefetch(const Images&... images) const {
    WL_UNROLL
    for (const ivec2 pixel : pixels) ((images ? simt::prefetch(&images[pixel]) : void()), ...);
  }

  WL_DEVICE bool is_empty(const simt::Warp& warp) const { return !warp.any(distances[0] > 0 || distances[1] > 0); }
};

// A cylinder along a tile's middle ray that holds its points, cut into 32 slices.
struct TileBounds {
  vec3 start, axis;
  float length, radius, slices_per_unit;
  u32 occupied;

  static WL_DEVICE TileBounds of(const simt::Warp& warp, const Tile& tile, const screen::Viewpoint& view,
                                 const Pose& pose) {
    const vec2 middle = vec2(tile.corner) + Tile::side / 2.0F;
    const vec3 from = view.position(middle, 0), axis = direction_of(view.position(middle, 1) - from);
    float along[Tile::per_lane], near = 3e38F, far = -3e38F, aside = 0;
    WL_UNROLL
    for (u32 i = 0; i < Tile::per_lane; ++i) {
      const vec3 offset = view.position(vec2(tile.pixels[i]) + 0.5F, tile.distances[i]) - from;
      along[i] = glm::dot(offset, axis);
      if (tile.distances[i] == 0) continue;
      near = fminf(near, along[i]);
      far = fmaxf(far, along[i]);
      aside = fmaxf(aside, glm::length(offset - axis * along[i]));
    }
    near = simt::least_in(warp, near);
    const float length = simt::greatest_in(warp, far) - near;
    TileBounds bounds{pose.point(from + axis * near), pose.turn * axis, length, simt::greatest_in(warp, aside),
                      32 / fmaxf(length, 1e-30F)};
    WL_UNROLL
    for (u32 i = 0; i < Tile::per_lane; ++i) {
      if (tile.distances[i] > 0) bounds.occupied |= 1U << bounds.slice_at(along[i] - near);
    }
    bounds.occupied = warp.bit_or(bounds.occupied);
    return bounds;
  }

  WL_DEVICE u32 slice_at(float along) const { return static_cast<u32>(fminf(fmaxf(along * slices_per_unit, 0), 31)); }

  // A bit for each of the 32 boxes from `first` on, if its lane wants it.
  WL_DEVICE u32 touched(const simt::Warp& warp, const LampBox* boxes, u32 first, u32 count, bool wanted) const {
    const LampBox box = boxes[least(first + warp.lane, count - 1)];
    const vec3 end = start + axis * length;
    const vec3 below = vec3(box.low.value) - glm::max(start, end), above = glm::min(start, end) - vec3(box.high.value);
    const float gap = fmaxf(fmaxf(fmaxf(below.x, above.x), fmaxf(below.y, above.y)), fmaxf(below.z, above.z));
    return warp.ballot(all_of(wanted, first + warp.lane < count, gap <= radius));
  }

  WL_DEVICE bool is_near(vec4 sphere) const {
    const vec3 offset = vec3(sphere) - start, gap = offset - axis * fminf(fmaxf(glm::dot(offset, axis), 0), length);
    return glm::dot(gap, gap) < (sphere.w + radius) * (sphere.w + radius);
  }

  // Within a ball, a spot's value times the distance changes no faster than this allows for.
  WL_DEVICE bool meets_cone(const shading::Lamp& lamp) const {
    const vec3 to_lamp = lamp.position - (start + axis * (length / 2));
    const float slack = (length / 2 + radius) * (fabsf(lamp.offset) + glm::length(lamp.axis));
    return lamp.offset * glm::length(to_lamp) + slack >= glm::dot(lamp.axis, to_lamp);
  }

  WL_DEVICE bool touches(vec4 sphere) const {
    const vec3 offset = vec3(sphere) - start;
    const float along = glm::dot(offset, axis), gap = fmaxf(glm::length(offset - axis * along) - radius, 0);
    const float half = sqrtf(fmaxf(sphere.w * sphere.w - gap * gap, 0));
    const u32 slices = (~0U << slice_at(along - half)) & (~0U >> (31 - slice_at(along + half)));
    return all_of(gap < sphere.w, along + half >= 0, along - half <= length, (slices & occupied) != 0);
  }
};

// Which groups are read: from `first` on, those that leave `part` when divided by `parts`, a power of two.
struct Reading {
  static constexpr i32 no_limit = 0x7FFFFFFF;
  u32 first = 0, part = 0, parts = 1;
  i32 most_lamps = no_limit;  // once this many have been visited, no further group is read

  WL_DEVICE bool has_group(u32 group) const { return all_of(group >= first, (group & (parts - 1)) == part); }
  WL_DEVICE bool has_district(u32 district) const {
    return all_of(district >= first / simt::warp_size,
                  (district & (parts - 1) / simt::warp_size) == part / simt::warp_size);
  }
};

// In shared memory, one for each warp. Boxes are tested first, then their lamps roughly, and those that are left well.
struct LampQueue {
  shading::Lamp passed[simt::warp_size];
  u32 near[2 * simt::warp_size];

  // Gives `visit` each lamp that may reach the tile and is `wanted`, in the table's order. If it stops early, it
  // returns the first group that it has not read, and otherwise 0.
  template <class Wanted, class Visit>
  WL_DEVICE u32 for_each(const simt::Warp& warp, const Lights& lights, const TileBounds& bounds, Reading reading,
                         const Wanted& wanted, const Visit& visit) {
    u32 next_district = 0, districts = 0, first_group = 0, groups = 0, waiting = 0, unread = 0;
    const auto has_more = [&] { return (groups | districts) != 0 || next_district < lights.district_count; };
    do {
      while (waiting < simt::warp_size && has_more()) {
        if ((groups | districts) == 0) {
          districts = bounds.touched(warp, lights.districts, next_district, lights.district_count,
                                     reading.has_district(next_district + warp.lane));
          next_district += simt::warp_size;
          continue;
        }
        if (groups == 0) {
          first_group = (next_district - simt::warp_size + lowest_bit(districts)) * simt::warp_size;
          districts &= districts - 1;
          groups = bounds.touched(warp, lights.groups, first_group, lights.group_count,
                                  reading.has_group(first_group + warp.lane));
          continue;
        }
        const u32 own = (first_group + lowest_bit(groups)) * simt::warp_size + warp.lane;
        groups &= groups - 1;
        const bool is_near = bounds.is_near(image::value_of(lights.spheres[own]));
        const u32 lanes = warp.ballot(is_near);
        if (is_near) near[waiting + popcount(lanes & warp.lanes_below())] = own;
        waiting += popcount(lanes);
      }
      warp.sync();
      const u32 own = warp.lane < waiting ? near[warp.lane] : 0;
      if (warp.lane + simt::warp_size < waiting) near[warp.lane] = near[warp.lane + simt::warp_size];
      const shading::Lamp lamp = lights.lamps[own];
      const bool passes = all_of(warp.lane < waiting, bounds.touches(image::value_of(lights.spheres[own])),
                                 bounds.meets_cone(lamp), wanted(lamp));
      const u32 lanes = warp.ballot(passes);
      if (passes) passed[popcount(lanes & warp.lanes_below())] = lamp;
      warp.sync();
      WL_NO_UNROLL
      for (u32 i = 0; i < popcount(lanes); ++i) visit(shading::Lamp(passed[i]));
      reading.most_lamps -= static_cast<i32>(popcount(lanes));
      if (reading.most_lamps <= 0 && has_more()) {
        unread = first_group + (groups != 0 ? lowest_bit(groups) : simt::warp_size);
        groups = districts = 0;
        next_district = lights.district_count;
      }
      waiting -= least(waiting, simt::warp_size);
    } while (waiting != 0 || has_more());
    return unread;
  }
};

struct LampQueues {
  LampQueue of_warp[Tile::per_block];
};

}  // namespace warpline::lighting
