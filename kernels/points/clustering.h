// Sums each cluster of one level from its children: its hull, and the light that it sends out.
// Christensen, "Point-Based Approximate Color Bleeding", 2008.
#pragma once

#include "kernels/points/morton_octree.h"

namespace warpline::points {

// The light along one direction of an axis.
class LightSum {
 public:
  // `facing` and `averted` are the areas of the fronts that look this way and the other. A child that shows both
  // fronts and backs has mixed their light, and so has little say in either.
  WL_DEVICE void add(Rgbe radiance, float facing, float averted) {
    const float area = fmaxf(facing, averted), front = saturate(facing * estimate_reciprocal(area)), back = 1 - front;
    const vec4 weighted = vec4(radiance.value(), 1) * area;
    fronts_ += weighted * (front * front * front * front);
    backs_ += weighted * (back * back * back * back);
  }

  WL_DEVICE Rgbe radiance(float facing, float averted) const {
    const float front = saturate(facing * estimate_reciprocal(averted));
    const auto mean = [](vec4 sum) { return vec3(sum) * estimate_reciprocal(fmaxf(sum.w, 1e-37F)); };
    return Rgbe::nearest(mean(fronts_) * front + mean(backs_) * (1 - front));
  }

 private:
  vec4 fronts_{0}, backs_{0};
};

struct SumClusters {
  static constexpr float flatness = 0.1F;  // the most thickness of a sheet, over its width
  static constexpr float sparse_fill = 0.3F, least_fill = 0.7F, most_fill = 1.2F;

  Hull* hulls;  // the surfels', and then the clusters'
  const SurfelLight* surfel_lights;
  ClusterLight* cluster_lights;
  u32 surfel_count, capacity;
  Numbering numbering;
  const u32* marks;  // this and `links` are null if the hulls are there already, and only the light has changed
  const u32* links;
  u32 level, threads;

  WL_DEVICE Run children_of(u32 cluster) const {
    if (links == nullptr) return hulls[surfel_count + cluster].children;
    const u32 first = links[cluster] / 2;
    const auto is_sibling = [&](u32 i) {
      if (first < surfel_count) return i < surfel_count && marks[i] == 0;
      return i - surfel_count < numbering.total() && links[i - surfel_count] % 2 == 0;
    };
    u32 count = 1;
    while (is_sibling(first + count)) ++count;
    return Run::of(first, count);
  }

  WL_DEVICE ClusterLight light_of(Run children) const {
    LightSum above[3], below[3];
    vec3 upward(0), downward(0);
    for (u32 i = children.first(); i < children.first() + children.count(); ++i) {
      const ClusterLight child =
          i < surfel_count ? ClusterLight::of(hulls[i], surfel_lights[i]) : cluster_lights[i - surfel_count];
      const vec3 up = child.upward.value(), down = child.downward.value();
      upward += up;
      downward += down;
      WL_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        above[axis].add(child.from_above[axis], up[axis], down[axis]);
        below[axis].add(child.from_below[axis], down[axis], up[axis]);
      }
    }
    ClusterLight light{{}, {}, Rgbe::nearest(upward), Rgbe::nearest(downward)};
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      light.from_above[axis] = above[axis].radiance(upward[axis], downward[axis]);
      light.from_below[axis] = below[axis].radiance(downward[axis], upward[axis]);
    }
    return light;
  }

  static WL_DEVICE Fit fit_of(const Shape& shape, const ClusterLight& light, bool holds_layers) {
    const vec3 areas = glm::max(light.upward.value(), light.downward.value());
    const float fill = glm::dot(areas, glm::abs(shape.normal)) / shape.section();
    if (!(fill >= sparse_fill)) return Fit::sparse;
    if (fill < least_fill || shape.thickness > flatness * largest_of(shape.half)) return Fit::lump;
    return holds_layers || fill > most_fill ? Fit::layered : Fit::sheet;
  }

  WL_DEVICE Hull hull_of(Run children, const ClusterLight& light) const {
    const u32 end = children.first() + children.count();
    vec3 low(3e38F), high(-3e38F), normal(0);
    float area = 0;
    bool holds_layers = false;
    for (u32 i = children.first(); i < end; ++i) {
      const Hull child = hulls[i];
      low = glm::min(low, child.centre - child.half.value());
      high = glm::max(high, child.centre + child.half.value());
      // The two faces of a thin wall must not cancel.
      normal += child.normal() * (glm::dot(normal, child.normal()) < 0 ? -child.area : child.area);
      area += child.area;
      holds_layers |= child.fit() == Fit::layered;
    }
    Hull hull = Hull::around(low, high, direction_of(normal), [&](vec3 up, vec3 from) {
      vec2 range(3e38F, -3e38F);
      for (u32 i = children.first(); i < end; ++i) {
        const Shape child = hulls[i].shape();
        const vec2 own = child.heights(up) + glm::dot(up, child.centre - from);
        range = {fminf(range.x, own.x), fmaxf(range.y, own.y)};
      }
      return range;
    });
    hull.set(fit_of(hull.shape(), light, holds_layers), Hull::opaque);
    hull.area = area;
    hull.children = children;
    return hull;
  }

  WL_DEVICE void operator()(size_t thread) const {
    if (numbering.total() > capacity) return;
    const u32 end = numbering.first_of(level + 1);
    for (u32 cluster = numbering.first_of(level) + thread; cluster < end; cluster += threads) {
      const Run children = children_of(cluster);
      const ClusterLight light = light_of(children);
      cluster_lights[cluster] = light;
      if (links != nullptr) hulls[surfel_count + cluster] = hull_of(children, light);
    }
  }
};

}  // namespace warpline::points
