// Ragan-Kelley et al., "Decoupled Sampling for Graphics Pipelines", 2011, deferred as by Liktor and Dachsbacher, 2012.
// A visible sample maps to the pixel that shows its point of the triangle at the middle of the exposure. Each such
// pair of triangle and pixel is shaded once, however many samples see it.
#pragma once

#include "kernels/image/sampling.h"
#include "kernels/motion/moments.h"
#include "kernels/simt/atomic.h"
#include "kernels/simt/marked.h"

namespace warpline::motion {

// Never 0. Its colour depends on nothing else, so it does not matter which sample asks first.
struct ShadingPoint {
  static constexpr i32 margin = 16384;  // how far outside the frame a pixel may be
  u64 bits;

  static WL_DEVICE ShadingPoint shared(u32 id, ivec2 pixel) {
    return {u64{id + 1} << 32 | static_cast<u32>(pixel.y + margin) << 16 | static_cast<u32>(pixel.x + margin)};
  }
  // For a sample that is shaded where and when it was taken.
  static WL_DEVICE ShadingPoint alone(u32 id, u32 key_index) { return {u64{1} << 63 | u64{id + 1} << 32 | key_index}; }

  WL_DEVICE bool is_alone() const { return bits >> 63 != 0; }
  WL_DEVICE u32 id() const { return (bits >> 32 & 0x7FFFFFFF) - 1; }
  WL_DEVICE u32 key_index() const { return static_cast<u32>(bits); }
  WL_DEVICE ivec2 pixel() const { return ivec2(bits & 0xFFFF, bits >> 16 & 0xFFFF) - margin; }
};

// A hash table that first tries a pixel's own slots, so that neighbours are shaded together.
struct ShadingTable {
  static constexpr u32 none = ~0U;
  static constexpr i32 side = 16;  // of the squares of pixels whose slots lie together
  u64* points;
  ivec2 size;
  u32 ways;  // slots for each pixel; a power of two, from 4
  u32* is_full;

  WL_DEVICE ivec2 squares() const { return (size + side - 1) / side; }
  WL_DEVICE u32 capacity() const { return squares().x * squares().y * side * side * ways; }

  WL_DEVICE u32 slot_for(ShadingPoint point, ivec2 near) const {
    const glm::uvec2 pixel(glm::clamp(near, ivec2(0), size - 1)), square = pixel / u32{side},
                                                                  within = pixel % u32{side};
    const u32 home = (((square.y * squares().x + square.x) * side + within.y) * side + within.x) * ways;
    u32 random = sampling::hash(point.id(), point.key_index());
    WL_NO_UNROLL
    for (u32 probe = 0; probe < 64; ++probe) {
      if (probe >= 4) random = sampling::hash(random + probe);
      const u32 slot = probe < 4 ? home + ((random + probe) & (ways - 1)) : u64{random} * capacity() >> 32;
      if (simt::claim(points + slot, point.bits) == point.bits) return slot;
    }
    simt::raise_flag(is_full);
    return none;
  }
};

struct FindShadingPoints {
  static constexpr u32 blocks_per_processor = 4;
  Moments moments;
  const raster::DepthKey* keys;
  ShadingTable table;
  bool decouples;
  u32* slots;  // for each sample, each pixel's

  WL_DEVICE bool holds(const raster::Draw& draw, u32 id) const {
    return id >= draw.first_id && (draw.index + 1 == moments.frame.draw_count || id < (&draw)[1].first_id);
  }

  // False where the middle of the exposure sees the point from behind, or too small to stand for it.
  WL_DEVICE bool find_central(const ClipTriangle& central, const ClipTriangle& seen, ivec2& pixel) const {
    const vec3 weights = seen.weights_at(moments.to_clip(vec2(pixel) + 0.5F));
    const float turn = seen.weighted(weights).w;
    const vec4 point = central.weighted(weights);
    const float scale = 1 / point.w, nearer = turn * scale;
    const vec2 projected = vec2(point) * scale, position = glm::floor(moments.to_pixels(projected));
    const float area = central.weighted(central.weights_at(projected)).w / turn * nearer * nearer * nearer;
    constexpr float low = -ShadingPoint::margin, high = 65535 - ShadingPoint::margin;
    if (!all_of(nearer > 0, area > 0.25F, position.x > low, position.y > low, position.x < high, position.y < high)) {
      return false;
    }
    pixel = ivec2(position);
    return true;
  }

  WL_DEVICE void operator()(uvec3 at) const {
    const ivec2 pixel(at);
    const u32 first_moment = moments.run_of(pixel) * moments.samples;
    const raster::Draw* draw = nullptr;
    i32 last_id = -1;
    mat3 corners;
    ClipTriangle central;
    for (u32 sample = 0; sample < moments.samples; ++sample) {
      const u32 moment = first_moment + sample, index = moments.key_index(moment, pixel >> moments.tile_bits);
      u32 slot = ShadingTable::none;
      if (const i32 id = raster::id_of(keys[index]); id >= 0) {
        if (id != last_id) {
          if (draw == nullptr || !holds(*draw, id)) draw = &moments.frame.draw_of_id(0, id);
          corners = corners_of(*draw, id);
          central = ClipTriangle::of(draw->clip_from_object, corners);
          last_id = id;
        }
        ivec2 shaded = pixel;
        const bool shares =
            decouples && find_central(central, ClipTriangle::of(moments.transform(moment, *draw), corners), shaded);
        slot = table.slot_for(shares ? ShadingPoint::shared(id, shaded) : ShadingPoint::alone(id, index), shaded);
      }
      slots[moments.frame.index_of({at.x, at.y, sample})] = slot;
    }
  }
};

struct ShadePoints {
  static constexpr u32 threads = 256, slots = 4096;
  static constexpr u32 blocks_per_processor = 3;
  using Shared = simt::Marked<threads, slots>;
  Moments moments;
  ShadingTable table;
  shading::MaterialShader shader;
  Aligned4* colors;  // for each slot
  u32* count;

  WL_DEVICE vec4 shade(ShadingPoint point) const {
    const raster::Draw& draw = moments.frame.draw_of_id(0, point.id());
    const mat4* transform = &draw.clip_from_object;
    ivec2 pixel = point.pixel();
    if (point.is_alone()) {
      const u32 row = point.key_index() / moments.tiles.x, moment = row / moments.tiles.y;
      transform = &moments.transform(moment, draw);
      pixel =
          moments.pixel_of(ivec2(point.key_index() % moments.tiles.x, row % moments.tiles.y), moment / moments.samples);
    }
    auto fragment =
        shading::SurfacePoint(moments.frame, shader.scene, draw, *transform, point.id(), uvec3(pixel, 0), ivec2(0))
            .fragment;
    return shader(fragment);
  }

  WL_DEVICE void operator()(simt::Block& block, Shared& marked) const {
    const u32 first = block.index * slots;
    marked.for_each(
        block, [&](u32 item) { return first + item < table.capacity() && table.points[first + item] != 0; },
        [&](u32 item) { colors[first + item] = {shade({table.points[first + item]})}; });
    if (block.thread == 0) simt::accumulate(count, marked.count);
  }
};

struct AverageShadingPoints {
  const u32* slots;
  const Aligned4* colors;
  size_t pixels;
  u32 samples;
  vec4 background;
  Aligned4* out;

  WL_DEVICE void operator()(size_t pixel) const {
    vec4 sum(0);
    for (u32 sample = 0; sample < samples; ++sample) {
      const u32 slot = slots[sample * pixels + pixel];
      sum += slot == ShadingTable::none ? background : Aligned4(colors[slot]).value;
    }
    out[pixel] = {sum / static_cast<float>(samples)};
  }
};

}  // namespace warpline::motion
