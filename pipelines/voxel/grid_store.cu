#include "kernels/simt/algorithms.h"
#include "kernels/voxel/operators.h"
#include "kernels/voxel/ranks.h"
#include "pipelines/voxel/grid_store.h"

namespace warpline {

GridStore::Opened GridStore::open(simt::Stream& stream, ivec3 size, bool sparse) {
  const Grid grid{size};
  BitGrid bits{size};
  if (!sparse) {
    try {
      bits.words = stream.allocate<u32>(grid.dense_bytes() / sizeof(u32));
    } catch (const simt::OutOfMemory& error) {
      throw simt::OutOfMemory("a dense grid of " + grid.shown() +
                              " voxels does not fit, but a sparse one may: " + error.what());
    }
    return {bits, {bits.view()}};
  }
  using voxel::Bits;
  constexpr size_t page_bytes = voxel::brick_words * sizeof(u32);
  bits.pages = stream.allocate<u32>(bits.view().brick_count());
  bits.words = stream.allocate<u32>((size_t{pages_} + Bits::shared_pages) * voxel::brick_words);
  const auto counters = allocate_zeros<simt::QueueCounters>(stream, "voxel.clear", 1);
  clear(stream, "voxel.clear", {bits.pages.data(), bits.pages.size() * sizeof(u32), Bits::empty_page},
        {bits.words.data(), page_bytes, 0}, {bits.words.data() + voxel::brick_words, page_bytes, ~0U});
  stream.check(counters,
               [this](const auto& counted) { return follow_demand(pages_, counted[0].demand(), "sparse bricks"); });
  return {bits, {bits.view(), {counters.data(), pages_}}};
}

RankedGrid Ranker::rank(simt::Stream& stream, const BitGrid& bits) {
  const u32 bricks = bits.view().brick_count();
  const RankedGrid ranked{bits, stream.allocate<u32>(bricks), stream.allocate<u16>(bits.words.size()), count_.value()};
  const auto total = allocate_zeros<u64>(stream, "voxel.rank", 1);
  stream.for_each("voxel.rank", bricks, voxel::CountVoxels{ranked.view(), total.data()});
  simt::exclusive_sum(stream, "voxel.rank", ranked.before_brick.data(), ranked.before_brick.data(), bricks);
  count_.measure(stream, total, "voxels with values");
  return ranked;
}

std::vector<BitGrid> PyramidStore::build(simt::Stream& stream, const BitGrid& bits) {
  std::vector<BitGrid> levels{bits};
  while (levels.back().size != ivec3(1)) {
    const ivec3 size = (levels.back().size + 1) / 2;
    // A sparse level costs a replay, which only a large one is worth.
    const bool sparse = bits.is_sparse() && Grid{size}.dense_bytes() > size_t{64} << 20;
    levels.push_back(
        levels_[levels.size()].map(stream, "voxel.pyramid", size, sparse, voxel::Halve{levels.back().view()}));
  }
  return levels;
}

}  // namespace warpline
