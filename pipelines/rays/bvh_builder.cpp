#include "pipelines/rays/bvh_builder.h"

#include <oneapi/tbb/concurrent_vector.h>
#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <optional>
#include <span>

namespace warpline::rays {
namespace {

constexpr u32 bins = 16, parallel_size = 4096;
// From here on each split halves, so that no tree is deeper than a ray's stack.
constexpr u32 halving_depth = max_depth / 2;

struct Box {
  vec3 low{std::numeric_limits<float>::max()}, high{-std::numeric_limits<float>::max()};
  u32 count = 0;

  static Box of(const Triangle& t) { return {glm::min(glm::min(t.a, t.b), t.c), glm::max(glm::max(t.a, t.b), t.c), 1}; }
  vec3 centre() const { return low / 2.0F + high / 2.0F; }
  void add(const Box& other) { *this = {glm::min(low, other.low), glm::max(high, other.high), count + other.count}; }
  static double half_area(glm::dvec3 sides) { return sides.x * sides.y + sides.y * sides.z + sides.z * sides.x; }
  double cost() const { return count == 0 ? 0 : count * half_area(glm::dvec3(high) - glm::dvec3(low)); }
};

// Reorders the triangles, and gives how many go left.
size_t split(std::span<Triangle> triangles, const Box& centres, u32 depth) {
  const vec3 sides = centres.high - centres.low;
  const float longest = greatest(sides.x, sides.y, sides.z);
  const int axis = sides.x == longest ? 0 : 2 - static_cast<int>(sides.y == longest);
  if (!(longest > 0) || depth >= halving_depth) return triangles.size() / 2;
  const auto bin_of = [&](const Triangle& triangle) {
    return least(static_cast<u32>(saturate((Box::of(triangle).centre()[axis] - centres.low[axis]) / longest) * bins),
                 bins - 1);
  };
  std::array<Box, bins> boxes, from;
  for (const Triangle& triangle : triangles) boxes[bin_of(triangle)].add(Box::of(triangle));
  from = boxes;
  for (u32 bin = bins - 1; bin > 0; --bin) from[bin - 1].add(from[bin]);
  Box before;
  std::array<double, bins - 1> costs{};
  for (u32 bin = 0; bin < costs.size(); ++bin) {
    before.add(boxes[bin]);
    costs[bin] = before.cost() + from[bin + 1].cost();
  }
  const auto last_left = std::ranges::min_element(costs) - costs.begin();
  const size_t right =
      std::ranges::partition(triangles, [&](const Triangle& t) { return bin_of(t) <= last_left; }).size();
  return right == 0 || right == triangles.size() ? triangles.size() / 2 : triangles.size() - right;
}

// Along the middle triangle, if that is a sliver which spans much of the box, and the sleeve is far tighter than that.
std::optional<Sleeve> sleeve_of(std::span<const Triangle> triangles, const Box& box) {
  using glm::dvec3;
  const Triangle& model = triangles[triangles.size() / 2];
  const dvec3 sides = dvec3(box.high) - dvec3(box.low), area(model.double_area());
  const dvec3 edge = std::ranges::max({dvec3(model.b - model.a), dvec3(model.c - model.b), dvec3(model.a - model.c)},
                                      {}, [](dvec3 side) { return glm::dot(side, side); });
  const double squared = glm::dot(edge, edge);
  if (16 * squared < glm::dot(sides, sides) || 1024 * glm::dot(area, area) > squared * squared) return {};

  Sleeve sleeve{};
  const dvec3 along = glm::normalize(edge), farthest(glm::max(-box.low, box.high));
  dvec3 normal = glm::normalize(area), widths(0, 0, glm::dot(glm::abs(along), sides));
  for (int i = 0; i < 2; ++i, normal = glm::normalize(glm::cross(along, normal))) {
    double low = std::numeric_limits<double>::max(), high = -low;
    for (const Triangle& t : triangles) {
      const dvec3 heights = normal * glm::dmat3(t.a, t.b, t.c);
      low = least(low, least(heights.x, heights.y, heights.z));
      high = greatest(high, greatest(heights.x, heights.y, heights.z));
    }
    widths[i] = high - low + 2 * Sleeve::rounding * glm::length(farthest);
    sleeve.slabs[i] = {normal * (2 / widths[i]), static_cast<float>((low + high) / widths[i])};
  }
  if (!(widths.x > 1e-30 && widths.y > 1e-30 && 2 * Box::half_area(widths) < Box::half_area(sides))) return {};
  return sleeve;
}

struct Builder {
  std::span<Triangle> all;
  std::vector<Node> nodes = std::vector<Node>(2 * all.size());
  std::atomic<u32> used = 2;  // so that siblings share a cache line
  oneapi::tbb::concurrent_vector<Sleeve> sleeves{};

  void build(u32 index, std::span<Triangle> triangles, u32 depth) {
    Box box, centres;
    for (const Triangle& triangle : triangles) {
      const Box own = Box::of(triangle);
      box.add(own);
      centres.add({own.centre(), own.centre()});
    }
    Node& node = nodes[index] = {box.low, 0, box.high};
    if (const auto sleeve = sleeve_of(triangles, box)) {
      const auto added = sleeves.push_back(*sleeve);
      node.sleeve = added - sleeves.begin() + 1;
    }
    if (box.count <= Node::most_triangles) {
      node.first = triangles.data() - all.data();
      node.count = box.count;
      return;
    }
    const u32 children = node.first = used.fetch_add(2);
    const size_t left = split(triangles, centres, depth);
    const auto first = [&] { build(children, triangles.first(left), depth + 1); };
    const auto second = [&] { build(children + 1, triangles.subspan(left), depth + 1); };
    if (triangles.size() >= parallel_size) {
      oneapi::tbb::parallel_invoke(first, second);
    } else {
      first();
      second();
    }
  }
};

}  // namespace

BuiltBvh build_bvh(std::vector<Triangle>& triangles) {
  if (triangles.empty()) return {};
  Builder builder{triangles};
  builder.build(0, triangles, 0);
  builder.nodes.resize(builder.used);
  return {std::move(builder.nodes), {builder.sleeves.begin(), builder.sleeves.end()}};
}

}  // namespace warpline::rays
