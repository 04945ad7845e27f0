// The shadows of particles. Each texel of a map holds optical depth as a function of the distance from the light: as a
// Fourier series, or exactly.
// Jansen and Bavoil, "Fourier Opacity Mapping", 2010.
#pragma once

#include "kernels/image/sampling.h"
#include "kernels/media/billboards.h"
#include "kernels/media/exact_opacity.h"
#include "kernels/raster/quick_clusters.h"

namespace warpline::media {

// Runs with any number of blocks. `box` starts as zeros.
struct BoundParticles {
  static constexpr u32 threads = 256;
  using Shared = simt::NoShared;
  Particles particles;
  mat3 light_from_world;
  raster::MeshSurvey* box;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    raster::MeshSurvey seen{};
    for (u32 id = block.index * threads + block.thread; id < particles.count; id += block.count * threads) {
      const vec4 sphere = particles.spheres[id].value;
      if (!particles.is_valid(id)) continue;
      seen.add(light_from_world * vec3(sphere) - sphere.w);
      seen.add(light_from_world * vec3(sphere) + sphere.w);
    }
    seen.add_lanes(block.warp());
    WL_UNROLL
    for (u32 word = 0; word < raster::MeshSurvey::not_finite; ++word) {
      if (block.warp().lane == word) simt::atomic_max(&box->at[word], seen.at[word]);
    }
  }
};

// The light's view of the particles' box: x and y are in texels, and z runs from 0 to 1.
struct MapFrame {
  static constexpr float margin = 3;  // texels that stay clear, for whatever lies outside
  mat3 light_from_world;
  const raster::MeshSurvey* box;
  i32 side;

  // Also how many texels and how much of z a length of 1 is.
  struct Place {
    vec3 at;
    float texels, depths;
  };

  WL_DEVICE Place place(vec3 world) const {
    if (!box->has_box()) return {vec3(0), 0, 0};
    const vec3 low = box->corner(raster::MeshSurvey::low), size = box->corner(raster::MeshSurvey::high) - low;
    const float texels = (static_cast<float>(side) - 2 * margin) / greatest(size.x, size.y, 1e-30F);
    const float depths = 1 / fmaxf(size.z, 1e-30F);
    const vec3 offset = light_from_world * world - low;
    return {{vec2(offset) * texels + margin, saturate(offset.z * depths)}, texels, depths};
  }

  WL_DEVICE Lattice lattice() const { return {ivec2(side), vec2(1)}; }
};

struct ProjectToLight {
  Particles particles;
  MapFrame frame;
  KeyedSplats out;

  WL_DEVICE void operator()(size_t id) const {
    const vec4 sphere = particles.spheres[id].value;
    const MapFrame::Place place = frame.place(sphere);
    const float radius = fminf(sphere.w * place.texels, static_cast<float>(frame.side));
    out.set(id, particles.is_valid(id) ? Splat{vec2(place.at), radius, place.at.z} : Splat{});
  }
};

// The cosines and sines of eight harmonics in a row.
struct Harmonics {
  static constexpr u32 count = 8;
  vec2 terms[count];

  static WL_DEVICE Harmonics at(float depth, u32 first) {
    const auto of_turns = [](float turns) { return sampling::on_circle(turns - rintf(turns)); };
    const vec2 next = of_turns(depth);
    Harmonics made;
    made.terms[0] = of_turns(depth * static_cast<float>(first));
    WL_UNROLL
    for (u32 i = 1; i < count; ++i) made.terms[i] = sampling::rotated(made.terms[i - 1], next);
    return made;
  }
};

struct alignas(16) Coefficients : Harmonics {
  WL_DEVICE void add(const Harmonics& other, float weight) {
    WL_UNROLL
    for (u32 i = 0; i < count; ++i) terms[i] += other.terms[i] * weight;
  }
};

struct SumHarmonics {
  using Sum = Coefficients;
  struct Paint {
    float alpha;
    Harmonics basis;
  };
  Pixels<Coefficients> map;
  const Aligned4* colors;
  u32 first;

  WL_DEVICE Pixels<Sum> sums() const { return map; }
  WL_DEVICE bool wants(ivec2 texel) const { return map.holds(texel); }
  static WL_DEVICE float limit(ivec2 /*texel*/) { return unlimited; }

  WL_DEVICE Paint paint(u32 id, const Splat& splat, float dimming) const {
    return {saturate(colors[id].value.a) * dimming, Harmonics::at(splat.distance, first)};
  }

  static WL_DEVICE float fade(const Paint& /*paint*/, float /*limit*/) { return 1; }

  static WL_DEVICE void add(Sum& sum, const Paint& paint, float share) {
    sum.add(paint.basis, optical_depth_of(paint.alpha * share));
  }

  static WL_DEVICE bool is_settled(const Sum& /*sum*/) { return false; }
  static WL_DEVICE void join(Sum& sum, const Sum& later) { sum.add(later, 1); }
  WL_DEVICE void finish(ivec2 texel, const Sum& sum) const { map[texel] = sum; }
};

struct OpacityMap {
  MapFrame frame;
  const Coefficients* series;  // a whole map for each eight harmonics; null if `exact` has the map
  u32 last_harmonic;
  ExactMap exact;

  // The share of the light that reaches a point, or the near side of a sphere about it.
  WL_DEVICE float at(vec3 world, float radius = 0) const {
    const MapFrame::Place place = frame.place(world);
    const float depth = saturate(place.at.z - radius * place.depths);
    if (series == nullptr) return expf(-exact.optical_depth(vec2(place.at), depth));
    float sum = 0;
    for (u32 first = 0; first <= last_harmonic; first += Harmonics::count) {
      const Pixels<const Coefficients> map{series + size_t{first} / Harmonics::count * frame.side * frame.side,
                                           ivec2(frame.side)};
      Coefficients held{};
      screen::visit_bilinear(vec2(place.at), map.size,
                             [&](ivec2 texel, float share) { held.add(Coefficients(map[texel]), share); });
      const Harmonics basis = Harmonics::at(depth, first);
      WL_UNROLL
      for (u32 i = 0; i < Harmonics::count; ++i) {
        const u32 harmonic = first + i;
        if (harmonic > last_harmonic) break;
        const float integral = held.terms[i].x * basis.terms[i].y + held.terms[i].y * (1 - basis.terms[i].x);
        sum += harmonic == 0 ? held.terms[i].x * depth : integral / (shading::pi * static_cast<float>(harmonic));
      }
    }
    return expf(-fmaxf(sum, 0));
  }
};

struct LightParticles {
  Particles particles;
  OpacityMap map;
  vec3 sun, sky;
  Aligned4* colors;
  float* transmittances;

  WL_DEVICE void operator()(size_t id) const {
    const vec4 sphere = particles.spheres[id].value;
    const float lit = transmittances[id] = particles.is_valid(id) ? map.at(sphere, sphere.w) : 1;
    colors[id] = {particles.colors[id].value * vec4(sun * (lit / shading::pi) + sky, 1)};
  }
};

}  // namespace warpline::media
