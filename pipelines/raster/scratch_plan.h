// How large the rasterizer's queues are, and into how many batches a frame is cut so that they fit a budget.
#pragma once

#include "kernels/raster/queues.h"
#include "kernels/simt/stream.h"

namespace warpline {

class ScratchPlan {
 public:
  struct Work {
    u32 units = 0, bins = 1;
    bool ordered = false;
    bool may_do_without = false;  // no queues until a frame has needed them
    bool starts_roomy = false;
    u32 most_handfuls = 0;  // up to so many, pieces are drawn instead of tiles
  };
  // Cuts the frame finer until the queues fit.
  void fit(const Work& work, size_t budget);

  bool has_queues() const { return capacities_.records != 0; }
  bool draws_pieces() const { return draws_pieces_; }
  bool has_seen_strokes() const { return has_seen_strokes_; }
  // Of the last frame's fullest batch. It only shapes launches, which stride over whatever there is.
  struct Load {
    u32 bins = 0, crowded_bins = 0, longest_list = 0;
    u64 entries = 0;
    bool has_long_triangles = false, has_long_lists = false;  // on average
    u32 background_blocks = 1;                                // for fine raster
  };
  Load last_load() const { return load_; }

  u32 batch_units() const { return batch_units_; }
  size_t bytes() const;

  struct Scratch {
    simt::Buffer<std::byte> memory;
    raster::Queues queues;  // without counters
  };
  Scratch allocate(simt::Stream& stream) const;

  // True if the batches had room. Otherwise the queues grow, and the frame must be replayed.
  bool accept(const std::vector<raster::Counters>& batches);

 private:
  struct Capacities {
    u64 records = 0, parcels = 0, entries = 0, handfuls = 0;
  };

  void start_roomy(size_t budget);
  bool prefers_pieces(const raster::Counters& batch) const;
  size_t lay_out(raster::Queues& queues, std::byte* memory) const;

  Capacities capacities_;
  Work work_;
  u32 batch_units_ = 1;
  Load load_;
  bool takes_large_ = false, draws_pieces_ = false, has_seen_strokes_ = false;
  bool has_drawn_ = false;
};

}  // namespace warpline
