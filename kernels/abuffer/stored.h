// The A-buffer in device memory, at 8 bytes a fragment: count, scan, capture, sort and resolve.
#pragma once

#include "kernels/abuffer/on_chip.h"
#include "kernels/abuffer/segments.h"

namespace warpline::abuffer {

// A part's fragments, as the segmented sort takes them: it puts the least key first, so depth is negated.
struct Stored {
  Part part;
  u32* offsets;  // from the part's first pixel
  Items items;

  WL_DEVICE void store(u32 slot, Layer layer) const {
    items.keys[slot] = bit_cast<u32>(-layer.depth());
    items.payloads[slot] = layer.tag();
  }
  WL_DEVICE Layer load(u32 slot) const {
    return Layer::of(fabsf(bit_cast<float>(items.keys[slot])), items.payloads[slot]);
  }
};

// Without offsets, adds each pixel's fragments to its count. With them, stores those of the part's pixels that have a
// count. Each offset then starts as its predecessor's final value, and is the pixel's cursor through all batches.
struct Capture {
  static constexpr u32 threads = tile_threads;
  static constexpr u32 blocks_per_processor = 8;
  using Shared = GatherSpace;
  raster::Frame frame;
  raster::Queues queues;
  Occluders occluders;
  u32* counts;
  Stored stored;
  // Which records are lost from a queue that is too small differs between runs, so such a batch must count as empty.
  bool is_rebuilt;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const bool stores = stored.offsets != nullptr;
    if (stores && block.index == 0 && block.thread == 0) stored.offsets[0] = 0;
    if (stores && stored.part.overflowed()) return;
    if (is_rebuilt && queues.counters->records.demand() > queues.record_capacity) return;
    for_each_tile(block, 0, shared, frame, queues, occluders, [&](const TileGather& tile) {
      const u32 pixel = tile.pixel.index;
      const bool open = tile.in_frame && (!stores || (stored.part.holds(pixel) && counts[pixel] != 0));
      if (!block.any(open)) return;
      u32* const tally = !open ? nullptr : stores ? stored.offsets + (pixel - stored.part.first + 1) : counts + pixel;
      const Room room{open ? *tally : 0, stores ? stored.part.capacity : 0};
      const u32 count = tile.gather<true>(open, room, [&](u32 slot, Layer layer) { stored.store(slot, layer); });
      if (count != 0) *tally = room.first + count;
    });
  }
};

struct SumCounts {
  static constexpr u32 threads = 256;
  static constexpr u32 share = 16;
  using Shared = simt::NoShared;
  const u32* counts;
  u32 pixels;
  u64* total;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    u32 low = 0, high = 0;  // halves, which cannot overflow
    WL_UNROLL
    for (u32 i = 0; i < share; ++i) {
      const u32 pixel = (block.index * share + i) * threads + block.thread;
      const u32 count = pixel < pixels ? counts[pixel] : 0;
      low += count & 0xFFFF;
      high += count >> 16;
    }
    const u64 sum = block.warp().sum(low) + (u64{block.warp().sum(high)} << 16);
    if (block.warp().lane == 0 && sum != 0) simt::atomic_add(total, sum);
  }
};

// A thread resolves a shallow pixel. For a deep one, a warp shades side by side, and its first lane adds in order.
template <class Resolver>
struct ResolveStored {
  static constexpr u32 threads = 256;
  static constexpr u32 warps = threads / simt::warp_size;
  static constexpr u32 blocks_per_processor = Resolver::is_light ? 4 : 2;
  static constexpr u32 per_lane = Resolver::is_light ? 4 : 1;
  struct Batch {
    typename Resolver::Shaded shaded[per_lane * simt::warp_size];
    Layer layers[per_lane * simt::warp_size];
  };
  struct Shared {
    Batch of_warp[warps];
    u32 deep_pixels[threads];
    u32 deep_count;
  };
  raster::Frame frame;
  Stored stored;
  Resolver resolver;
  bool skips_empty;  // they have been resolved on chip

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (stored.part.overflowed()) return;
    const u32 own = block.index * threads + block.thread;
    const bool exists = own < stored.part.end - stored.part.first;
    const Span span = exists ? span_of(own) : Span{};
    const bool is_deep = span.length > deepest_for_thread;
    if (all_of(exists, !is_deep, any_of(span.length != 0, !skips_empty))) {
      resolve_pixel(resolver, pixel_of(own), span.length, [&](u32 i) { return stored.load(span.first + i); });
    }
    if (block.thread == 0) shared.deep_count = 0;
    if (!block.any(is_deep)) return;
    if (is_deep) shared.deep_pixels[simt::atomic_add(&shared.deep_count, 1)] = own;
    block.sync();
    for (u32 turn = block.warp_index; turn < shared.deep_count; turn += warps) {
      resolve_deep(block.warp(), shared.of_warp[block.warp_index], shared.deep_pixels[turn]);
    }
  }

  WL_DEVICE Span span_of(u32 own) const { return {stored.offsets[own], stored.offsets[own + 1] - stored.offsets[own]}; }
  WL_DEVICE Pixel pixel_of(u32 own) const { return Pixel::numbered(frame, stored.part.first + own); }

  WL_DEVICE void resolve_deep(const simt::Warp& warp, Batch& batch, u32 own) const {
    constexpr u32 size = per_lane * simt::warp_size;
    const Span span = span_of(own);
    const Pixel pixel = pixel_of(own);
    Layer next[per_lane];
    const auto load = [&](u32 first) {
      WL_UNROLL
      for (u32 i = 0; i < per_lane; ++i) {
        next[i] = stored.load(span.first + least(first + i * simt::warp_size + warp.lane, span.length - 1));
      }
    };
    load(0);
    auto state = resolver.begin(pixel);
    for (u32 first = 0; first < span.length; first += size) {
      typename Resolver::Shaded shaded[per_lane];
      WL_UNROLL
      for (u32 i = 0; i < per_lane; ++i) shaded[i] = resolver.shade(pixel, next[i]);
      WL_UNROLL
      for (u32 i = 0; i < per_lane; ++i) {
        batch.layers[i * simt::warp_size + warp.lane] = next[i];
        batch.shaded[i * simt::warp_size + warp.lane] = shaded[i];
      }
      load(first + size);
      warp.sync();
      if (warp.lane == 0) add_batch(state, pixel, batch, least(size, span.length - first));
      warp.sync();
    }
    if (warp.lane == 0) resolver.end(pixel, state);
  }

  template <class State>
  WL_DEVICE void add_batch(State& state, const Pixel& pixel, const Batch& batch, u32 count) const {
    constexpr u32 together = Resolver::is_light ? 16 : 2;  // so that their loads overlap
    const auto add = [&](u32 i) { resolver.add(state, pixel, batch.layers[i], batch.shaded[i]); };
    u32 done = 0;
    for (; done + together <= count; done += together) {
      WL_UNROLL
      for (u32 i = 0; i < together; ++i) add(done + i);
    }
    WL_NO_UNROLL
    for (; done < count; ++done) add(done);
  }
};

}  // namespace warpline::abuffer
