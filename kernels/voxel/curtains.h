// A curtain that rises from each boundary edge closes an open surface, and no line along z crosses one. So the
// generalised winding number (Jacobson, Kavan and Sorkine-Hornung 2013, "Robust inside-outside segmentation using
// generalized winding numbers") is the signed count of crossings below a point, less the solid angle of the curtains.
#pragma once

#include "kernels/voxel/meshes.h"

namespace warpline::voxel {

// The edge from one corner of a triangle to the next, and how many more faces run along it than against it.
struct BoundaryEdge {
  u32 id;
  i32 corner, weight;
};

// Where curtains may be: over a rectangle, and above a height. In steps.
struct Extent {
  ivec2 low, high;
  i32 bottom;
};

struct alignas(16) Curtain {
  ivec3 a, b;
  float weight;  // in turns for each radian; 0 if it has no area

  WL_DEVICE Extent extent() const {
    if (weight == 0) return {ivec2(max_coordinate), ivec2(-max_coordinate), max_coordinate};
    return {glm::min(ivec2(a), ivec2(b)), glm::max(ivec2(a), ivec2(b)), least(a.z, b.z)};
  }

  // Of the edge's ends, in voxels above `z`.
  WL_DEVICE vec2 heights_from(i32 z) const { return vec2(a.z - z, b.z - z) / float{steps}; }
};

struct Curtains {
  Curtain* all;
  Extent* groups;  // of 32 places each
  u32 group_count;

  // A warp sums a group's curtains one after another, so few edges are spread thinly, for more warps to share.
  static WL_DEVICE u32 in_each_group(size_t edges) {
    return 1U << highest_bit(static_cast<u32>(clamped<size_t>(edges / 64, 8, simt::warp_size)));
  }
};

// atan2 within 2e-6, from operations that give the same bits everywhere. The sign of a zero `y` counts.
WL_DEVICE float angle_of(float y, float x) {
  constexpr float pi = 3.14159265F;
  const float across = fabsf(y), along = fabsf(x);
  const bool is_steep = across > along;
  const float ratio = (is_steep ? along : across) * moderate_reciprocal((is_steep ? across : along) + 1e-30F);
  const float square = ratio * ratio;
  float angle = 0.0068117929F;
  constexpr float factors[] = {-0.033604220F, 0.079623672F, -0.13233342F, 0.19807816F, -0.33317368F, 0.99999611F};
  WL_UNROLL
  for (const float factor : factors) angle = fmaf(angle, square, factor);
  angle *= ratio;
  if (is_steep) angle = pi / 2 - angle;
  return copysignf(x < 0 ? pi - angle : angle, y);
}

// Adds `weight` times the angle of each point (x, y). Most are small, and then a shorter polynomial is as exact.
template <int Count, class Sums>
WL_DEVICE void add_angles(const vec2 (&points)[Count], float weight, Sums& sums) {
  constexpr float steepest = 0.3F;
  bool are_small = true;
  WL_UNROLL
  for (const vec2 point : points) are_small &= fabsf(point.y) < fmaf(steepest, point.x, -1e-30F);
  if (are_small) {
    WL_UNROLL
    for (int i = 0; i < Count; ++i) {
      const float ratio = points[i].y * moderate_reciprocal(points[i].x), square = ratio * ratio;
      sums[i] = fmaf(weight * ratio, fmaf(fmaf(0.18234466F, square, -0.33279978F), square, 1), sums[i]);
    }
  } else {
    WL_UNROLL
    for (int i = 0; i < Count; ++i) sums[i] = fmaf(weight, angle_of(points[i].y, points[i].x), sums[i]);
  }
}

// A curtain as seen from the points of one line along z. Each angle is half a solid angle, and is given as a point
// for `add_angles`.
class CurtainView {
 public:
  WL_DEVICE CurtainView(const Curtain& curtain, ivec2 line) {
    ivec2 a = ivec2(curtain.a) - line, b = ivec2(curtain.b) - line;
    // The line is moved by (e, e^2), as it is for crossings.
    const bool tie_is_positive = a.y != b.y ? a.y > b.y : a.x < b.x;
    squares_ = {dot(a, a), dot(b, b)};
    if (squares_.x == 0) a.x = -steps;
    if (squares_.y == 0) b.x = -steps;
    dot_ = dot(a, b);
    cross_ = static_cast<float>(i64{a.x} * b.y - i64{a.y} * b.x) / (steps * steps);
    if (all_of(cross_ == 0, !tie_is_positive)) cross_ = -0.0F;
  }

  // From a point that has the edge's ends at these heights above it. The formula is that of van Oosterom and Strackee
  // 1983, with one corner at infinity, and arranged so that nothing cancels above the edge.
  WL_DEVICE vec2 angle(vec2 heights) const {
    const End a = end(squares_.x, heights.x), b = end(squares_.y, heights.y);
    const float scale = a.across * b.across;
    return {fmaf(dot_, scale, a.up * b.up), cross_ * scale};
  }

  // Of the curtain and its mirror image below the edge together, which is the same from any height.
  WL_DEVICE vec2 strip_angle() const { return {dot_, cross_}; }

 private:
  // In voxels, where the products stay in range.
  static WL_DEVICE float dot(vec2 a, vec2 b) { return fmaf(a.x, b.x, a.y * b.y) / (steps * steps); }

  // The ratio up / across is the distance plus the height.
  struct End {
    float up, across;
  };
  static WL_DEVICE End end(float square, float height) {
    const float sum = moderate_root(fmaf(height, height, square + 1e-20F)) + fabsf(height);
    if (height > 0) return {sum, square != 0 ? 1.0F : 0.0F};
    return {square, sum};
  }

  vec2 squares_;  // of the distances to the ends' lines
  float dot_, cross_;
};

// A block makes a group.
template <class VertexShader>
struct HangCurtains {
  static constexpr u32 threads = simt::warp_size;
  using Shared = simt::NoShared;
  Meshes meshes;
  const BoundaryEdge* edges;
  u32 count;
  Curtains curtains;
  VertexShader shader;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const u32 each = Curtains::in_each_group(count), index = block.index * each + block.thread;
    const Curtain curtain = all_of(block.thread < each, index < count) ? hang(edges[index]) : Curtain{};
    curtains.all[block.index * threads + block.thread] = curtain;
    const auto highest = [&](i32 value) {
      return static_cast<i32>(block.warp().max(value + max_coordinate)) - max_coordinate;
    };
    const auto [low, high, bottom] = curtain.extent();
    const Extent all{{-highest(-low.x), -highest(-low.y)}, {highest(high.x), highest(high.y)}, -highest(-bottom)};
    if (block.thread == 0) curtains.groups[block.index] = all;
  }

  WL_DEVICE Curtain hang(BoundaryEdge edge) const {
    const raster::Draw& draw = meshes.frame.draw_of_id(0, edge.id);
    typename VertexShader::Varyings unused;
    const ivec3 a = meshes.shade_corner(shader, draw, edge.id, edge.corner, unused);
    const ivec3 b = meshes.shade_corner(shader, draw, edge.id, (edge.corner + 1) % 3, unused);
    const bool has_area = ivec2(a) != ivec2(b) && least(a.x, b.x) != unsnapped;
    return has_area ? Curtain{a, b, static_cast<float>(edge.weight) * 0.159154943F} : Curtain{};
  }
};

}  // namespace warpline::voxel
