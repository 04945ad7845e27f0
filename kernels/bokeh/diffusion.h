// Depth of field as heat diffusion (Kass, Lefohn and Owens 2006): one implicit step along rows, and one along columns.
//
// Each line is a tridiagonal system, solved by partitioning. A thread eliminates all but the last pixel of a *segment*;
// the last pixels form a system of the same kind, 16 times shorter; and then each segment is solved between its ends.
// The system is kept as a network of conductances, so that elimination never subtracts.
#pragma once

#include "kernels/bokeh/circles.h"

namespace warpline::bokeh {

inline constexpr i32 segment_length = 16;

// A pixel, with the radii that link it to its neighbours on the left and above.
struct alignas(16) Linked {
  static constexpr float steps_in_pixel = 128;
  vec3 color;
  u32 radii;

  WL_DEVICE static u32 pack(float left, float above) {
    return static_cast<u32>(left * steps_in_pixel) | static_cast<u32>(above * steps_in_pixel) << 16;
  }
  // It spreads a point with the variance of a disc, less that of the pixel itself.
  WL_DEVICE float conductance(i32 axis) const {
    const float radius = static_cast<float>(axis == 0 ? radii & 0xFFFF : radii >> 16) * (1 / steps_in_pixel);
    return fmaxf(fmaf(radius, radius, -0.25F), 0) * 0.125F;
  }
};

// The largest radius in front of the focus: in each run of a column, and then in each square.
struct MeasureNearRuns {
  Circles circles;
  View runs;

  WL_DEVICE void operator()(i32 x, i32 run, i32 /*channel*/) const {
    const Focus focus = *circles.focus;
    float largest = 0;
    WL_UNROLL
    for (i32 i = 0; i < segment_length; ++i) largest = fmaxf(largest, -circles.of(focus, x, run * segment_length + i));
    runs.at(x, run, 0) = largest;
  }
};

struct MeasureNearSquares {
  static constexpr u32 rows_in_block = 1;
  View runs, squares;

  WL_DEVICE void operator()(i32 x, i32 y, i32 /*channel*/) const {
    float largest = 0;
    WL_UNROLL
    for (i32 i = 0; i < segment_length; ++i) largest = fmaxf(largest, runs.nearest(x * segment_length + i, y, 0));
    squares.at(x, y, 0) = largest;
  }
};

// A link has the smaller of its pixels' radii, so a sharp pixel insulates. But what is in front of the focus also
// conducts past its own silhouette, less with each pixel.
struct LinkPixels {
  static constexpr u32 rows_in_block = 1;
  Channels image;
  Circles circles;
  View runs, squares;
  Linked* pixels;

  WL_DEVICE void operator()(i32 x, i32 y, i32 /*channel*/) const {
    if (image.is_skipped()) return;
    const Focus focus = *circles.focus;
    const vec3 color = image.load(x, y);
    const float left = link(
        x, [&](i32 at) { return circles.of(focus, at, y); },
        [&](i32 segment) { return squares.nearest(segment, y / segment_length, 0); });
    const float above = link(
        y, [&](i32 at) { return circles.of(focus, x, at); }, [&](i32 segment) { return runs.nearest(x, segment, 0); });
    pixels[y * image.in.size.x + x] = {color, Linked::pack(left, above)};
  }

 private:
  // Between the pixels `at` - 1 and `at` of a line.
  template <class Circle, class Largest>
  WL_DEVICE float link(i32 at, Circle circle, Largest largest_in) const {
    if (at == 0) return 0;
    const float before = circle(at - 1), own = circle(at);
    float radius = fmaxf(fminf(fabsf(before), fabsf(own)), -fminf(before, own));
    const auto reach = static_cast<i32>(circles.max_radius - radius);
    WL_NO_UNROLL
    for (i32 segment = greatest(at - 1 - reach, 0) / segment_length; segment * segment_length <= at + reach;
         ++segment) {
      const i32 first = segment * segment_length, last = first + segment_length - 1;
      const auto gain = static_cast<i32>(largest_in(segment) - radius);
      WL_NO_UNROLL
      for (i32 i = greatest(first, at - 1 - gain); gain > 0 && i <= least(last, at + gain); ++i) {
        radius = fmaxf(radius, -circle(i) - static_cast<float>(greatest(i - at, at - 1 - i)));
      }
    }
    return radius;
  }
};

// A node of the network: (ground + its links) * u = heat + the sum of link * u over its neighbours.
struct alignas(16) Node {
  vec3 heat;
  float ground;

  WL_DEVICE void add(const Node& other, float share) {
    heat = {fmaf(share, other.heat.x, heat.x), fmaf(share, other.heat.y, heat.y), fmaf(share, other.heat.z, heat.z)};
    ground = fmaf(share, other.ground, ground);
  }
};

struct Lines {
  Linked* pixels;
  ivec2 size;
  // For each segment and line. The ends' solution replaces their heat.
  Node* ends;
  Node* shares;  // that the end of the segment before receives
  float* links;  // between the two ends

  WL_DEVICE i32 count(i32 axis) const { return axis == 0 ? size.y : size.x; }
  WL_DEVICE i32 length(i32 axis) const { return axis == 0 ? size.x : size.y; }
  WL_DEVICE i32 segments(i32 axis) const { return divide_up(length(axis), segment_length); }
};

// One segment with all but its last pixel eliminated. Pixel i is then pixels[i].heat, plus to_start[i] times the end
// of the segment before, plus to_next[i] times pixel i + 1.
template <i32 Axis>
struct Segment {
  Node nodes[segment_length];
  float to_start[segment_length], to_next[segment_length];
  u32 radii[segment_length];
  Node share{vec3(0), 0};
  float link;
  i32 first, stride, count;

  WL_DEVICE Segment(const Lines& lines, i32 line, i32 segment)
      : first(Axis == 0 ? line * lines.size.x + segment * segment_length
                        : segment * segment_length * lines.size.x + line),
        stride(Axis == 0 ? 1 : lines.size.x),
        count(lines.length(Axis) - segment * segment_length) {
    float conductances[segment_length];
    WL_UNROLL
    for (i32 i = 0; i < segment_length; ++i) {
      const Linked pixel = i < count ? lines.pixels[first + i * stride] : Linked{vec3(0), 0};
      nodes[i] = {pixel.color, 1};
      radii[i] = pixel.radii;
      conductances[i] = pixel.conductance(Axis);
    }
    link = conductances[0];
    WL_UNROLL
    for (i32 i = 0; i < segment_length - 1; ++i) {
      const float resistance = moderate_reciprocal(link + conductances[i + 1] + nodes[i].ground);
      to_start[i] = link * resistance;
      to_next[i] = conductances[i + 1] * resistance;
      share.add(nodes[i], to_start[i]);
      nodes[i + 1].add(nodes[i], to_next[i]);
      nodes[i].heat *= resistance;
      link *= to_next[i];
    }
  }
};

template <i32 Axis>
struct ReduceSegments {
  static constexpr u32 rows_in_block = 1;
  Channels image;
  Lines lines;

  WL_DEVICE void operator()(i32 line, i32 segment, i32 /*channel*/) const {
    if (image.is_skipped()) return;
    const Segment<Axis> reduced(lines, line, segment);
    const i32 index = segment * lines.count(Axis) + line;
    lines.ends[index] = reduced.nodes[segment_length - 1];
    lines.shares[index] = reduced.share;
    lines.links[index] = reduced.link;
  }
};

// A thread for each line. Its loads come in batches, as each step waits for the one before.
struct SolveEnds {
  static constexpr u32 threads = 32;
  static constexpr i32 batch = 10;
  Channels image;
  Lines lines;
  i32 axis;

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    const auto line = static_cast<i32>(block.x * threads + thread);
    const i32 stride = lines.count(axis), segments = lines.segments(axis);
    if (line >= stride || image.is_skipped()) return;
    Node* ends = lines.ends + line;
    Node before{vec3(0), 0};
    float to_next = 0;
    for (i32 first = 0; first < segments; first += batch) {
      Node nodes[batch];
      float links[batch];
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const i32 next = least(first + i + 1, segments - 1) * stride + line;
        const float exists = first + i + 1 < segments ? 1 : 0;
        nodes[i] = ends[least(first + i, segments - 1) * stride];
        nodes[i].add(lines.shares[next], exists);
        links[i] = lines.links[next] * exists;
      }
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        nodes[i].add(before, to_next);
        before = nodes[i];
        const float resistance = moderate_reciprocal(before.ground + links[i]);
        to_next = links[i] * resistance;
        if (first + i < segments) ends[(first + i) * stride] = {before.heat * resistance, to_next};
      }
    }
    Node after{vec3(0), 0};
    for (i32 last = segments - 1; last >= 0; last -= 2 * batch) {
      Node nodes[2 * batch];
      WL_UNROLL
      for (i32 i = 0; i < 2 * batch; ++i) nodes[i] = ends[greatest(last - i, 0) * stride];
      WL_UNROLL
      for (i32 i = 0; i < 2 * batch; ++i) {
        nodes[i].add(after, nodes[i].ground);
        after = {nodes[i].heat, 0};
        if (last - i >= 0) ends[(last - i) * stride] = after;
      }
    }
  }
};

// Rows are solved in place, and columns into the result.
template <i32 Axis>
struct SolveSegments {
  static constexpr u32 rows_in_block = 1;
  Channels image;
  Lines lines;

  WL_DEVICE void operator()(i32 line, i32 segment, i32 /*channel*/) const {
    if (image.is_skipped()) return;
    const Node* end = lines.ends + segment * lines.count(Axis) + line;
    const Node start = segment > 0 ? end[-lines.count(Axis)] : Node{vec3(0), 0};
    Node value = *end;
    Segment<Axis> reduced(lines, line, segment);
    WL_UNROLL
    for (i32 i = segment_length - 1; i >= 0; --i) {
      if (i < segment_length - 1) {
        reduced.nodes[i].add(start, reduced.to_start[i]);
        reduced.nodes[i].add(value, reduced.to_next[i]);
        value = reduced.nodes[i];
      }
      if (i >= reduced.count) continue;
      if constexpr (Axis == 0) {
        lines.pixels[reduced.first + i] = {value.heat, reduced.radii[i]};
      } else {
        image.store(line, segment * segment_length + i, value.heat);
      }
    }
  }
};

}  // namespace warpline::bokeh
