// Separable subsurface scattering (Jimenez et al. 2015), and the whole sum over the visible surface that it stands for.
#pragma once

#include "kernels/lighting/skin_profile.h"

namespace warpline::lighting {

struct SkinTaps {
  static constexpr i32 each_side = 8;
  vec4 taps[each_side];  // a weight for each channel, and how far away; the middle has the rest

  // They lie closer together where the profile is steep.
  static WL_DEVICE SkinTaps make() {
    const auto place = [](float index) { return SkinProfile::reach * powf(index / (each_side + 0.5F), 2); };
    SkinTaps made{};
    for (i32 i = 0; i < each_side; ++i) {
      const auto middle = static_cast<float>(i + 1);
      made.taps[i] = {SkinProfile::between(place(middle - 0.5F), place(middle + 0.5F)), place(middle)};
    }
    return made;
  }
};

// The pass across leaves each pixel's distance in alpha, or 0 if it is no skin. The pass down makes the picture.
template <bool Down>
struct BlurSkin {
  // Blocks are long in the direction of the blur, and follow one another along it, so their taps stay in the caches.
  static constexpr u32 threads = 512, columns = Down ? 8 : 256, rows = threads / columns;
  Skin skin;
  SkinTaps kernel;
  Pixels<const Aligned4> diffuse;
  Pixels<Aligned4> between;

  WL_DEVICE uvec3 blocks() const {
    const ivec2 grid = divide_up(between.size, ivec2(columns, rows));
    return Down ? uvec3(grid.y, grid.x, 1) : uvec3(grid, 1);
  }

  WL_DEVICE vec4 read(ivec2 pixel) const {
    if constexpr (Down) return between.load(pixel);
    return {vec3(diffuse.load(pixel)), skin.share(pixel) > 0 ? skin.surfaces.distances[pixel] : 0};
  }

  WL_DEVICE vec3 blurred(ivec2 pixel, vec4 own) const {
    constexpr i32 axis = Down ? 1 : 0;
    const screen::Viewpoint& view = skin.surfaces.view;
    const vec3 normal = skin.surfaces.normal(pixel);
    const float n_v = fmaxf(glm::dot(normal, view.to_eye(view.position(vec2(pixel) + 0.5F, own.w))), 0.05F);
    // A slope shortens the steps in the picture.
    const float scale = skin.pixels_per_mm(own.w) * n_v / sqrtf(n_v * n_v + normal[axis] * normal[axis]);
    vec3 sum(own);
    WL_UNROLL
    for (const vec4& tap : kernel.taps) {
      const i32 step = round_to_int(fminf(tap.w * scale, 1e5F));
      const float closeness = skin.mm_per_unit / (tap.w + 1);
      WL_UNROLL
      for (i32 side = -1; side <= 1; side += 2) {
        ivec2 at = pixel;
        at[axis] = clamped(at[axis] + side * step, 0, diffuse.size[axis] - 1);
        const vec4 other = read(at);
        const float kept = other.w > 0 ? saturate(2 - fabsf(other.w - own.w) * closeness) : 0;
        sum += (vec3(other) - vec3(own)) * (vec3(tap) * kept);
      }
    }
    return sum;
  }

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    const ivec2 pixel((Down ? block.y : block.x) * columns + thread % columns,
                      (Down ? block.x : block.y) * rows + thread / columns);
    if (!between.holds(pixel)) return;
    const vec4 own = read(pixel);
    const vec3 light = own.w > 0 ? blurred(pixel, own) : vec3(0);
    if constexpr (Down) {
      skin.store(pixel, own.w > 0 ? light - vec3(diffuse.load(pixel)) : light);
    } else {
      between[pixel] = {{light, own.w}};
    }
  }
};

// The light that enters at each pixel: its diffuse colour and 1, times its area. All are 0 where there is no skin.
struct WeighSkin {
  Skin skin;
  Pixels<const Aligned4> diffuse;
  Pixels<Aligned4> weighed;

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec2 pixel(at);
    const screen::Surfaces& surfaces = skin.surfaces;
    const float n_v = fmaxf(glm::dot(surfaces.normal(pixel), surfaces.view.to_eye(surfaces.position(pixel))), 0.1F);
    weighed[pixel] = {skin.covers(pixel) ? vec4(vec3(diffuse.load(pixel)), 1) / n_v : vec4(0)};
  }
};

// Every pixel of skin in reach, by its distance in space.
struct GatherSkin {
  static constexpr i32 most_each_side = 64;  // past which it skips pixels
  Skin skin;
  Pixels<const Aligned4> diffuse, weighed;

  WL_DEVICE vec3 through_gaussian(ivec2 pixel, float variance) const {
    const screen::Surfaces& surfaces = skin.surfaces;
    const vec3 position = surfaces.position(pixel);
    const auto reach = static_cast<i32>(fminf(3 * sqrtf(variance) * skin.pixels_per_mm(-position.z) + 1, 1e5F));
    const i32 stride = divide_up(reach, most_each_side);
    const ivec2 first = pixel - glm::min(pixel, reach) / stride * stride,
                last = glm::min(pixel + reach, diffuse.size - 1);
    const float scale = skin.mm_per_unit * sqrtf(log2f(expf(0.5F)) / variance);
    vec4 sum(0);
    for (i32 y = first.y; y <= last.y; y += stride) {
      vec2 centre = vec2(first.x, y) + 0.5F;
      for (i32 x = first.x; x <= last.x; x += stride, centre.x += static_cast<float>(stride)) {
        const vec3 offset = (surfaces.view.position(centre, surfaces.distances[{x, y}]) - position) * scale;
        sum += weighed.load({x, y}) * exp2f(fmaxf(-glm::dot(offset, offset), -200));
      }
    }
    return sum.w > 0 ? sum / sum.w : diffuse.load(pixel);
  }

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec2 pixel(at);
    const auto gather = [&](float variance) { return through_gaussian(pixel, variance); };
    skin.store(pixel, skin.covers(pixel) ? SkinProfile::sum(gather) - vec3(diffuse.load(pixel)) : vec3(0));
  }
};

}  // namespace warpline::lighting
