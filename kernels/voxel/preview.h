// A picture of a grid: rays that skip empty space by a pyramid of halved grids, a sun's shadow, and darkened creases.
#pragma once

#include "kernels/voxel/grid.h"

namespace warpline::voxel {

struct Pyramid {
  const Bits* levels;  // from the grid itself
  i32 top;

  struct Hit {
    ivec3 voxel;
    vec3 point;
    i32 axis = -1;  // of the face that was hit; -1 for none
  };

  // In voxels. A ray that starts in a set voxel hits it.
  WL_DEVICE Hit cast(vec3 origin, vec3 direction) const {
    const ivec3 size = levels[0].size();
    vec3 inverse;
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      inverse[axis] = 1 / copysignf(greatest(fabsf(direction[axis]), 1e-12F), direction[axis]);
    }
    const ivec3 forward(glm::greaterThan(inverse, vec3(0)));
    const auto times_to = [&](ivec3 planes) { return (vec3(planes) - origin) * inverse; };
    const vec3 entries = times_to(size * (1 - forward)), exits = times_to(size * forward);
    i32 axis = least_axis(-entries);
    float time = greatest(entries.x, entries.y, entries.z);
    time = greatest(time, 0.0F);
    if (!(time < least(exits.x, exits.y, exits.z))) return {};

    ivec3 voxel = glm::clamp(ivec3(glm::floor(origin + time * direction)), ivec3(0), size - 1);
    for (i32 level = top; levels[0].contains(voxel);) {
      if (levels[level].is_set(voxel >> level)) {
        if (level-- == 0) return {voxel, origin + time * direction, axis};
        continue;
      }
      const ivec3 low = voxel >> level << level, high = low + (1 << level);
      const vec3 times = times_to(low + (forward << level));
      axis = least_axis(times);
      time = least(times.x, times.y, times.z);
      // Rounding must not take the ray backwards, or it might never end.
      const ivec3 reached = glm::clamp(ivec3(glm::floor(origin + time * direction)), low, high - 1);
      const ivec3 before = voxel;
      WL_UNROLL
      for (int i = 0; i < 3; ++i) {
        voxel[i] = forward[i] != 0 ? greatest(voxel[i], reached[i]) : least(voxel[i], reached[i]);
        if (i == axis) voxel[i] = forward[i] != 0 ? high[i] : low[i] - 1;
      }
      if (level < top && (before >> (level + 1)) != (voxel >> (level + 1))) ++level;
    }
    return {};
  }

  static WL_DEVICE i32 least_axis(vec3 values) {
    if (values.x <= least(values.y, values.z)) return 0;
    return values.y <= values.z ? 1 : 2;
  }
};

struct Preview {
  static constexpr u32 samples = 4;
  Pyramid pyramid;
  Colors colors;
  mat4 grid_from_pixel;  // takes (x, y, depth, 1), with depth 1 on the near plane
  vec3 sun;
  vec4 background;
  u32 width;
  Aligned4* pixels;

  WL_DEVICE void operator()(uvec3 pixel) const {
    vec4 sum(0);
    WL_NO_UNROLL
    for (u32 sample = 0; sample < samples; ++sample) {
      const vec2 at = vec2(pixel) + (vec2(sample, 0x2031U >> (4 * sample) & 3) + 0.5F) / 4.0F;
      const vec4 near = grid_from_pixel * vec4(at, 1, 1), further = grid_from_pixel * vec4(at, 1.0F / 1024, 1);
      const vec3 origin = vec3(near) / near.w, direction = direction_of(vec3(further) / further.w - origin);
      const Pyramid::Hit hit = pyramid.cast(origin, direction);
      sum += hit.axis < 0 ? background : vec4(colors.at(hit.voxel) * light_at(hit, direction), 1);
    }
    pixels[size_t{pixel.y} * width + pixel.x] = {sum / float{samples}};
  }

  WL_DEVICE vec3 light_at(const Pyramid::Hit& hit, vec3 direction) const {
    const auto unit = [&](i32 after) { return Ranks::across((hit.axis + after) % 3 * 2 + 1); };
    const ivec3 normal = glm::dot(direction, vec3(unit(0))) < 0 ? unit(0) : -unit(0);
    const ivec3 outside = hit.voxel + normal;
    const vec3 offset = glm::clamp(hit.point - vec3(outside), 0.01F, 0.99F);

    // The set voxels around the one in front of the face, filtered bilinearly.
    const float u = glm::dot(offset, vec3(unit(1))) - 0.5F, v = glm::dot(offset, vec3(unit(2))) - 0.5F;
    const ivec3 along_u = u > 0 ? unit(1) : -unit(1), along_v = v > 0 ? unit(2) : -unit(2);
    const auto set = [&](ivec3 step) { return pyramid.levels[0].is_set(outside + step) ? 1.0F : 0.0F; };
    const float blocked =
        glm::mix(set(along_u) * fabsf(u), glm::mix(set(along_v), set(along_u + along_v), fabsf(u)), fabsf(v));

    const float facing = glm::dot(sun, vec3(normal));
    const bool lit = facing > 0 && pyramid.cast(vec3(outside) + offset, sun).axis < 0;
    const vec3 sky = vec3(0.40F, 0.44F, 0.52F) * (1 + glm::dot(vec3(normal), vec3(0.1F, 0.35F, 0)));
    return (sky + vec3(0.80F, 0.72F, 0.58F) * (lit ? facing : 0)) * (1 - 0.8F * blocked);
  }
};

}  // namespace warpline::voxel
