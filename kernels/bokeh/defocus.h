// Three ways from colour and depth to depth of field. A warp takes a cell, and a thread one of its stacks.
#pragma once

#include "kernels/bokeh/circle_sums.h"

namespace warpline::bokeh {

inline constexpr float unbounded = 1e30F;

// Of two pixels, the nearer one's circle decides how much they mix. What is level or behind is thus gathered over the
// receiver's own circle, which also stands in for what the receiver hides. What is in front is laid over that.
struct Gathered {
  WL_DEVICE void operator()(const CircleSums& sums, Stack<vec3>& colors) const {
    Stack<float> circles;
    Stack<CircleRange> bounds;
    WL_UNROLL
    for (i32 i = 0; i < stack_height; ++i) {
      circles[i] = sums.own(i).circle;
      bounds[i] = {level_with(circles[i]).low, unbounded};
    }
    Stack<Weighted> rest, front;
    if (!may_be_hidden(sums.cell(), sums.neighbourhood())) {
      sums.gather<Bounded::neither>(circles, sums.cell().largest(), bounds, rest);
    } else {
      sums.gather<Bounded::below>(circles, sums.cell().largest(), bounds, rest);
    }
    WL_UNROLL
    for (i32 i = 0; i < stack_height; ++i) {
      colors[i] = rest[i].mean();
      bounds[i] = {-unbounded, bounds[i].low};
    }
    sums.scatter<Bounded::above>(bounds, front);
    WL_UNROLL
    for (i32 i = 0; i < stack_height; ++i) colors[i] = front[i].over(colors[i]);
  }
};

// Every pixel is a sprite of its own circle, and lands in one of three layers: behind the receiver, level with it or
// in front (after Lee, Kim and Choi 2008). The layer behind shows through as much of the receiver's circle as is open.
struct Scattered {
  WL_DEVICE void operator()(const CircleSums& sums, Stack<vec3>& colors) const {
    Stack<float> circles, open;
    WL_UNROLL
    for (i32 i = 0; i < stack_height; ++i) circles[i] = sums.own(i).circle;
    enum Layer : u8 { behind, level, front };
    WL_NO_UNROLL
    for (i32 layer = behind; layer <= front; ++layer) {
      Stack<CircleRange> bounds;
      WL_UNROLL
      for (i32 i = 0; i < stack_height; ++i) {
        const CircleRange same = level_with(circles[i]);
        bounds[i] = layer == behind  ? CircleRange{same.high, unbounded}
                    : layer == level ? same
                                     : CircleRange{-unbounded, same.low};
      }
      Stack<Weighted> seen, landed;
      if (layer != front) sums.gather<Bounded::both>(circles, sums.cell().largest(), bounds, seen);
      sums.scatter<Bounded::both>(bounds, landed);
      WL_UNROLL
      for (i32 i = 0; i < stack_height; ++i) {
        if (layer == behind) {
          // Where no sprite reaches, what is hidden is taken to look like what is seen around it.
          constexpr float stand_in = 0.02F;
          open[i] = seen[i].weight;
          landed[i].add(open[i] > 0 ? seen[i].mean() : vec3(0), stand_in);
          colors[i] = landed[i].mean();
        } else if (layer == level) {
          const float total = open[i] + seen[i].weight;
          colors[i] = colors[i] * (open[i] / total) + landed[i].mean() * (seen[i].weight / total);
        } else {
          colors[i] = landed[i].over(colors[i]);
        }
      }
    }
  }
};

// Slices of depth, each blurred with one radius and composited from back to front (after Barsky et al. 2003). A slice
// is normalised by all that is not in front of it, so that nearer slices leave no dark holes in it.
struct Layered {
  struct Slice {
    CircleRange bounds;
    float circle;
  };
  const Slice* slices;  // the farthest first
  i32 count;

  WL_DEVICE void operator()(const CircleSums& sums, Stack<vec3>& colors) const {
    const CircleRange nearby = sums.neighbourhood();
    Stack<Weighted> composite;  // its weight says how far it is known
    WL_NO_UNROLL
    for (const Slice* slice = slices; slice != slices + count; ++slice) {
      if (slice->bounds.low > nearby.high || slice->bounds.high <= nearby.low) continue;
      Stack<Weighted> inside, behind;
      sum(sums, *slice, slice->bounds, inside);
      if (inside[0].weight + inside[1].weight + inside[2].weight + inside[3].weight == 0) continue;
      if (nearby.high >= slice->bounds.high) sum(sums, *slice, {slice->bounds.high, unbounded}, behind);
      WL_UNROLL
      for (i32 i = 0; i < stack_height; ++i) {
        if (inside[i].weight == 0) continue;
        const float known = composite[i].weight;
        inside[i].add(composite[i].color * behind[i].weight + behind[i].color * (1 - known), 1, behind[i].weight);
        const float now_known = fmaxf(known, saturate(8 * inside[i].weight * sums.spread(slice->circle)));
        composite[i] = {inside[i].mean() * now_known, now_known};
      }
    }
    WL_UNROLL
    for (i32 i = 0; i < stack_height; ++i) colors[i] = composite[i].mean();
  }

 private:
  WL_DEVICE static void sum(const CircleSums& sums, const Slice& slice, CircleRange taken, Stack<Weighted>& totals) {
    const Stack<float> circles{slice.circle, slice.circle, slice.circle, slice.circle};
    const Stack<CircleRange> bounds{taken, taken, taken, taken};
    sums.gather<Bounded::both>(circles, fabsf(slice.circle), bounds, totals);
  }
};

template <class Method>
struct Defocus {
  static constexpr u32 threads_in_cell = cell_width * cell_stacks, cells_in_block = 4;
  static constexpr u32 threads = cells_in_block * threads_in_cell;
  static constexpr u32 blocks_per_processor = 4;  // with more, the dearest warps take longer than all the rest
  Channels image;
  Sources sources;
  CellOrder order;
  ApertureTables aperture;
  Method method;

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    const u32 turn = block.x * cells_in_block + thread / threads_in_cell;
    if (turn >= order.cells || image.is_skipped()) return;
    const ivec2 place = order.cell(turn) * ivec2(cell_width, cell_stacks) +
                        ivec2(thread % cell_width, thread / cell_width % cell_stacks);
    const i32 top = place.y * stack_height;
    if (!image.in.holds(place.x, top)) return;
    Stack<vec3> colors;
    method(CircleSums(sources, aperture, place + sources.margin * ivec2(cell_width, cell_stacks)), colors);
    WL_UNROLL
    for (i32 i = 0; i < stack_height; ++i) {
      if (top + i < image.in.size.y) image.store(place.x, top + i, colors[i]);
    }
  }
};

}  // namespace warpline::bokeh
