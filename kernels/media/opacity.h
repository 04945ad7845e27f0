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
  static constexpr u32 threads = 1024;
  struct Shared {
    raster::MeshSurvey of_warp[threads / simt::warp_size];
  };
  Particles particles;
  mat3 light_from_world;
  raster::MeshSurvey* box;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    raster::MeshSurvey seen{};
    for (u32 id = block.index * threads + block.thread; id < particles.count; id += block.count * threads) {
      const vec4 sphere = particles.spheres[id].value;
      if (!particles.is_valid(id)) continue;
      seen.add(light_from_world * vec3(sphere) - sphere.w);
      seen.add(light_from_world * vec3(sphere) + sphere.w);
    }
    seen.add_lanes(block.warp());
    const u32 word = seen.word_of_block(block, shared.of_warp);
    if (block.thread < raster::MeshSurvey::not_finite) simt::atomic_max(&box->at[block.thread], word);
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

  static WL_DEVICE vec2 of_turns(float turns) { return sampling::on_circle(turns - rintf(turns)); }

  static WL_DEVICE Harmonics at(float depth, u32 first, float amplitude) {
    const vec2 next = of_turns(depth);
    Harmonics made;
    made.terms[0] = of_turns(depth * static_cast<float>(first)) * amplitude;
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
    constexpr float depth_per_doubling = -0.69314718F;  // in the basis, it costs nothing for each texel
    return {saturate(colors[id].value.a) * dimming, Harmonics::at(splat.distance, first, depth_per_doubling)};
  }

  static WL_DEVICE float fade(const Paint& /*paint*/, float /*limit*/) { return 1; }

  static WL_DEVICE void add(Sum& sum, const Paint& paint, float share) {
    sum.add(paint.basis, log2f(clearness_of(paint.alpha * share)));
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

  // In the map, of a point or of the near side of a sphere about it.
  WL_DEVICE vec3 place_of(vec3 world, float radius) const {
    const MapFrame::Place place = frame.place(world);
    return {vec2(place.at), saturate(place.at.z - radius * place.depths)};
  }

  // The optical depth from every `step`th pair of harmonics, starting at the `first`.
  WL_DEVICE float sum_pairs(vec3 place, u32 first, u32 step) const {
    constexpr u32 pairs = Harmonics::count / 2;
    const auto integral = [&](u32 harmonic, vec2 term) {
      if (harmonic == 0) return term.x * place.z;
      const vec2 basis = Harmonics::of_turns(place.z * static_cast<float>(harmonic));
      return (term.x * basis.y + term.y * (1 - basis.x)) / (shading::pi * static_cast<float>(harmonic));
    };
    float sum = 0;
    WL_NO_UNROLL
    for (u32 pair = first; 2 * pair <= last_harmonic; pair += step) {
      const Pixels<const Coefficients> map{series + size_t{pair} / pairs * frame.side * frame.side, ivec2(frame.side)};
      vec4 terms(0);
      screen::visit_bilinear(vec2(place), map.size, [&](ivec2 texel, float share) {
        terms += Aligned4(reinterpret_cast<const Aligned4*>(&map[texel])[pair % pairs]).value * share;
      });
      sum += integral(2 * pair, {terms.x, terms.y});
      if (2 * pair < last_harmonic) sum += integral(2 * pair + 1, {terms.z, terms.w});
    }
    return sum;
  }

  static WL_DEVICE float transmittance(float optical_depth) { return expf(-fmaxf(optical_depth, 0)); }

  // The share of the light that reaches that place.
  WL_DEVICE float at(vec3 world, float radius = 0) const {
    const vec3 place = place_of(world, radius);
    return transmittance(series != nullptr ? sum_pairs(place, 0, 1) : exact.optical_depth(vec2(place), place.z));
  }
};

struct ParticleLighting {
  Particles particles;
  OpacityMap map;
  vec3 sun, sky;
  Aligned4* colors;
  float* transmittances;

  WL_DEVICE void store(size_t id, float lit) const {
    transmittances[id] = lit;
    colors[id] = {particles.colors[id].value * vec4(sun * (lit / shading::pi) + sky, 1)};
  }
};

struct LightExactly : ParticleLighting {
  WL_DEVICE void operator()(size_t id) const {
    const vec4 sphere = particles.spheres[id].value;
    store(id, particles.is_valid(id) ? map.at(sphere, sphere.w) : 1);
  }
};

struct LightBySeries : ParticleLighting {
  static constexpr u32 threads = 256, sharers = Harmonics::count / 2;
  using Shared = simt::NoShared;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const u32 id = block.index * threads + block.thread;
    const bool is_valid = id < particles.count && particles.is_valid(id);
    const vec4 sphere = is_valid ? particles.spheres[id].value : vec4(0);
    const float optical_depth = sum_together(block.warp(), map.place_of(sphere, sphere.w));
    if (id < particles.count) store(id, is_valid ? OpacityMap::transmittance(optical_depth) : 1);
  }

  // Particles lie anywhere in the map, so a few lanes take theirs in turn, and read each texel in one access.
  WL_DEVICE float sum_together(const simt::Warp& warp, vec3 place) const {
    const u32 member = warp.lane % sharers;
    float own = 0;
    WL_UNROLL
    for (u32 turn = 0; turn < sharers; ++turn) {
      float sum = map.sum_pairs(warp.shuffle_value(place, warp.lane - member + turn), member, sharers);
      WL_UNROLL
      for (u32 step = 1; step < sharers; step *= 2) sum += warp.shuffle_value(sum, warp.lane ^ step);
      if (turn == member) own = sum;
    }
    return own;
  }
};

}  // namespace warpline::media
