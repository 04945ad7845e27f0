// A volume's density, and the steps of a ray through it. Positions and lengths are in voxels.
#pragma once

#include "kernels/media/field.h"
#include "kernels/voxel/grid.h"
#include "kernels/voxel/padded.h"

namespace warpline::media {

// Which cells of 4x4x4 voxels have any density in them or in a neighbour.
struct Occupancy {
  static constexpr i32 side = 4;
  u8* cells;  // null if all may
  ivec3 size;

  WL_DEVICE i32 index_of(ivec3 cell) const { return (cell.x * size.y + cell.y) * size.z + cell.z; }
  WL_DEVICE bool near(vec3 position) const {
    return cells == nullptr || cells[index_of(ivec3(position / float{side}))] != 0;
  }
};

// Equal steps from one end of a ray to the other, with a sample in the middle of each. They come in chunks, which lie
// within a cell's width of their own middle, so that one test skips them all.
struct Path {
  static constexpr u32 chunk = 4;
  static constexpr float longest_step = 2;
  vec3 start, delta;
  float first, step;  // the distance along the ray to `start`, and the length of `delta`
  u32 steps;

  // The part from `near` to `far` that lies in a grid. The direction is a unit vector.
  static WL_DEVICE Path through(ivec3 size, vec3 origin, vec3 direction, float near, float far, float longest) {
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float inverse = 1 / copysignf(fmaxf(fabsf(direction[axis]), 1e-20F), direction[axis]);
      const float low = -origin[axis] * inverse, high = (static_cast<float>(size[axis]) - origin[axis]) * inverse;
      near = fmaxf(near, fminf(low, high));
      far = fminf(far, fmaxf(low, high));
    }
    // Whatever rounding has done, every sample lies in the grid.
    const auto held = [&](float distance) {
      vec3 point = origin + direction * distance;
      WL_UNROLL
      for (int axis = 0; axis < 3; ++axis) point[axis] = fminf(fmaxf(point[axis], 0), static_cast<float>(size[axis]));
      return point;
    };
    const vec3 start = held(near), span = held(far) - start;
    const float length = glm::length(span);
    if (!(far > near && length > 0)) return {};
    const float steps = chunk * ceilf(length / (chunk * longest));
    return {start, span / steps, near, length / steps, static_cast<u32>(steps)};
  }

  WL_DEVICE vec3 at(float steps_taken) const { return start + delta * steps_taken; }

  // `visit(steps taken)` for each chunk that may hold something, until it gives false.
  template <class Visit>
  WL_DEVICE void for_each_chunk(const Occupancy& occupancy, const Visit& visit) const {
    const auto end = static_cast<float>(steps);
    WL_NO_UNROLL
    for (float taken = 0; taken < end; taken += chunk) {  // NOLINT(bugprone-float-loop-counter): it holds integers.
      if (occupancy.near(at(taken + chunk / 2.0F)) && !visit(taken)) return;
    }
  }
};

struct Density {
  FloatGrid grid;  // without values if the program is run at each sample
  FieldProgram program;
  Occupancy occupancy;
  float extinction;  // in a voxel's length, at a density of 1

  // Optical depth in a voxel's length, at the middles of a chunk's steps.
  WL_DEVICE vec4 along(const Path& path, float taken) const {
    vec4 values(0);
    if (grid.values != nullptr) {
      WL_UNROLL
      for (int i = 0; i < 4; ++i) values[i] = grid.at(path.at(taken + static_cast<float>(i) + 0.5F));
    } else {
      WL_NO_UNROLL
      for (int i = 0; i < 4; ++i) {
        values = {values.y, values.z, values.w, program.at(path.at(taken + static_cast<float>(i) + 0.5F))};
      }
    }
    return values * extinction;
  }
};

struct SettleCells {
  FieldProgram program;
  ivec3 cells;
  float* out;

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec3 cell = voxel::cell_of(at);
    out[FloatGrid{out, cells}.index_of(cell)] =
        program.settled_around((vec3(cell) + 0.5F) * float{Occupancy::side}, 2.6F);
  }
};

// Fills a grid from whichever source is set. A warp takes half a cell, so that its lanes agree on what to skip.
struct FillDensity {
  static constexpr u32 threads = 256, cells_at_once = threads / 64, cells_in_block = 4 * cells_at_once;
  static constexpr float greatest_density = 1e20F;
  FieldProgram program;
  FloatGrid settled;  // from SettleCells
  const float* values;
  voxel::Bits bits;
  FloatGrid grid;
  float* out;

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    WL_NO_UNROLL
    for (u32 i = thread / 64; i < cells_in_block; i += cells_at_once) {
      fill(ivec3(block.z, block.y, block.x * cells_in_block + i), ivec3(thread / 16 % 4, thread / 4 % 4, thread % 4));
    }
  }

  WL_DEVICE void fill(ivec3 cell, ivec3 in_cell) const {
    const ivec3 voxel = cell * Occupancy::side + in_cell;
    if (glm::any(glm::greaterThanEqual(voxel, grid.size))) return;
    const i32 index = grid.index_of(voxel);
    if (program.count != 0) {
      const float known = settled.values[settled.index_of(cell)];
      out[index] = known >= 0 ? known : program.at(vec3(voxel) + 0.5F);
    } else if (values != nullptr) {
      out[index] = values[index] > 0 ? fminf(values[index], greatest_density) : 0;
    } else {
      out[index] = bits.is_set(voxel) ? 1 : 0;
    }
  }
};

struct MarkCells {
  FloatGrid grid;
  Occupancy own;

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec3 cell = voxel::cell_of(at);
    float most = 0;
    WL_UNROLL
    for (i32 i = 0; i < 64; ++i) {
      const ivec3 voxel = glm::min(cell * Occupancy::side + ivec3(i / 16, i / 4 % 4, i % 4), grid.size - 1);
      most = fmaxf(most, grid.values[grid.index_of(voxel)]);
    }
    own.cells[own.index_of(cell)] = most > 0 ? 1 : 0;
  }
};

struct WidenCells {
  Occupancy in, out;

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec3 cell = voxel::cell_of(at);
    u8 any = 0;
    WL_UNROLL
    for (i32 i = 0; i < 27; ++i) {
      any |= in.cells[in.index_of(glm::clamp(cell + ivec3(i / 9, i / 3 % 3, i % 3) - 1, ivec3(0), in.size - 1))];
    }
    out.cells[out.index_of(cell)] = any;
  }
};

}  // namespace warpline::media
