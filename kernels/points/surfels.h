// Surfels and their clusters: the shape that both have, and the light that each sends out.
// Christensen, "Point-Based Approximate Color Bleeding", 2008.
#pragma once

#include "kernels/points/packing.h"

namespace warpline::points {

WL_DEVICE float sum_of(vec3 parts) { return parts.x + parts.y + parts.z; }
WL_DEVICE float largest_of(vec3 parts) { return fmaxf(fmaxf(parts.x, parts.y), parts.z); }

// Up to eight neighbours in the list of hulls, such as a cluster's children.
struct Run {
  static constexpr u32 longest = 8;
  u32 bits;

  static WL_DEVICE Run of(u32 first, u32 count) { return {first * longest + count - 1}; }
  static WL_DEVICE Run none() { return {~0U}; }
  WL_DEVICE explicit operator bool() const { return bits != ~0U; }
  WL_DEVICE u32 first() const { return bits / longest; }
  WL_DEVICE u32 count() const { return bits % longest + 1; }
};

// How well a hull stands for what is in it, from best to worst.
enum class Fit : u8 {
  sheet,    // one flat layer that fills it
  lump,     // bent or solid
  sparse,   // mostly holes
  layered,  // flat, but one layer hides another
};

// Each has a tree of its own.
enum class Role : u8 { surface, emitter, absent };
inline constexpr u32 roles = 3;

// The part of a box that lies within a slab.
struct Shape {
  vec3 centre, half;
  vec3 normal;
  float middle, thickness;  // the slab reaches `thickness` to either side of `middle`, along the normal from the centre

  // The lesser of two upper bounds of a plane's area within the box.
  WL_DEVICE float section() const {
    const vec3 slant = glm::abs(normal), faces = 4.0F * vec3(half.y * half.z, half.z * half.x, half.x * half.y);
    return fminf(glm::dot(faces, slant), -largest_of(-faces / glm::max(slant, 1e-6F)));
  }

  // Bounds of its height above the centre, along any direction.
  WL_DEVICE vec2 heights(vec3 up) const {
    const float along = glm::dot(up, normal), of_box = glm::dot(glm::abs(up), half);
    const float of_slab = fabsf(along) * thickness + glm::dot(glm::abs(up - along * normal), half);
    return {fmaxf(-of_box, along * middle - of_slab), fminf(of_box, along * middle + of_slab)};
  }
};

// A shape, rounded outwards. A surfel's holds one flat piece of a triangle, so the surfels of a mesh leave no gaps.
struct alignas(16) Hull {
  static constexpr u32 opaque = 255;

  vec3 centre;
  Rgbe half;
  u32 normal_and_fit;
  u32 slab_and_opacity;
  float area;
  union {
    Run children;
    Role role;  // of a surfel
  };

  // `heights(normal, centre)` gives the least and greatest height of the contents.
  template <class Heights>
  static WL_DEVICE Hull around(vec3 low, vec3 high, vec3 normal, const Heights& heights) {
    const vec3 centre = (low + high) / 2.0F;
    const Rgbe half = Rgbe::above((high - low) / 2.0F + 0x1p-22F * glm::abs(centre));
    const u32 direction = pack_signed(normal);
    const vec2 range = heights(unpack_signed(direction), centre) / sum_of(half.value());
    const auto middle = static_cast<u32>(round_to_int(saturate((range.x + range.y) / 4 + 0.5F) * 4094));
    const auto thickness = static_cast<u32>(saturate((range.y - range.x) / 2) * 4093) + 2;
    return {centre, half, direction, middle | thickness << 12, 0, {Run::none()}};
  }

  WL_DEVICE vec3 normal() const { return unpack_signed(normal_and_fit); }
  WL_DEVICE Fit fit() const { return static_cast<Fit>(normal_and_fit >> 30); }
  WL_DEVICE u32 opacity() const { return slab_and_opacity >> 24; }
  WL_DEVICE void set(Fit fit, u32 opacity) {
    normal_and_fit |= static_cast<u32>(fit) << 30;
    slab_and_opacity |= opacity << 24;
  }

  WL_DEVICE Shape shape() const {
    const vec3 sides = half.value();
    const float reach = sum_of(sides);
    return {centre, sides, normal(), (static_cast<float>(slab_and_opacity & 4095) * (1.0F / 2047) - 1) * reach,
            static_cast<float>(slab_and_opacity >> 12 & 4095) * (1.0F / 4093) * reach};
  }
};

struct alignas(16) SurfelLight {
  Rgbe front, back;  // radiance
  Rgbe albedo;
  u32 offset;  // of the piece's centroid from its hull's centre, as a share of the box

  WL_DEVICE vec3 position(const Hull& hull) const { return hull.centre + hull.half.value() * unpack_signed(offset); }
};

// A cluster as it looks along each axis. Fronts hide backs, as they do on a closed surface.
struct alignas(16) ClusterLight {
  Rgbe from_above[3], from_below[3];  // radiance
  Rgbe upward, downward;              // the projected areas of the fronts that face each way

  static WL_DEVICE ClusterLight of(const Hull& hull, const SurfelLight& surfel) {
    const vec3 facing = hull.normal() * hull.area;
    ClusterLight light{{}, {}, Rgbe::nearest(facing), Rgbe::nearest(-facing)};
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      light.from_above[axis] = facing[axis] > 0 ? surfel.front : surfel.back;
      light.from_below[axis] = facing[axis] > 0 ? surfel.back : surfel.front;
    }
    return light;
  }

  // An axis that shows the other side of an open surface has no say.
  WL_DEVICE vec3 radiance(vec3 to_eye) const {
    const vec3 up = upward.value(), down = downward.value(), open = (up - down) * to_eye;
    const vec3 weights = glm::max(sum_of(open) < 0 ? -open : open, 0.0F) + glm::min(up, down) * glm::abs(to_eye);
    const float scale = 1 / fmaxf(sum_of(weights), 1e-37F);
    vec3 sum(0);
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      sum += Rgbe{to_eye[axis] > 0 ? from_above[axis].bits : from_below[axis].bits}.value() * (weights[axis] * scale);
    }
    return sum;
  }

  // Exact for a plane, a box and a ball. `area` tells the last two apart.
  WL_DEVICE float projected_area(vec3 to_eye, float area) const {
    const vec3 up = upward.value() / area, down = downward.value() / area, closed = glm::min(up, down);
    const float roundness = saturate(4 * sum_of(closed) / fmaxf(1 - glm::length(up - down), 1e-3F) - 2);
    const vec3 parts = closed * glm::abs(to_eye);
    return area * (fabsf(glm::dot(up - down, to_eye)) + glm::mix(sum_of(parts), glm::length(parts), roundness));
  }

  // The sum of both sides' radiance.
  WL_DEVICE vec3 mean_radiance() const {
    const vec3 up = upward.value(), down = downward.value();
    const vec3 weights = glm::max(up, down) / fmaxf(sum_of(up + down), 1e-37F);
    vec3 sum(0);
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) sum += (from_above[axis].value() + from_below[axis].value()) * weights[axis];
    return sum;
  }
};

}  // namespace warpline::points
