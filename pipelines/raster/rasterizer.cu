#include "kernels/raster/bin.h"
#include "kernels/raster/bin_order.h"
#include "pipelines/raster/rasterizer.h"

namespace warpline {
namespace {

using namespace raster;  // NOLINT(google-build-using-namespace): every kernel below is from there.

int tune(const char* name, int fallback) { const char* v = getenv(name); return v ? atoi(v) : fallback; }  // TUNE

// Measured on an H100; docs/architecture.md gives the reasons.
struct Policy {
  // Above this many pixels for each primitive, clearing the keys costs more than drawing directly saves.
  u64 direct_pixels_per_primitive = tune("T_PPP", 64);
  i32 direct_size = tune("T_DIRECT", 16);
  // Clusters are split until setup has this share of the warps that the device holds, in percent.
  u32 setup_occupancy = tune("T_OCC", 40);
  u32 max_part_bits = tune("T_PARTS", 2);
  u32 busy_entries = tune("T_BUSY", 128);
  u32 clear_blocks_divisor = tune("T_CLEAR", 4);
  // Fine raster's blocks, as multiples of those that run at once.
  u32 fine_waves = tune("T_WAVES", 16), resumed_fine_waves = tune("T_RWAVES", 2);
  u32 bin_divisor = tune("T_BINDIV", 1);
};
#define policy Policy{}

using PlainSetup = Setup<PlainVertexShader, false>;

u32 choose_part_bits(simt::Device& device, u32 clusters) {
  const u32 warps = device.resident_blocks(simt::entry_of<PlainSetup>()) * (PlainSetup::threads / simt::warp_size);
  u32 bits = 0;
  while (bits < policy.max_part_bits && u64{clusters} * 100 << bits < u64{warps} * policy.setup_occupancy) ++bits;
  return bits;
}

template <class Kernel>
u64 blocks_for_warps(u64 warps) {
  return divide_up<u64>(warps, Kernel::threads / simt::warp_size);
}

void launch_bin_and_coarse(simt::Stream& stream, const Frame& frame, const Queues& queues, Batch batch, bool resumes) {
  stream.launch_resident("raster.bin.count", blocks_for_warps<CountBinEntries>(queues.parcel_capacity),
                         CountBinEntries{frame, queues});
  stream.launch("raster.bin.place", divide_up(queues.bin_count, PlaceBinLists::threads),
                PlaceBinLists{frame, queues, !resumes, policy.busy_entries});
  stream.launch_resident("raster.bin.fill", blocks_for_warps<FillBinLists>(queues.parcel_capacity),
                         FillBinLists{frame, queues});
  if (queues.arrivals != nullptr) {
    stream.launch("raster.bin.order", least(queues.bin_count, queues.entry_capacity / simt::warp_size),
                  OrderBinLists{queues, batch.units});
  }
  stream.launch_resident("raster.coarse", blocks_for_warps<Coarse>(queues.entry_capacity / simt::warp_size),
                         Coarse{frame, queues});
}

}  // namespace

DirectTarget Rasterizer::choose_direct(const Frame& frame, u64 primitives, Order order, DepthKey* keys) {
  const bool allowed = order == Order::any && frame.sampling.reach() == 0;
  if (!allowed || frame.pixel_count() > primitives * policy.direct_pixels_per_primitive) return {};
  return {keys, policy.direct_size};
}

void Rasterizer::launch_plain_setup(simt::Stream& stream, const Job& job, Batch batch, const Queues& queues) {
  launch_setup(stream, job, batch, queues, PlainVertexShader{});
}

u32 Rasterizer::fine_blocks(u64 all, u32 resident, bool resumes) {
  return static_cast<u32>(least<u64>(all, u64{resident} * (resumes ? policy.resumed_fine_waves : policy.fine_waves)));
}

void Rasterizer::run_batches(simt::Stream& stream, const Job& job, const LaunchSetup& setup, const LaunchFine& fine) {
  const Frame& frame = job.frame;
  const u32 part_bits = choose_part_bits(stream.device(), frame.cluster_count);
  const u32 units = frame.cluster_count << part_bits;
  plan_.fit(units, frame.bin_count(), job.order == Order::input, stream.scratch_budget());
  const u32 batches = greatest(divide_up(units, plan_.batch_units()), 1U);
  const auto counters = stream.allocate<Counters>(batches);
  auto [memory, queues] = plan_.allocate(stream);

  for (u32 index = 0; index < batches; ++index) {
    const u32 first = index * plan_.batch_units();
    const Batch batch{first, least(plan_.batch_units(), units - first), part_bits};
    const bool direct = job.direct.keys != nullptr;
    queues.counters = counters.data() + index;

    // Few blocks, so that setup finds room to start beside them.
    const Clear clear{queues.counters, queues.bin_cursors, queues.bin_count, job.direct.keys,
                      direct && index == 0 ? frame.pixel_count() : 0};
    const u64 clear_blocks = divide_up<u64>(greatest<u64>(clear.bin_count, clear.key_count / 2), Clear::threads);
    const u32 room = stream.device().resident_blocks(simt::entry_of<Clear>()) / policy.clear_blocks_divisor;
    stream.launch("raster.clear", static_cast<u32>(least<u64>(clear_blocks, room)), clear);
    setup(batch, queues);
    launch_bin_and_coarse(stream, frame, queues, batch, direct || index > 0);
    fine(queues, direct || index > 0);
  }
  stream.check(counters, [this](const std::vector<Counters>& seen) { return plan_.accept(seen); });
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernels write to all three.
void Rasterizer::measure(simt::Stream& stream, const Frame& frame, i32* fragments, i32* tile_entries, u64* totals) {
  const Job job{frame, Order::any};
  stream.for_each("statistics.clear", static_cast<size_t>(Statistic::count), ZeroTotals{{totals}});
  stream.launch("statistics.census", frame.cluster_count, Census{frame, {totals}});
  run_batches(
      stream, job, [&](Batch batch, const Queues& queues) { launch_plain_setup(stream, job, batch, queues); },
      [&](const Queues& queues, bool resumes) {
        if (frame.sampling.reach() != 0) {
          launch_fine(stream, job, queues, resumes, LoadTarget<true>{fragments, tile_entries});
        } else {
          launch_fine(stream, job, queues, resumes, LoadTarget<false>{fragments, tile_entries});
        }
        stream.for_each("statistics.bins", queues.bin_count, CountBinLists{queues, {totals}});
      });
  stream.for_each("statistics.sum", size_t{frame.size.y} * frame.size.z,
                  SumLoads{frame.size, fragments, tile_entries, {totals}});
}

}  // namespace warpline
