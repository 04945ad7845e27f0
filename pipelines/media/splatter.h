// Lists sprites for their tiles, and draws them. Keep one for each draw of a frame: it remembers the room that needed.
// It holds kernels, so include it from a .cu file.
#pragma once

#include <bit>

#include "kernels/media/splats.h"
#include "kernels/simt/algorithms.h"
#include "pipelines/demand.h"
#include "pipelines/zeros.h"

namespace warpline {

struct TiledSplats {
  media::TileLists lists;
  std::vector<std::shared_ptr<void>> memory;

  template <class Brush>
  void draw(simt::Stream& stream, std::string_view name, const Brush& brush) const {
    const auto after_cuts = stream.allocate<typename Brush::Sum>(size_t{lists.cuts()} * media::Lattice::tile_pixels);
    const u32 tiles = lists.lattice.tile_count();
    stream.launch(name, lists.cuts() + tiles, media::DrawRuns<Brush>{lists, brush, after_cuts.data()});
    stream.launch(name, tiles * media::JoinRuns<Brush>::blocks_in_tile,
                  media::JoinRuns<Brush>{lists, brush, after_cuts.data()});
  }
};

class Splatter {
 public:
  // `order` may be null.
  TiledSplats tile(simt::Stream& stream, std::string_view name, const media::Lattice& lattice,
                   const media::Splat* splats, const u32* order, u32 count) {
    const u32 capacity = count != 0 ? capacity_ : 0;
    const auto total = allocate_zeros<u64>(stream, name, 1);
    const auto boxes = stream.allocate<media::TileBox>(count);
    const auto offsets = stream.allocate<u32>(count), starts = stream.allocate<u32>(lattice.tile_count() + 1);
    const media::Footprints footprints{order, count, boxes.data(), offsets.data()};
    stream.launch(name, divide_up(count, media::MeasureSplats::threads),
                  media::MeasureSplats{splats, lattice, footprints, total.data()});
    stream.check(total, [this](const std::vector<u64>& pairs) {
      if (pairs[0] > most_pairs) {
        throw std::runtime_error("the particles touch " + std::to_string(pairs[0]) +
                                 " tiles of 16x16 pixels in all, and " + std::to_string(most_pairs) +
                                 " is the most; use fewer or smaller ones");
      }
      return follow_demand(capacity_, pairs[0], "pairs of a particle and a tile");
    });
    simt::exclusive_sum(stream, name, offsets.data(), offsets.data(), count);

    const auto listed = stream.allocate<u32>(size_t{2} * capacity), sorted = stream.allocate<u32>(listed.size());
    const simt::Pairs in{listed.data(), listed.data() + capacity}, out{sorted.data(), sorted.data() + capacity};
    stream.launch(name, divide_up(count, media::ListPairs::threads),
                  media::ListPairs{footprints, lattice, in.keys, in.values, capacity, total.data()});
    simt::sort_pairs(stream, name, in, out, capacity, std::bit_width((lattice.tile_count() - 1) | 1));
    const media::TileLists lists{lattice, splats, out.keys, out.values, capacity, starts.data()};
    stream.for_each(name, starts.size(), media::FindStarts{lists, total.data()});
    return {lists, {sorted.memory(), starts.memory()}};
  }

 private:
  static constexpr u64 most_pairs = 1 << 30;
  u32 capacity_ = 0;
};

}  // namespace warpline
