#include "kernels/abuffer/fill.h"
#include "kernels/simt/algorithms.h"
#include "pipelines/abuffer/abuffer.h"

namespace warpline {

using namespace abuffer;

namespace {

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes the counts.
void capture(simt::Stream& stream, std::string_view name, const TransparentLayers& layers, u32* counts,
             const Stored& stored) {
  const TiledFrame& tiles = layers.tiles;
  tiles.for_each_batch([&](const raster::Queues& queues, bool /*resumes*/, ScratchPlan::Load expected) {
    stream.launch(name, expected.bins * 32,
                  Capture{tiles.frame, queues, layers.occluders, counts, stored, !tiles.is_one_batch()});
  });
}

}  // namespace

u32 TransparentLayers::pixel_count() const {
  if (tiles.frame.pixel_count() >> 31 != 0)
    throw std::length_error("transparency takes fewer than 2^31 pixels a frame");
  return static_cast<u32>(tiles.frame.pixel_count());
}

void ABuffer::count(simt::Stream& stream, const TransparentLayers& layers, u32* counts) {
  stream.for_each("abuffer.clear", layers.pixel_count(), Fill<u32>{counts});
  capture(stream, "abuffer.count", layers, counts, {});
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes the total.
void ABuffer::sum(simt::Stream& stream, const u32* counts, u32 pixels, u64* total) {
  stream.launch("abuffer.scan", divide_up(pixels, SumCounts::threads * SumCounts::share),
                SumCounts{counts, pixels, total});
}

simt::Buffer<u32> ABuffer::prepare_counts(simt::Stream& stream, const TransparentLayers& layers, bool on_chip) {
  const u32 pixels = layers.pixel_count();
  if (on_chip && !has_deep_pixels_) {
    stream.check(layers.tiles.counters, [this](const std::vector<raster::Counters>& seen) {
      has_deep_pixels_ = seen[0].fine_flag != 0;
      return !has_deep_pixels_;
    });
    return {};
  }
  auto counts = stream.allocate<u32>(pixels);
  if (!on_chip) count(stream, layers, counts.data());
  return counts;
}

void ABuffer::store_in_parts(simt::Stream& stream, const TransparentLayers& layers, const simt::Buffer<u32>& counts,
                             const std::function<void(const Stored&)>& resolve_part) {
  if (counts.size() == 0) return;
  const std::vector<Part> parts = parts_.plan(stream, counts, 2 * sizeof(u32));
  const auto keys = stream.allocate<u32>(Parts::largest_capacity(parts)), payloads = stream.allocate<u32>(keys.size());
  const auto offsets = stream.allocate<u32>(counts.size() + 1);
  for (const Part& part : parts) {
    const u32 pixels = part.end - part.first;
    const Stored stored{part, offsets.data(), {keys.data(), payloads.data()}};
    sum(stream, counts.data() + part.first, pixels, part.fragments);
    simt::exclusive_sum(stream, "abuffer.scan", counts.data() + part.first, offsets.data() + 1, pixels);
    capture(stream, "abuffer.capture", layers, counts.data(), stored);
    sorter_.sort(stream, {offsets.data(), pixels, stored.items, stored.items, part.capacity, Ties::by_payload, false});
    resolve_part(stored);
  }
}

}  // namespace warpline
