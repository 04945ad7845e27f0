// Marches the camera's rays through a volume, with Beer's law and single scattering.
// Kajiya and Von Herzen, "Ray Tracing Volume Densities", 1984. Each step is integrated as in Hillaire, "Physically
// Based and Unified Volumetric Rendering in Frostbite", 2015.
#pragma once

#include "kernels/media/canvas.h"
#include "kernels/media/deep_shadows.h"
#include "kernels/simt/entry_points.h"
#include "kernels/simt/halves.h"

namespace warpline::media {

// A sampler's `along(path, taken, visit)` calls `visit` for each step of a chunk, with the optical depth in a voxel's
// length, and that times the share of the light that gets there.
struct LitGrid {
  static constexpr u32 blocks_per_processor = 10;  // room for a chunk's loads to be in flight together
  voxel::Padded grid;
  simt::Half2* cells;

  template <class Visit>
  WL_DEVICE void along(const Path& path, float taken, const Visit& visit) const {
    using simt::HalfPair;
    const vec3 start = path.at(taken + 0.5F);
    WL_UNROLL
    for (u32 i = 0; i < Path::chunk; ++i) {
      const voxel::Padded::Corners corners = grid.around(i == 0 ? start : start + path.delta * static_cast<float>(i));
      const HalfPair x(corners.share.x), y(corners.share.y), z(corners.share.z);
      // With a signed index, the compiler would move a constant of `around` into each 64-bit address.
      const u32 first = corners.first;
      const auto line = [&](const simt::Half2* from) {
        return HalfPair(from[first]).toward(HalfPair((from + 1)[first]), z);
      };
      const auto plane = [&](const simt::Half2* from) { return line(from).toward(line(from + grid.y_stride), y); };
      visit(plane(cells).toward(plane(cells + grid.x_stride), x).floats());
    }
  }
};

// Runs over the cells and their border, which repeats the edge. A thread takes four along x, and loads them together.
template <class Shadows>
struct LightGrid {
  Density density;
  Shadows shadows;
  LitGrid out;

  WL_DEVICE size_t count() const { return size_t{1} * divide_up(out.grid.size.x + 2, 4) * out.grid.x_stride; }

  WL_DEVICE void operator()(size_t thread) const {
    const voxel::Padded& grid = out.grid;
    const u32 slab = static_cast<u32>(thread) / grid.x_stride, in_slab = thread - slab * grid.x_stride;
    const ivec3 first = ivec3(4 * slab, in_slab / grid.y_stride, in_slab % grid.y_stride) - 1;
    const auto voxel_at = [&](i32 i) { return glm::clamp(first + ivec3(i, 0, 0), ivec3(0), grid.size - 1); };
    vec4 values;
    WL_UNROLL
    for (i32 i = 0; i < 4; ++i) values[i] = density.grid.values[density.grid.index_of(voxel_at(i))];
    WL_NO_UNROLL
    for (i32 i = 0; i < 4 && first.x + i <= grid.size.x; ++i, values = {values.y, values.z, values.w, 0}) {
      const float depth = fminf(values.x * density.extinction, simt::largest_half);
      out.cells[grid.index_of(first + ivec3(i, 0, 0))] =
          depth > 0 ? simt::Half2::of({depth, depth * shadows.at(vec3(voxel_at(i)) + 0.5F)}) : simt::Half2{};
    }
  }
};

// For a density that has no grid.
template <class Shadows>
struct LitProgram {
  Density density;
  Shadows shadows;

  template <class Visit>
  WL_DEVICE void along(const Path& path, float taken, const Visit& visit) const {
    WL_NO_UNROLL
    for (u32 i = 0; i < Path::chunk; ++i) {
      const vec3 position = path.at(taken + static_cast<float>(i) + 0.5F);
      const float depth = density.program.at(position) * density.extinction;
      visit(vec2(depth, depth > 0 ? depth * shadows.at(position) : 0));
    }
  }
};

struct Scattering {
  vec3 sun, sky;   // both times the albedo
  vec3 direction;  // in which the sun shines
  float anisotropy;

  // Henyey and Greenstein's, for light that leaves back along a ray.
  WL_DEVICE float phase(vec3 ray) const {
    const float spread = 1 + anisotropy * (anisotropy + 2 * glm::dot(direction, ray));
    return (1 - anisotropy * anisotropy) / (4 * shading::pi * spread * sqrtf(spread));
  }
};

// A warp takes 4x8 pixels, whose rays stay among the same voxels.
template <class Sampler>
struct MarchRays {
  static constexpr u32 side = 16, threads = side * side / 2, blocks_per_processor = simt::wanted_residency<Sampler>();
  Canvas canvas;
  screen::Viewpoint view;
  float near, far;
  mat4x3 voxels_from_view;
  ivec3 size;
  Occupancy occupancy;
  float step;
  Scattering scattering;
  Sampler sampler;

  WL_DEVICE uvec3 blocks() const {
    return {divide_up<u32>(canvas.colors.size.x, side), divide_up<u32>(canvas.colors.size.y, side / 2), 1};
  }

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    const ivec2 pixel(block.x * side + thread / 32 * 4 + thread % 4, block.y * (side / 2) + thread % 32 / 4);
    if (!canvas.wants(pixel)) return;
    const vec2 centre = (vec2(pixel) + 0.5F) * static_cast<float>(canvas.step);
    const vec3 origin = view.position(centre, 0);
    const vec3 forward = voxels_from_view * vec4(view.position(centre, 1) - origin, 0),
               direction = direction_of(forward);
    const float per_distance = glm::dot(forward, direction);
    const Path path = Path::through(size, voxels_from_view * vec4(origin, 1), direction, near * per_distance,
                                    fminf(canvas.limit(pixel), far) * per_distance, step);
    float transmittance = 1, sunlit = 0;
    path.for_each_chunk(occupancy, [&](float taken) {
      sampler.along(path, taken, [&](vec2 depths) {
        const float left = transmittance * exp2f(depths.x * (-1.44269504F * path.step));
        sunlit += (transmittance - left) * saturate(depths.y * estimate_reciprocal(depths.x));
        transmittance = left;
      });
      return transmittance > darkest;
    });
    const float alpha = transmittance > darkest ? 1 - transmittance : 1;
    canvas.finish(pixel, {scattering.sun * (sunlit * scattering.phase(direction)) + scattering.sky * alpha, alpha});
  }
};

}  // namespace warpline::media
