// Lists sprites for their tiles, and draws them. Keep one for each draw of a frame: it remembers the room that needed.
// It holds kernels, so include it from a .cu file.
#pragma once

#include <bit>

#include "kernels/media/splats.h"
#include "kernels/simt/algorithms.h"
#include "pipelines/demand.h"
#include "pipelines/zeros.h"

namespace warpline {

struct Splats {
  simt::Buffer<media::Splat> splats;
  simt::Buffer<u32> order;  // nearest first; empty for input order

  // `project(media::KeyedSplats)` launches what makes them.
  template <class Project>
  static Splats make(simt::Stream& stream, u32 count, bool sorted, const Project& project) {
    const u32 keyed = sorted ? count : 0;
    const Splats made{stream.allocate<media::Splat>(count), stream.allocate<u32>(keyed)};
    const auto keys = stream.allocate<u32>(keyed), ids = stream.allocate<u32>(keyed),
               spare = stream.allocate<u32>(keyed);
    project(media::KeyedSplats{made.splats.data(), keys.data(), ids.data()});
    simt::sort_pairs(stream, "particles.sort", {keys.data(), ids.data()}, {spare.data(), made.order.data()}, keyed);
    return made;
  }
};

struct TiledSplats {
  media::TileLists lists;
  std::vector<std::shared_ptr<void>> memory;

  template <class Brush>
  void draw(simt::Stream& stream, std::string_view name, const Brush& brush) const {
    const auto after_cuts = stream.allocate<typename Brush::Sum>(size_t{lists.cuts()} * media::Lattice::tile_pixels);
    const u32 tiles = lists.lattice.tile_count();
    stream.launch(name, lists.cuts() + tiles, media::DrawRuns<Brush>{lists, brush, after_cuts.data()});
    using Join = media::JoinRuns<Brush>;
    stream.launch(name, lists.cuts() / Join::bundle * Join::blocks_in_tile,
                  Join{lists, brush, after_cuts.data(), true});
    stream.launch(name, tiles * Join::blocks_in_tile, Join{lists, brush, after_cuts.data(), false});
  }
};

class Splatter {
 public:
  TiledSplats tile(simt::Stream& stream, std::string_view name, const media::Lattice& lattice, const Splats& given) {
    const media::Splat* const splats = given.splats.data();
    const u32 count = given.splats.size(), capacity = count != 0 ? capacity_ : 0;
    const auto total = allocate_zeros<u64>(stream, name, 1);
    const auto boxes = stream.allocate<media::TileBox>(count);
    const auto offsets = stream.allocate<u32>(count), starts = stream.allocate<u32>(lattice.tile_count() + 1);
    const media::Footprints footprints{given.order.data(), count, boxes.data(), offsets.data()};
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
    const media::ListPairs list{footprints, lattice, in.keys, in.values, capacity, total.data()};
    stream.launch(name, list.cuts() + list.groups(), list);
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
