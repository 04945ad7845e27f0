// Hands each pixel's fragments to a resolver, nearest first, however many there are. Keep one for each resolve of a
// frame: it remembers what that needed. Its template holds kernels, so include it from a .cu file.
#pragma once

#include "kernels/abuffer/stored.h"
#include "pipelines/abuffer/parts.h"
#include "pipelines/abuffer/segment_sorter.h"
#include "pipelines/raster/rasterizer.h"

namespace warpline {

// One sample of each pixel, ready for fine raster.
struct TransparentLayers {
  TiledFrame tiles;
  abuffer::Occluders occluders{};

  // Throws if they are too many to number.
  u32 pixel_count() const;
};

// `on_chip` stores only what does not fit there.
enum class Storage : u8 { on_chip, device_memory };

class ABuffer {
 public:
  // kernels/abuffer/on_chip.h says what a resolver is.
  template <class Resolver>
  void resolve(simt::Stream& stream, const TransparentLayers& layers, const Resolver& resolver,
               Storage storage = Storage::on_chip) {
    const raster::Frame& frame = layers.tiles.frame;
    const bool on_chip = storage == Storage::on_chip && layers.tiles.is_one_batch();
    const ToStore to_store = on_chip ? expect_deep_pixels(stream, layers) : ToStore{count(stream, layers)};
    if (on_chip) {
      layers.tiles.for_each_batch([&](const raster::Queues& queues, bool /*resumes*/, ScratchPlan::Load expected) {
        const u32 background = least(queues.bin_count, stream.device().processors());
        stream.launch("abuffer.tiles", background + expected.bins * 32,
                      abuffer::ResolveTiles<Resolver>{{frame, queues, layers.occluders},
                                                      resolver,
                                                      to_store.counts.data(),
                                                      to_store.tiles.data(),
                                                      background});
      });
    } else {
      stream.for_each_pixel("abuffer.resolve", frame.size,
                            abuffer::ResolveEmpty<Resolver>{frame, to_store.counts.data(), resolver});
    }
    store_in_parts(stream, layers, to_store, [&](const abuffer::Stored& stored) {
      using Kernel = abuffer::ResolveStored<Resolver>;
      const u32 pixels_per_warp = on_chip ? 1 : simt::warp_size;
      stream.launch("abuffer.resolve", divide_up(stored.segments, Kernel::warps * pixels_per_warp),
                    Kernel{frame, stored, resolver, pixels_per_warp});
    });
  }

  // Each pixel's fragments. A zero follows them in memory.
  static simt::Buffer<u32> count(simt::Stream& stream, const TransparentLayers& layers);
  // Adds all of those to the counter's `fragments`.
  static void sum(simt::Stream& stream, const simt::Buffer<u32>& counts, abuffer::PartCounters* counters);

 private:
  struct ToStore {
    simt::Buffer<u32> counts;   // of each pixel
    simt::Buffer<u32> tiles{};  // that have deep pixels, after their number; empty if all pixels are stored
  };

  // For the tiles' kernel to fill in. Both are empty until a frame has had a deep pixel.
  ToStore expect_deep_pixels(simt::Stream& stream, const TransparentLayers& layers);
  void store_in_parts(simt::Stream& stream, const TransparentLayers& layers, const ToStore& to_store,
                      const std::function<void(const abuffer::Stored&)>& resolve_part);

  bool has_deep_pixels_ = false;
  Parts parts_;
  SegmentSorter sorter_;
};

}  // namespace warpline
