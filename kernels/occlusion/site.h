// What the methods of ambient occlusion share: the point that is shaded, its noise, and taps of the depth around it.
// Noise is interleaved as in Bavoil and Jansen, "Particle Shadows & Cache-Efficient Post-Processing", 2013.
#pragma once

#include "kernels/image/sampling.h"
#include "kernels/screen/guide.h"

namespace warpline::occlusion {

using image::Pixels;

struct Search {
  screen::Guide guide;
  Pixels<const Aligned4> normals;  // at the frame's resolution
  float radius;                    // in the scene's units
  float screen_radius;             // a share of the view's height; the smaller of the two holds
  i32 directions, steps;
  u32 frame;  // of the noise

  WL_DEVICE vec3 normal(ivec2 pixel) const { return normals.load(pixel * guide.step); }
};

struct Tap {
  ivec2 pixel;
  vec3 offset;  // from the site to the surface there; the sky is far behind
};

struct Site {
  // Adding this rounds to an integer in the low bits. A GPU converts floats at an eighth of the speed.
  static constexpr float rounder = 0x1p23F;
  static constexpr u32 zero = 0x4B000000;  // its bits

  screen::Viewpoint view;
  const float* distances;
  u32 width;
  vec2 last;     // pixel
  vec2 place;    // from 0 at the first pixel's centre to 1 at the last one's
  vec2 stretch;  // from view space's x and y, in radii, to a change of place
  ivec2 pixel;
  vec3 position, to_eye;
  float radius;
  float finest;  // a pixel, in radii
  vec2 noise;    // in [0, 1)

  WL_DEVICE Site(const Search& search, ivec2 at, vec2 own_noise)
      : view(search.guide.view),
        distances(search.guide.distances.data),
        width(search.guide.size().x),
        last(search.guide.size() - 1),
        pixel(at),
        position(search.guide.position(at)),
        to_eye(view.to_eye(position)),
        radius(fminf(search.radius, search.screen_radius * search.guide.view_height_at(-position.z))),
        finest(1 / (radius * view.scale_at(-position.z))),
        noise(own_noise) {
    const vec2 per_pixel = 1.0F / glm::max(last, 1.0F);
    place = vec2(at) * per_pixel;
    stretch = view.pixels_per_unit * per_pixel * (view.parallel ? radius : -radius / position.z);
  }

  // The pixel nearest to the place `way` times `along` from here. Past an edge, that is the edge's.
  WL_DEVICE Tap tap(vec2 along, float way) const {
    const vec2 at(saturated_fma(along.x, way, place.x), saturated_fma(along.y, way, place.y));
    const vec2 rounded = at * last + rounder;
    const u32 x = bit_cast<u32>(rounded.x), y = bit_cast<u32>(rounded.y);
    const float found = distances[y * width + x - zero * (width + 1)], distance = found > 0 ? found : 1e15F;
    const vec2 centre = rounded - (rounder - 0.5F);
    const vec2 across = view.at_corner + view.per_pixel * centre;
    const float scale = view.parallel ? 1 : distance;
    return {{x - zero, y - zero},
            {(across.x + view.x_per_row * centre.y) * scale - position.x, across.y * scale - position.y,
             -distance - position.z}};
  }

  // The most `way`, up to 1, for which both `along` and its opposite stay in the picture.
  WL_DEVICE float room_along(vec2 along) const {
    const vec2 fits = glm::min(place, 1.0F - place) / glm::max(glm::abs(along), 1e-30F);
    return least(fits.x, fits.y, 1.0F);
  }

  // The points of a sequence that fills the unit cube, of which x is stratified.
  WL_DEVICE vec3 spread(i32 index, i32 count) const {
    const auto order = static_cast<float>(index);
    return {(order + noise.y) / static_cast<float>(count), order * 0.618034F + noise.x,
            glm::fract(order * 0.414214F + noise.x + 5 * noise.y)};
  }
};

// Runs `method(search, site)` for each pixel. The noise repeats every 4 pixels, and a warp takes the pixels of a tile
// that have the same noise, so its taps fall close together.
template <class Method, class T>
struct ForEachSite {
  static constexpr u32 period = 4, columns = 8, rows = 4, threads = period * period * columns * rows;
  static constexpr u32 blocks_per_processor = 2;
  Search search;
  Method method;
  Pixels<T> out;
  T of_sky;

  WL_DEVICE uvec3 blocks() const { return {divide_up(out.size, ivec2(period * columns, period * rows)), 1}; }

  // A lattice, in the order of Bayer's matrix so that any 2x2 pixels are spread too.
  WL_DEVICE vec2 noise_of(u32 phase) const {
    const auto rank = static_cast<u32>(0x5D7F91B36E4CA280ULL >> 4 * phase & 15);
    return {sampling::to_unit((rank << 28) + (1U << 27) + search.frame * 0xC13FA9A9U),
            sampling::to_unit((rank * 7 << 28) + (1U << 27) + search.frame * 0x91E10DA6U)};
  }

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    const u32 phase = thread / (columns * rows), lane = thread % (columns * rows);
    const ivec2 pixel((block.x * columns + lane % columns) * period + phase % period,
                      (block.y * rows + lane / columns) * period + phase / period);
    if (!out.holds(pixel)) return;
    out[pixel] = search.guide.distances[pixel] > 0 ? T{method(search, Site(search, pixel, noise_of(phase)))} : of_sky;
  }
};

// From the share of light that is blocked to the share that arrives. It gives 1 for NaN.
WL_DEVICE float openness(float blocked, float strength) { return powf(fmaxf(1 - saturate(blocked), 1e-6F), strength); }

}  // namespace warpline::occlusion
