#include "kernels/voxel/distance.h"
#include "pipelines/voxel/distance_field.h"

namespace warpline {
namespace {

template <bool First>
void sweep(simt::Stream& stream, const voxel::FindStretches& along_z, i32* squares, float voxel_size) {
  using Wide = voxel::SweepDistances<512, First>;
  static_assert(Wide::longest == voxel::max_side);
  const voxel::SweepDistances<256, First> narrow{along_z, squares, voxel_size};
  const Wide wide{along_z, squares, voxel_size};
  // A block of fewer than 32 lines has conflicts between banks.
  const bool has_room = sizeof(typename Wide::Shared) <= stream.device().shared_bytes();
  if (narrow.length() > narrow.longest / (has_room ? 32 : 1)) {
    return stream.launch("voxel.distance", wide.blocks(), wide);
  }
  stream.launch("voxel.distance", narrow.blocks(), narrow);
}

}  // namespace

Array distance_field(simt::Stream& stream, const BitGrid& bits, float voxel_size) {
  // Blocks write parts of cache lines, which is slow in compressible memory.
  Array field = Array::allocate(stream, {.meaning = Meaning::distance, .size = {bits.size.z, bits.size.y, bits.size.x}},
                                simt::Backing::plain);
  const auto stretches =
      stream.allocate<voxel::Stretch>(size_t{1} * bits.size.x * bits.size.y * bits.view().tiling.tiles.z);
  const voxel::FindStretches along_z{bits.view(), stretches.data()};
  stream.for_each_pixel("voxel.seed", {bits.size.x, bits.size.y, 1}, along_z);
  sweep<true>(stream, along_z, field.data<i32>(), voxel_size);
  sweep<false>(stream, along_z, field.data<i32>(), voxel_size);
  return field;
}

}  // namespace warpline
