// Methods that sum colours by weight, in any order, and then scale the sum to the pixel's exact coverage.
// Weighted blending (McGuire and Bavoil 2013) takes the weight from depth. Stochastic transparency (Enderton et al.
// 2010) takes it from an estimate of how much of the fragment shows, and that scaling is its alpha correction.
#pragma once

#include "kernels/abuffer/method.h"

namespace warpline::abuffer {

inline constexpr u32 samples_per_round = 8;

// For each sample, the nearest fragment that covers it.
struct alignas(16) SampledLayers {
  i64 nearest[samples_per_round];
};

// A fragment covers each sample with the probability of its alpha, independently of all other fragments.
struct SampleLayers {
  static constexpr bool shades = true;
  using State = SampledLayers;
  SampledLayers* sampled;
  AnyColors colors;
  u32 seed;

  static WL_DEVICE u32 mixed(u32 bits) {
    bits = (bits ^ bits >> 16) * 0x85EBCA6BU;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35U;
    return bits ^ bits >> 16;
  }

  WL_DEVICE State load(u32 pixel, bool resumes) const {
    if (resumes) return sampled[pixel];
    State state;
    for (i64& layer : state.nearest) layer = farthest_layer;
    return state;
  }

  // The samples' thresholds are stratified, and dealt out from a random start by a random odd step.
  WL_DEVICE void add(State& state, const Pixel& pixel, Layer layer) const {
    const u32 random = mixed(mixed(mixed(seed + 0x9E3779B9U) ^ pixel.index) ^ layer.id());
    const float covered = colors(pixel, layer).a * samples_per_round - static_cast<float>(random >> 16) * 0x1p-16F;
    WL_UNROLL
    for (u32 sample = 0; sample < samples_per_round; ++sample) {
      const u32 stratum = (sample * (random | 1) + (random >> 8)) % samples_per_round;
      if (static_cast<float>(stratum) < covered) state.nearest[sample] = greatest(state.nearest[sample], layer.bits);
    }
  }

  WL_DEVICE void store(u32 pixel, const State& state) const { sampled[pixel] = state; }
};

struct Accumulate {
  static constexpr bool shades = true;
  struct State {
    SampledLayers sampled;
    vec4 sum;
    float transmittance;
  };
  const SampledLayers* sampled;  // null for weights by depth
  raster::Plane<Aligned4> sums;
  raster::Plane<float> transmittances;  // empty after the first round
  AnyColors colors;

  WL_DEVICE State load(u32 pixel, bool resumes) const {
    return {sampled != nullptr ? sampled[pixel] : SampledLayers{}, sums.load(pixel, resumes).value,
            transmittances.load(pixel, resumes)};
  }

  WL_DEVICE void add(State& state, const Pixel& pixel, Layer layer) const {
    u32 showing = 0;
    for (const i64 nearest : state.sampled.nearest) showing += layer.bits >= nearest ? 1 : 0;
    if (all_of(showing == 0, transmittances.samples == nullptr)) return;
    const vec4 color = colors(pixel, layer);
    const float depth = layer.depth();
    state.sum +=
        color * (sampled != nullptr ? static_cast<float>(showing) : greatest(1e-2F, 3e3F * depth * depth * depth));
    state.transmittance *= 1 - color.a;
  }

  WL_DEVICE void store(u32 pixel, const State& state) const {
    sums.store(pixel, {state.sum});
    transmittances.store(pixel, state.transmittance);
  }
};

struct ScaleToCoverage {
  const Aligned4* sums;
  const float* transmittances;
  Picture picture;

  WL_DEVICE void operator()(size_t pixel) const {
    const vec4 sum = Aligned4(sums[pixel]).value;
    picture.store(static_cast<u32>(pixel), sum.a > 1e-30F ? sum * ((1 - transmittances[pixel]) / sum.a) : vec4(0));
  }
};

}  // namespace warpline::abuffer
