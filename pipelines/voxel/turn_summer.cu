#include <utility>

#include "kernels/voxel/winding.h"
#include "pipelines/demand.h"
#include "pipelines/voxel/policy.h"
#include "pipelines/voxel/turn_summer.h"
#include "pipelines/zeros.h"

namespace warpline {

HeldTurns TurnSummer::sum(simt::Stream& stream, const voxel::Curtains& curtains, ivec3 size) {
  using voxel::TurnLeaf;
  constexpr u32 usual_planes = 2 * TurnLeaf::per_tile;
  const auto tiling = voxel::Tiling::of(size);
  if (std::exchange(guessed_for_, size) != size) {
    slots_ = least(tiling.count(), voxel_policy::first_open_tiles);
    planes_ = least((slots_ + 8) * usual_planes, voxel_policy::first_planes);
  }
  const auto tiles = stream.allocate<voxel::TurnTile>(tiling.count());
  const auto corners = stream.allocate<ivec3>(slots_);
  const auto octants = stream.allocate<voxel::TurnCell>(size_t{8} * slots_);
  const auto leaves = stream.allocate<TurnLeaf>(size_t{TurnLeaf::per_tile} * slots_);
  const auto planes = stream.allocate<TurnLeaf::Plane>(planes_);
  const auto counters = allocate_zeros<voxel::OpenTiles::Counters>(stream, "voxel.clear", 1);
  const voxel::Turns turns{tiling, tiles.data(), leaves.data(), planes.data(), slots_};
  const voxel::OpenTiles open{turns, counters.data(), corners.data(), octants.data(), planes_};

  voxel::CellLevel above{};
  simt::Buffer<voxel::TurnCell> held;
  const auto descend = [&](i32 bits, const simt::Buffer<voxel::TurnCell>& cells) {
    const voxel::CellLevel level{voxel::Tiling::of(size, ivec3(bits)), cells.data()};
    const auto count = static_cast<u32>(cells.size());
    if (voxel_policy::takes_wide_blocks(count, curtains.group_count)) {
      stream.launch("voxel.cubics", count, voxel::DescendLevel<16>{curtains, above, level, open});
    } else {
      stream.launch("voxel.cubics", count, voxel::DescendLevel<4>{curtains, above, level, open});
    }
    above = level;
    held = cells;
  };
  // With fewer than four cells along a side, everything would be near.
  const auto top = static_cast<i32>(std::bit_width<u32>(voxel::largest_of(size) - 1)) - 2;
  for (i32 bits = greatest(top, voxel::tile_bits); bits >= voxel::tile_bits; --bits) {
    descend(bits, stream.allocate<voxel::TurnCell>(voxel::Tiling::of(size, ivec3(bits)).count()));
  }
  descend(voxel::tile_bits - 1, octants);

  const size_t leaf_count = Grid{divide_up(size, ivec3(TurnLeaf::side))}.voxel_count();
  const u32 slices = voxel_policy::leaf_slices(leaf_count, curtains.group_count);
  const auto partial = stream.allocate<voxel::LeafLines>(slices > 1 ? leaf_count * slices * simt::warp_size : 0);
  const voxel::Leaves all{open, slices, partial.data()};
  check_count(leaves.size(), "leaves near the holes of a solid");
  stream.launch("voxel.winding", static_cast<u32>(leaves.size()) * slices, voxel::SumLeaves{all, curtains});
  if (slices > 1) stream.launch("voxel.winding", static_cast<u32>(leaves.size()), voxel::JoinSlices{all});

  stream.check(counters, [this](const std::vector<voxel::OpenTiles::Counters>& counted) {
    // Without room for all tiles, no leaf has been summed.
    const bool had_slots = follow_demand(slots_, counted[0].tiles, "tiles near the holes of a solid");
    const u64 demand = had_slots ? counted[0].planes : u64{slots_} * usual_planes;
    return all_of(had_slots, follow_demand(planes_, demand, "planes of winding numbers"));
  });
  return {turns, {tiles.memory(), leaves.memory(), planes.memory()}};
}

}  // namespace warpline
