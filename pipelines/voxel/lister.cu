#include "kernels/simt/algorithms.h"
#include "pipelines/voxel/policy.h"
#include "pipelines/voxel/voxelizer.h"

namespace warpline {

VoxelLists VoxelLister::list(simt::Stream& stream, const VoxelSubject& subject, const BitGrid& surface,
                             const VertexStage& vertices) {
  const RankedGrid ranked = ranker_.rank(stream, surface);
  const u32 pairs = pairs_.value();
  const auto integers = [&](u32 columns, u32 rows) {
    return Array::allocate(stream, Array::list(Element::i32, rows, columns));
  };
  VoxelLists lists{ranked,
                   integers(3, ranked.count),
                   integers(1, ranked.count + 1),
                   integers(1, pairs),
                   stream.allocate<u32>(greatest(ranked.count, pairs) / voxel::Lists::chunk_pairs + 2),
                   subject.meshes(stream),
                   !pairs_.is_known()};
  if (!ranker_.knows_count()) return lists;

  const Binner::Bins bins =
      binner_.bin(stream,
                  {.meshes = lists.meshes,
                   .primitives = subject.draws().primitives(),
                   .tiling = surface.view().tiling,
                   .task_entries = voxel_policy::task_entries},
                  [&](const voxel::SetupArguments& arguments) { vertices.launch_setup(stream, arguments, false); });
  const auto counts = allocate_zeros<u32>(stream, "voxel.clear", size_t{ranked.count} + 1);
  const auto total = allocate_zeros<u64>(stream, "voxel.clear", 1);
  const auto draw = [&](std::string_view stage, u64* counter) {
    vertices.by_size(subject, bins.queues.tiling, [&]<class Huge>(Huge) {
      stream.launch(
          stage, bins.queues.task_capacity,
          voxel::ListTriangles<Huge::value>{bins.queues, ranked.view(), lists.view(), counts.data(), counter});
    });
  };
  draw("voxel.count", total.data());
  pairs_.measure(stream, total, "pairs of a triangle and a voxel");
  simt::exclusive_sum(stream, "voxel.offsets", counts.data(), lists.offsets.data<u32>(), ranked.count + 1);
  stream.for_each("voxel.offsets", lists.chunks.size(), voxel::FindChunks{lists.view()});
  if (pairs == 0) return lists;
  draw("voxel.list", nullptr);
  if (!sorts_) return lists;
  // As the bits of floats, ids keep their order.
  const auto no_payloads = stream.allocate<u32>(pairs);
  const abuffer::Items items{lists.triangles.data<u32>(), no_payloads.data()};
  sorter_.sort(stream, {.offsets = lists.offsets.data<u32>(),
                        .count = ranked.count,
                        .in = items,
                        .out = items,
                        .items = pairs,
                        .covers_items = false});
  return lists;
}

}  // namespace warpline
