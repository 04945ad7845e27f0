// Hands each pixel's fragments to a resolver, nearest first, however many there are. Keep one for each resolve of a
// frame: it remembers what that needed. Its template holds kernels, so include it from a .cu file.
#pragma once

#include "kernels/abuffer/stored.h"
#include "pipelines/abuffer/parts.h"
#include "pipelines/abuffer/segment_sorter.h"
#include "pipelines/raster/rasterizer.h"

namespace warpline {

// One sample of each pixel, ready for fine raster. The frame has fewer than 2^31 pixels.
struct TransparentLayers {
  TiledFrame tiles;
  abuffer::Occluders occluders{};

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
    const simt::Buffer<u32> counts = prepare_counts(stream, layers, on_chip);
    if (on_chip) {
      layers.tiles.for_each_batch([&](const raster::Queues& queues, bool /*resumes*/, ScratchPlan::Load expected) {
        const u32 background = least(queues.bin_count, stream.device().processors());
        stream.launch(
            "abuffer.tiles", background + expected.bins * 32,
            abuffer::ResolveTiles<Resolver>{frame, queues, layers.occluders, resolver, counts.data(), background});
      });
    }
    store_in_parts(stream, layers, counts, [&](const abuffer::Stored& stored) {
      using Kernel = abuffer::ResolveStored<Resolver>;
      stream.launch("abuffer.resolve", divide_up(stored.part.end - stored.part.first, Kernel::threads),
                    Kernel{frame, stored, resolver, on_chip});
    });
  }

  // Each pixel's fragments.
  static void count(simt::Stream& stream, const TransparentLayers& layers, u32* counts);
  // Adds to `total`.
  static void sum(simt::Stream& stream, const u32* counts, u32 pixels, u64* total);

 private:
  // Of the pixels to store: all, or those that the tiles' kernel will leave out. Empty until a frame has had one.
  simt::Buffer<u32> prepare_counts(simt::Stream& stream, const TransparentLayers& layers, bool on_chip);
  void store_in_parts(simt::Stream& stream, const TransparentLayers& layers, const simt::Buffer<u32>& counts,
                      const std::function<void(const abuffer::Stored&)>& resolve_part);

  bool has_deep_pixels_ = false;
  Parts parts_;
  SegmentSorter sorter_;
};

}  // namespace warpline
