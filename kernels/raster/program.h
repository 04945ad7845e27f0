// The fine-raster target of the whole programmable pipeline: stencil test, depth test, fragment shader and blend
// shader, for each fragment in input order.
#pragma once

#include "kernels/raster/visibility.h"

namespace warpline::raster {

// A bit each for passing when less, when equal and when greater. For depth, less is nearer.
enum class Compare : u8 { never, less, equal, less_equal, greater, not_equal, greater_equal, always };

WL_DEVICE bool passes(Compare test, i32 value, i32 stored) {
  return (static_cast<u32>(test) >> (static_cast<u32>(value >= stored) + static_cast<u32>(value > stored)) & 1) != 0;
}

enum class StencilOp : u8 { keep, zero, replace, increment, decrement, invert, increment_wrap, decrement_wrap };

struct StencilOps {
  StencilOp fail = StencilOp::keep, depth_fail = StencilOp::keep, pass = StencilOp::keep;
};

struct Stencil {
  Compare test = Compare::always;  // of the reference against the stored value
  u8 reference = 0, read_mask = 255, write_mask = 255;
  StencilOps front, back;

  WL_DEVICE u32 apply(StencilOp op, u32 stored) const {
    u32 value = stored;
    switch (op) {
      case StencilOp::keep: break;
      case StencilOp::zero: value = 0; break;
      case StencilOp::replace: value = reference; break;
      case StencilOp::increment: value = least(stored + 1, 255U); break;
      case StencilOp::decrement: value = greatest(stored, 1U) - 1; break;
      case StencilOp::invert: value = ~stored; break;
      case StencilOp::increment_wrap: value = stored + 1; break;
      case StencilOp::decrement_wrap: value = stored - 1; break;
    }
    return (value & write_mask) | (stored & ~u32{write_mask});
  }
};

// One value for each sample. It starts as `backdrop`, or without one as `clear`, and is kept only if `samples` is set.
// A program may have any type with the same `Value`, `load` and `store`, for example to write several arrays.
template <class T>
struct Plane {
  using Value = T;
  T* samples = nullptr;
  const T* backdrop = nullptr;
  T clear{};
  u32 backdrop_shift = 0;  // log2 of how many samples share one value of the backdrop

  WL_DEVICE T load(size_t sample, bool resumes) const {
    if (resumes && samples != nullptr) return samples[sample];
    return backdrop != nullptr ? backdrop[sample >> backdrop_shift] : clear;
  }

  WL_DEVICE void store(size_t sample, const T& value) const {
    if (samples != nullptr) simt::store_streaming(samples + sample, value);
  }
};

struct DepthStencil {
  Compare depth_test = Compare::less;
  bool depth_write = true;
  Stencil stencil;
  Plane<DepthKey> keys;
  Plane<u8> stencils;  // the stencil is off unless this has samples

  WL_DEVICE bool used() const {
    return depth_test != Compare::always || keys.samples != nullptr || stencils.samples != nullptr;
  }
};

template <class VertexShader, class FragmentShader, class BlendShader, class Colors>
struct Program {
  VertexShader vertex;
  FragmentShader fragment;
  BlendShader blend;
  Colors colors;
  DepthStencil depth_stencil;
  bool per_sample = false;  // shade each sample, not each pixel
};

// `Tests` is false where there is neither depth nor stencil to test or write.
template <bool Multisampled, bool Tests, class Shaders>
struct ProgramTarget {
  static constexpr bool multisampled = Multisampled;
  static constexpr bool hides = false;
  static constexpr u32 blocks_per_processor = Tests ? 4 : 7;
  static constexpr u32 capacity = sample_capacity<Multisampled>;

  struct Sample {
    typename decltype(Shaders::colors)::Value color;
    DepthKey key;
    u32 stencil;
  };
  struct Pixel {
    Sample samples[capacity];
  };
  using Prepared = PrimitiveShading<decltype(Shaders::vertex), decltype(Shaders::fragment)>;

  Shaders program;

  static WL_DEVICE u32 samples(const Frame& frame) { return sample_count<Multisampled>(frame.sampling); }

  WL_DEVICE Pixel load(const Frame& frame, size_t at, bool resumes) const {
    Pixel pixel{};
    WL_UNROLL
    for (u32 i = 0; i < capacity; ++i) {
      if (i >= samples(frame)) break;
      const size_t sample = at * samples(frame) + i;
      pixel.samples[i].color = program.colors.load(sample, resumes);
      if constexpr (Tests) {
        pixel.samples[i].key = program.depth_stencil.keys.load(sample, resumes);
        pixel.samples[i].stencil = program.depth_stencil.stencils.load(sample, resumes);
      }
    }
    return pixel;
  }

  WL_DEVICE void store(const Frame& frame, size_t at, const Pixel& pixel) const {
    WL_UNROLL
    for (u32 i = 0; i < capacity; ++i) {
      if (i >= samples(frame)) break;
      const size_t sample = at * samples(frame) + i;
      program.colors.store(sample, pixel.samples[i].color);
      if constexpr (Tests) {
        program.depth_stencil.keys.store(sample, pixel.samples[i].key);
        program.depth_stencil.stencils.store(sample, static_cast<u8>(pixel.samples[i].stencil));
      }
    }
  }

  WL_DEVICE u32 farthest(const Frame& frame, const Pixel& pixel) const {
    const DepthStencil& state = program.depth_stencil;
    const bool farther_passes = passes(state.depth_test, 1, 0);
    if (!Tests || farther_passes || state.stencils.samples != nullptr) return 0;
    return farthest_of<Multisampled>(frame, [&](u32 sample) { return pixel.samples[sample].key; });
  }

  WL_DEVICE void prepare(const Frame& frame, const Triangle& triangle, uvec3 near, Prepared& prepared) const {
    prepared.prepare(frame, program.vertex, program.fragment, triangle.id, near);
    prepared.front = triangle.front;
  }

  WL_DEVICE void merge(const Frame& frame, Pixel& pixel, const Hit<capacity>& hit, const Prepared& prepared) const {
    // Conservative coverage takes this target even with one sample.
    if (Multisampled && samples(frame) == 1) return merge_samples<1>(frame, pixel, hit, prepared);
    merge_samples<capacity>(frame, pixel, hit, prepared);
  }

  template <u32 Most>
  WL_DEVICE void merge_samples(const Frame& frame, Pixel& pixel, const Hit<capacity>& hit,
                               const Prepared& prepared) const {
    const DepthStencil& state = program.depth_stencil;
    const bool stencils = Tests && state.stencils.samples != nullptr;
    const u32 read_mask = state.stencil.read_mask;
    // Leaving the loop costs as much as a test, so it is tried only once.
    const auto for_each_sample = [&](auto visit) {
      WL_UNROLL
      for (u32 i = 0; i < Most; ++i) {
        if (i == 4 && samples(frame) <= 4) break;
        visit(i, hit.keys[i], pixel.samples[i]);
      }
    };
    const auto samples_that = [&](auto pass) {
      u32 bits = 0;
      for_each_sample(
          [&](u32 i, DepthKey key, const Sample& sample) { bits |= static_cast<u32>(pass(key, sample)) << i; });
      return bits;
    };
    const u32 covered = samples_that([](DepthKey key, const Sample& /*sample*/) { return key >= 0; });
    u32 depth_passed = ~0U, stencil_passed = ~0U;
    if (Tests && (!Multisampled || state.depth_test != Compare::always)) {
      const auto far = [](DepthKey key) { return ~static_cast<i32>(key >> 32); };
      depth_passed = samples_that(
          [&](DepthKey key, const Sample& sample) { return passes(state.depth_test, far(key), far(sample.key)); });
    }
    if (stencils) {
      stencil_passed = samples_that([&](DepthKey /*key*/, const Sample& sample) {
        return passes(state.stencil.test, state.stencil.reference & read_mask, sample.stencil & read_mask);
      });
    }
    // A sample that fails can still change the stencil, unless the shader discards it.
    u32 pending = covered & hit.coverage & (stencils ? ~0U : depth_passed);
    const bool per_sample = Multisampled && program.per_sample;
    while (pending != 0) {
      const u32 first = Most > 1 ? lowest_bit(pending) : 0;
      u32 coverage = per_sample ? 1U << first : pending;
      pending = per_sample ? pending ^ coverage : 0;
      DepthKey key = hit.keys[0];
      WL_UNROLL
      for (u32 i = 1; i < Most; ++i) key = i == first ? hit.keys[i] : key;
      const auto output = prepared.shade(program.fragment, frame, hit.pixel,
                                         per_sample ? frame.sampling.offset(first) : ivec2(0), key, coverage);
      if (stencils) {
        const StencilOps ops = prepared.front ? state.stencil.front : state.stencil.back;
        for_each_sample([&](u32 i, DepthKey /*key*/, Sample& sample) {
          if ((coverage >> i & 1) == 0) return;
          const StencilOp after_stencil = (depth_passed >> i & 1) != 0 ? ops.pass : ops.depth_fail;
          sample.stencil =
              state.stencil.apply((stencil_passed >> i & 1) != 0 ? after_stencil : ops.fail, sample.stencil);
        });
      }
      for_each_sample([&, passed = coverage & stencil_passed & depth_passed](u32 i, DepthKey own, Sample& sample) {
        if ((passed >> i & 1) == 0) return;
        if (Tests && state.depth_write) sample.key = own;
        program.blend(sample.color, output);
      });
    }
  }
};

}  // namespace warpline::raster
