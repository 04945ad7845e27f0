// Rays through a binary tree of boxes over triangles. Slanting slivers would all lie in one another's boxes, so their
// nodes have oriented bounds as well (Woop et al. 2014, "Exploiting local orientation similarity for efficient ray
// traversal of hair and fur").
#pragma once

#include "kernels/simt/math.h"

namespace warpline::rays {

inline constexpr u32 max_depth = 64;

struct Ray {
  vec3 origin, direction;
  float length = 3e38F;  // in units of `direction`
};

struct alignas(16) Triangle {
  vec3 a;
  u32 body;
  vec3 b;
  u32 primitive;  // of its body's mesh
  vec3 c;
  bool solid;  // its material has no alpha to look at

  WL_DEVICE vec3 at(vec3 weights) const { return a * weights.x + b * weights.y + c * weights.z; }
  WL_DEVICE vec3 double_area() const { return glm::cross(b - a, c - a); }
};

// A leaf has `count` triangles from `first` on. Any other has none, and its two children start at `first`.
struct alignas(16) Node {
  static constexpr u32 most_triangles = 3;
  vec3 low;
  u32 first;
  vec3 high;
  u32 count : 2;
  u32 sleeve : 30;  // counted from 1; 0 for none
};

// Two slabs, each of the points whose product with `normal` is within 1 of `middle`.
struct alignas(16) Sleeve {
  // What a product may be off by, as a share of its terms.
  static constexpr float rounding = 0x1p-20F;
  struct Slab {
    vec3 normal;
    float middle;
  } slabs[2];
};

struct Hit {
  const Triangle* triangle = nullptr;
  float distance = 0;
  vec3 weights{0};  // of the corners

  WL_DEVICE explicit operator bool() const { return triangle != nullptr; }
};

// Neighbours compute their shared edge's volume with opposite signs and, unless arithmetic is fused, no ray slips
// between them.
WL_DEVICE Hit intersect(const Ray& ray, const Triangle& triangle) {
  const vec3 a = triangle.a - ray.origin, b = triangle.b - ray.origin, c = triangle.c - ray.origin;
  const vec3 volumes(glm::dot(ray.direction, glm::cross(b, c)), glm::dot(ray.direction, glm::cross(c, a)),
                     glm::dot(ray.direction, glm::cross(a, b)));
  const float sum = volumes.x + volumes.y + volumes.z;
  const bool beside = least(volumes.x, volumes.y, volumes.z) < 0 && greatest(volumes.x, volumes.y, volumes.z) > 0;
  if (sum == 0 || beside) return {};
  const vec3 normal = triangle.double_area();
  const float distance = glm::dot(normal, a) / glm::dot(normal, ray.direction);
  return distance > 0 && distance < ray.length ? Hit{&triangle, distance, volumes / sum} : Hit{};
}

struct Bvh {
  const Node* nodes;  // null if there are no triangles
  const Sleeve* sleeves;
  const Triangle* triangles;

  // Gives `use` each hit, roughly nearest first. It returns how much of the ray is still of interest.
  template <class Use>
  WL_DEVICE void walk(Ray ray, const Use& use) const {
    if (nodes == nullptr || !is_finite(glm::dot(ray.origin, ray.direction))) return;
    const auto reciprocal = [](float value) { return 1 / (fabsf(value) > 1e-20F ? value : 1e-20F); };
    const vec3 steps(reciprocal(ray.direction.x), reciprocal(ray.direction.y), reciprocal(ray.direction.z));
    const auto first_of = [&](vec3 low, vec3 high) {
      return vec3(steps.x > 0 ? low.x : high.x, steps.y > 0 ? low.y : high.y, steps.z > 0 ? low.z : high.z);
    };
    constexpr float missed = 3.4e38F;
    const auto entry_into = [&](const Node& node) {
      const vec3 low = (node.low - ray.origin) * steps, high = (node.high - ray.origin) * steps;
      const vec3 in = first_of(low, high), out = first_of(high, low);
      // Integers compare in fewer instructions, and in the same order wherever the result is not negative.
      const auto bits = [](float value) { return bit_cast<i32>(value); };
      auto entry = bit_cast<float>(greatest(greatest(bits(in.x), bits(in.y), bits(in.z)), 0));
      auto exit = bit_cast<float>(least(bits(out.x), bits(out.y), bits(out.z)));
      if (node.sleeve != 0) {
        for (const Sleeve::Slab& slab : Sleeve(sleeves[node.sleeve - 1]).slabs) {
          const float step = reciprocal(glm::dot(slab.normal, ray.direction));
          const float middle = (slab.middle - glm::dot(slab.normal, ray.origin)) * step;
          const float half =
              (1 + Sleeve::rounding * glm::dot(glm::abs(slab.normal), glm::abs(ray.origin))) * fabsf(step);
          entry = greatest(entry, middle - half);
          exit = least(exit, middle + half);
        }
      }
      return entry <= least(exit * 1.000001F, ray.length) ? entry : missed;
    };
    struct Span {
      u32 first, count;
    } waiting[max_depth], here{nodes->first, nodes->count};
    for (u32 depth = 0;;) {
      if (here.count == 0) {
        const Node left = nodes[here.first], right = nodes[here.first + 1];
        const float to_left = entry_into(left), to_right = entry_into(right);
        if (least(to_left, to_right) != missed) {
          const Span first{left.first, left.count}, second{right.first, right.count};
          if (greatest(to_left, to_right) != missed) waiting[depth++] = to_left <= to_right ? second : first;
          here = to_left <= to_right ? first : second;
          continue;
        }
      }
      for (u32 i = here.first; i < here.first + here.count; ++i) {
        if (const Hit hit = intersect(ray, triangles[i])) ray.length = least(ray.length, use(hit));
      }
      if (depth == 0 || ray.length <= 0) return;
      here = waiting[--depth];
    }
  }
};

}  // namespace warpline::rays
