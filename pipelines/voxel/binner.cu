#include <utility>

#include "kernels/voxel/bin.h"
#include "pipelines/voxel/binner.h"
#include "pipelines/voxel/policy.h"

namespace warpline {

// For a first frame, in which a replay would cost more than the memory does.
void Binner::guess_capacities(const Job& job) {
  measured_parcels_ = parcels(job.primitives, job.tiling.size);
  const std::tuple key(job.primitives, job.tiling.size, job.is_direct());
  if (std::exchange(guessed_for_, key) == key) return;
  const u64 primitives = job.is_direct() ? 0 : least<u64>(job.primitives, 1 << 28);
  const ivec3 tiles = job.tiling.tiles;
  const u64 faces = primitives != 0 ? 2 * (tiles.x * tiles.y + tiles.y * tiles.z + tiles.z * tiles.x) : 0;
  const u64 spare = least<u64>(primitives, raster::cluster_primitives) * simt::queue_shards;
  records_ = parcels_ = entries_ = tasks_ = 0;
  follow_demand(records_, primitives + spare, "triangles");
  follow_demand(parcels_, primitives / 8 + faces / 4 + spare, "parcels");
  follow_demand(entries_, 2 * primitives + 4 * faces, "tile entries");
  follow_demand(tasks_, least<u64>(4 * faces, job.tiling.count()) + primitives / 128, "tasks");
}

Binner::Bins Binner::bin(simt::Stream& stream, const Job& job, const LaunchSetup& launch_setup) {
  guess_capacities(job);
  Bins bins{.counters = stream.allocate<voxel::Counters>(1)};
  const auto allocate = [&]<class T>(T*& pointer, size_t count) {
    pointer = static_cast<T*>(bins.memory.emplace_back(stream.allocate<T>(count).memory()).get());
  };
  voxel::Queues& queues = bins.queues;
  queues = {.tiling = job.tiling,
            .projects_along_z = job.projects_along_z,
            .counters = bins.counters.data(),
            .record_queue = {&bins.counters.data()->records, records_},
            .parcel_queue = {&bins.counters.data()->parcels, parcels_},
            .entry_capacity = entries_,
            .task_capacity = tasks_,
            .task_entries = job.task_entries};
  const size_t tiles = job.is_direct() ? 0 : divide_up(job.tiling.count(), 4U) * 4;
  allocate(queues.records, records_);
  allocate(queues.reaches, job.is_direct() ? 0 : records_);
  allocate(queues.parcels, parcels_);
  allocate(queues.lengths, tiles);
  allocate(queues.ends, tiles);
  allocate(queues.entries, entries_);
  allocate(queues.tasks, job.task_entries != 0 ? tasks_ + 1 : 0);

  clear(stream, "voxel.clear", {queues.counters, sizeof(voxel::Counters)}, {queues.lengths, tiles * sizeof(u32)},
        {job.direct.data(), job.direct.size() * sizeof(u32)});
  const u32 part_bits = voxel_policy::part_bits(job.meshes.frame.cluster_count, stream.device());
  launch_setup({job.meshes, queues, part_bits, voxel_policy::most_columns(job.primitives, part_bits)});
  if (!job.is_direct()) {
    constexpr u32 warps = simt::queue_shards;
    stream.launch_resident("voxel.bin.count", parcels_ / warps, voxel::CountParcels{queues});
    stream.launch("voxel.bin.place", divide_up(job.tiling.count(), voxel::PlaceLists::threads),
                  voxel::PlaceLists{queues, job.unwritten});
    stream.launch_resident("voxel.bin.fill", parcels_ / warps + records_ / voxel::FillLists::threads + 1,
                           voxel::FillLists{queues, job.unwritten});
  }

  stream.check(bins.counters, [this, direct = job.is_direct()](const std::vector<voxel::Counters>& read) {
    const voxel::Counters& counted = read[0];
    if (direct) measured_parcels_ = static_cast<u32>(least<u64>(counted.parcels.demand(), ~0U));
    const bool queued = all_of(follow_demand(records_, counted.records.demand(), "triangles in tiles"),
                               follow_demand(parcels_, counted.parcels.demand(), "parcels"));
    if (direct) return queued;
    // After an overflow in setup, these two have not seen everything.
    const u64 entries = queued ? counted.entries : greatest<u64>(entries_, u64{2} * records_ + u64{16} * parcels_);
    const u64 tasks = queued ? counted.tasks : greatest<u64>(tasks_, entries / 8);
    return all_of(queued, follow_demand(entries_, entries, "pairs of a triangle and a tile"),
                  follow_demand(tasks_, tasks, "tasks"));
  });
  return bins;
}

}  // namespace warpline
