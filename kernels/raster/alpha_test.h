// Tests one fragment of an alpha-masked triangle, and draws what is kept into the keys.
#pragma once

#include "kernels/raster/queues.h"
#include "kernels/raster/shaders.h"
#include "kernels/simt/atomic.h"

namespace warpline::raster {

struct alignas(16) MaskedFragment {
  u32 record, view, coverage;
  u16 column, row;
};

// The first fragments are `deferred` to a launch of this, a thread each. Otherwise a frame with few would wait for the
// warp that found the most. `Cutout` is a fragment shader that only discards, and has `keeps_all(id, draw)`.
template <class VertexShader, class Cutout>
struct TestAlpha {
  Frame frame;
  Queues queues;
  DepthKey* keys;
  VertexShader vertex_shader;
  Cutout cutout;
  MaskedFragment* deferred;
  u32 deferred_capacity;

  WL_DEVICE u32* deferred_count() const { return &queues.counters->fine_flag; }

  WL_DEVICE void operator()(size_t index) const {
    if (index < *deferred_count()) draw<true>(deferred[index]);
  }

  template <bool Multisampled>
  WL_DEVICE void draw(MaskedFragment fragment) const {
    const Triangle triangle = queues.records.load(fragment.record).triangle();
    const Outline& t = triangle.outline;
    const uvec3 pixel(fragment.column, fragment.row, fragment.view);
    const vec2 offset(centre_of(pixel) - t.a);
    const DepthKey central = depth_key(triangle.plane.at(offset), ~triangle.id);
    u32 coverage = fragment.coverage;
    if (!cutout.keeps_all(triangle.id, frame.draw_of_id(pixel.z, triangle.id))) {
      PrimitiveShading<VertexShader, Cutout> shading;
      // From the same pixel as in `Fine` with the usual tiles, so that alpha is rounded alike in every path.
      const ivec2 near = glm::max(t.low() >> subpixel_bits, ivec2(pixel) & ~ivec2(15, 7));
      shading.prepare(frame, vertex_shader, cutout, triangle.id, uvec3(near, pixel.z));
      shading.front = triangle.front;
      shading.shade(cutout, frame, pixel, ivec2(0), central, coverage);
    }
    if constexpr (!Multisampled) {
      simt::atomic_max(keys + frame.index_of(pixel), central, coverage != 0);
    } else {
      const vec2 range = triangle.depth_range();
      DepthKey* own_keys = keys + frame.index_of(pixel) * frame.sampling.samples;
      while (coverage != 0) {
        const u32 sample = take_highest_bit(coverage);
        float depth = triangle.plane.at(offset + vec2(frame.sampling.offset(sample)));
        if (frame.sampling.conservative) depth = clamped(depth, range.x, range.y);
        simt::atomic_max(own_keys + sample, depth_key(depth, ~triangle.id));
      }
    }
  }
};

}  // namespace warpline::raster
