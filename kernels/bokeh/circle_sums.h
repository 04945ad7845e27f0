// The two sums that depth of field is made of, for a stack of receiving pixels: over the receiver's circle, and over
// the sources whose own circles cover it. Both take only sources within bounds of depth. Whole stacks serve inside a
// circle, so single pixels are needed only along its rim and along silhouettes.
#pragma once

#include "kernels/bokeh/sources.h"

namespace warpline::bokeh {

// Between a stack of sources and a stack of receivers: for each of the seven differences in rows, the radius at which
// the aperture's outline spans it.
struct alignas(16) Gauges {
  float of_rows[2 * stack_height - 1];

  WL_DEVICE float between(i32 source, i32 receiver) const { return of_rows[source - receiver + stack_height - 1]; }
};

// The columns of one row of stacks that an outline touches, and those that it holds wholly. Ends are excluded.
struct alignas(8) Chord {
  static constexpr i32 steps_in_pixel = 4;
  short first, end, first_whole, end_whole;
};

// In front of the focus, the aperture is upside down. Unless it is symmetric, each side has a table and a round.
struct ApertureTables {
  const Gauges* centres[2];
  const CircleRange* gauge_ranges[2];
  const Chord* chords[2];  // for each step of the radius, and each row of stacks
  i32 pitch, rows, sides;
  bool mirrored;  // left and right are alike

  // Below zero for a circle of the other side.
  WL_DEVICE float outer_radius(float circle, i32 side) const {
    return sides == 1 || (circle < 0) == (side == 1) ? outer_radius_of(fabsf(circle)) : -1;
  }
};

template <class T>
using Stack = T[stack_height];

enum class Bounded : u8 { neither, below, above, both };

class CircleSums {
 public:
  // `place` is a column and a stack, counted from the corner of the margin.
  WL_DEVICE CircleSums(const Sources& sources, const ApertureTables& aperture, ivec2 place)
      : sources_(sources), aperture_(aperture), place_(place) {}

  WL_DEVICE Source own(i32 row) const {
    return sources_.pixels_of(place_.y * sources_.pitch() + place_.x)[row * Sources::pixel_stride];
  }
  WL_DEVICE float spread(float circle) const { return sources_.spread(outer_radius_of(fabsf(circle))); }
  WL_DEVICE CircleRange cell() const { return sources_.cell_ranges[cell_index(place_)]; }
  WL_DEVICE CircleRange neighbourhood() const { return sources_.cell_neighbourhoods[cell_index(place_)]; }

  // Each source counts by how much of it the receiver's circle covers. `largest` is at least the largest radius, and
  // the same for a whole cell, which keeps its threads in step.
  template <Bounded Ends>
  WL_DEVICE void gather(const Stack<float>& circles, float largest, const Stack<CircleRange>& bounds,
                        Stack<Weighted>& sums) const {
    const Limits<Ends> limits(bounds);
    // A cell's neighbourhood holds all that its own circles reach.
    const bool knows_reach = Ends == Bounded::both && largest <= cell().largest();
    if (knows_reach && !limits.take_some(neighbourhood())) return;
    const bool takes_all = Ends == Bounded::neither || (knows_reach && limits.take_all(neighbourhood()));
    Weighted shared;
    WL_NO_UNROLL
    for (i32 side = 0; side < aperture_.sides; ++side) {
      Stack<float> radii;
      CircleRange extremes;
      WL_UNROLL
      for (i32 i = 0; i < stack_height; ++i) {
        radii[i] = aperture_.outer_radius(circles[i], side);
        extremes.add({radii[i] - 1, radii[i]});
      }
      if (extremes.high < 0) continue;
      const Chord* outer =
          aperture_.chords[side] + static_cast<i32>(ceilf(extremes.high * Chord::steps_in_pixel)) * aperture_.rows;
      const Chord* inner =
          aperture_.chords[side] + static_cast<i32>(fmaxf(extremes.low, 0) * Chord::steps_in_pixel) * aperture_.rows;
      for_each_row(outer_radius_of(largest), [&](i32 stack) {
        const Row row = row_of(side, stack);
        const auto add_pixels = [&](i32 dx) {
          const Gauges gauges = row.gauges[dx];
          const Source* pixels = sources_.pixels_of(row.index + dx);
          WL_UNROLL
          for (i32 y = 0; y < stack_height; ++y) {
            const Source source = pixels[y * Sources::pixel_stride];
            WL_UNROLL
            for (i32 i = 0; i < stack_height; ++i) {
              if (limits.take(source.circle, i)) sums[i].add(source.color, saturate(radii[i] - gauges.between(y, i)));
            }
          }
        };
        const Chord touched = outer[stack], held = inner[stack];
        const i32 whole = held.end_whole - held.first_whole;
        i32 first = touched.first, end = touched.end - whole;
        if (takes_all && aperture_.mirrored && first < end) {
          WL_NO_UNROLL
          for (i32 dx = greatest<i32>(held.end_whole, 1); dx < touched.end; ++dx) add_pair(row, dx, radii, sums);
          first = 0;
          end = whole == 0 ? 1 : 0;
        }
        WL_NO_UNROLL
        for (i32 i = first; i < end; ++i) {
          const i32 dx = i < held.first_whole ? i : i + whole;
          if (Ends != Bounded::both || limits.take_some(sources_.stack_ranges[row.index + dx])) add_pixels(dx);
        }
        add_stacks(limits, row.index, held.first_whole, held.end_whole, shared, add_pixels);
      });
    }
    WL_UNROLL
    for (Weighted& sum : sums) sum.add(shared);
  }

  // Each source spreads a weight of 1 over its own circle.
  template <Bounded Ends>
  WL_DEVICE void scatter(const Stack<CircleRange>& bounds, Stack<Weighted>& sums) const {
    const Limits<Ends> limits(bounds);
    if (!limits.take_some(neighbourhood())) return;
    Weighted shared;
    WL_NO_UNROLL
    for (i32 side = 0; side < aperture_.sides; ++side) {
      for_each_row(outer_radius_of(neighbourhood().largest()), [&](i32 stack) {
        const Row row = row_of(side, stack);
        const i32 half_width = half_width_of(outer_radius_of(neighbourhood().largest()), stack);
        // Offsets are taken in runs, whose sources lie in two cells for all of this cell's threads.
        WL_NO_UNROLL
        for (i32 first = -divide_up(half_width, cell_width) * cell_width; first <= half_width; first += cell_width) {
          const i32 cell = cell_index(place_ + ivec2(first, stack));
          CircleRange range = sources_.cell_ranges[cell];
          if (first < half_width) range.add(sources_.cell_ranges[cell + 1]);
          if (!limits.take_some(range)) continue;
          const i32 width = least(half_width, half_width_of(limits.reach(range), stack));
          scatter_run(limits, side, row, greatest(first, -width), least(first + cell_width - 1, width), shared, sums);
        }
      });
    }
    WL_UNROLL
    for (Weighted& sum : sums) sum.add(shared);
  }

 private:
  template <Bounded Ends>
  struct Limits {
    static constexpr bool has_low = Ends == Bounded::below || Ends == Bounded::both;
    static constexpr bool has_high = Ends == Bounded::above || Ends == Bounded::both;
    const Stack<CircleRange>& of_each;
    CircleRange of_any, of_all{-1e30F, 1e30F};

    WL_DEVICE explicit Limits(const Stack<CircleRange>& bounds) : of_each(bounds) {
      WL_UNROLL
      for (const CircleRange& one : bounds) {
        of_any.add(one);
        of_all = {fmaxf(of_all.low, one.low), fminf(of_all.high, one.high)};
      }
    }
    WL_DEVICE static bool passes(float at_least, float below, CircleRange bounds) {
      return all_of(!has_low || at_least >= bounds.low, !has_high || below < bounds.high);
    }
    WL_DEVICE bool take(float circle, i32 receiver) const { return passes(circle, circle, of_each[receiver]); }
    WL_DEVICE bool take_some(CircleRange range) const { return passes(range.high, range.low, of_any); }
    WL_DEVICE bool take_all(CircleRange range) const { return passes(range.low, range.high, of_all); }
    // The largest outer radius among the sources taken.
    WL_DEVICE float reach(CircleRange range) const {
      return outer_radius_of(fmaxf(-fmaxf(range.low, of_any.low), fminf(range.high, of_any.high)));
    }
  };

  WL_DEVICE i32 cell_index(ivec2 place) const {
    return static_cast<i32>(static_cast<u32>(place.y) / cell_stacks * sources_.cells.x +
                            static_cast<u32>(place.x) / cell_width);
  }

  // The last column within a radius, in a row of stacks; -1 if there is none.
  WL_DEVICE static i32 half_width_of(float outer_radius, i32 stack) {
    const auto gap = static_cast<float>(greatest((glm::abs(stack) - 1) * stack_height + 1, 0));
    return gap < outer_radius ? static_cast<i32>(ceilf(sqrtf(outer_radius * outer_radius - gap * gap))) - 1 : -1;
  }

  template <class Visit>
  WL_DEVICE static void for_each_row(float outer_radius, Visit visit) {
    const i32 last = divide_up(static_cast<i32>(ceilf(outer_radius)) - 1, stack_height);
    WL_NO_UNROLL
    for (i32 stack = -last; stack <= last; ++stack) visit(stack);
  }

  // A row of stacks, at this thread's column.
  struct Row {
    const Gauges* gauges;
    const CircleRange* gauge_ranges;
    i32 index;
  };
  WL_DEVICE Row row_of(i32 side, i32 stack) const {
    return {aperture_.centres[side] + stack * aperture_.pitch, aperture_.gauge_ranges[side] + stack * aperture_.pitch,
            (place_.y + stack) * sources_.pitch() + place_.x};
  }

  // First the stacks are sorted out, four at a time so that their loads overlap. Then the rest goes pixel by pixel.
  template <Bounded Ends>
  WL_DEVICE void scatter_run(const Limits<Ends>& limits, i32 side, const Row& row, i32 first, i32 last,
                             Weighted& shared, Stack<Weighted>& sums) const {
    constexpr i32 batch = 4;
    u32 partial = 0;
    WL_NO_UNROLL
    for (i32 start = first; start <= last; start += batch) {
      CircleRange ranges[batch], gauges[batch];
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        ranges[i] = sources_.stack_ranges[row.index + least(start + i, last)];
        gauges[i] = row.gauge_ranges[least(start + i, last)];
      }
      bool whole[batch];
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const float smallest = fmaxf(side == 0 ? ranges[i].low : 0, side == aperture_.sides - 1 ? -ranges[i].high : 0);
        const bool reaches =
            all_of(start + i <= last, gauges[i].low < limits.reach(ranges[i]), limits.take_some(ranges[i]));
        whole[i] = all_of(reaches, gauges[i].high <= smallest - 0.5F, limits.take_all(ranges[i]));
        if (all_of(reaches, !whole[i])) partial |= 1 << (start + i - first);
      }
      Weighted splats[batch];
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        if (whole[i]) splats[i] = sources_.stack_splats[row.index + start + i];
      }
      WL_UNROLL
      for (const Weighted& splat : splats) shared.add(splat);
    }
    WL_NO_UNROLL
    while (partial != 0) {
      const i32 dx = first + static_cast<i32>(take_highest_bit(partial));
      const Gauges gauges = row.gauges[dx];
      WL_UNROLL
      for (i32 y = 0; y < stack_height; ++y) {
        const Source source = sources_.pixels_of(row.index + dx)[y * Sources::pixel_stride];
        const float radius = aperture_.outer_radius(source.circle, side), spread = sources_.spread(radius);
        const vec3 color = source.color * spread;
        WL_UNROLL
        for (i32 i = 0; i < stack_height; ++i) {
          if (limits.take(source.circle, i)) sums[i].add(color, saturate(radius - gauges.between(y, i)), spread);
        }
      }
    }
  }

  // The stacks at `dx` and -`dx`, which are covered alike.
  WL_DEVICE void add_pair(const Row& row, i32 dx, const Stack<float>& radii, Stack<Weighted>& sums) const {
    const Gauges gauges = row.gauges[dx];
    const Source *left = sources_.pixels_of(row.index - dx), *right = sources_.pixels_of(row.index + dx);
    WL_UNROLL
    for (i32 y = 0; y < stack_height; ++y) {
      const vec3 both = Source(left[y * Sources::pixel_stride]).color + Source(right[y * Sources::pixel_stride]).color;
      WL_UNROLL
      for (i32 i = 0; i < stack_height; ++i) sums[i].add(both, saturate(radii[i] - gauges.between(y, i)), 2);
    }
  }

  // Stacks that every circle covers. Those that the bounds divide are put off, so that loads can overlap.
  template <Bounded Ends, class AddPixels>
  WL_DEVICE void add_stacks(const Limits<Ends>& limits, i32 index, i32 first, i32 end, Weighted& sum,
                            AddPixels add_pixels) const {
    constexpr i32 batch = 4;
    WL_NO_UNROLL
    for (; first < end; first += batch) {
      const Weighted* stacks = sources_.stack_sums + (index + first);
      const CircleRange* ranges = sources_.stack_ranges + (index + first);
      Weighted loaded[batch];
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        if (first + i < end) loaded[i] = stacks[i];
      }
      u32 divided = 0;
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const CircleRange range = first + i < end ? ranges[i] : CircleRange{};
        if (limits.take_all(range)) {
          sum.add(loaded[i]);
        } else if (limits.take_some(range)) {
          divided |= 1 << i;
        }
      }
      WL_NO_UNROLL
      while (divided != 0) add_pixels(first + static_cast<i32>(take_highest_bit(divided)));
    }
  }

  const Sources& sources_;
  const ApertureTables& aperture_;
  ivec2 place_;
};

}  // namespace warpline::bokeh
