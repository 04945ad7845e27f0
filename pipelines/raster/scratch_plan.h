// How large the rasterizer's queues are, and into how many batches a frame is cut so that they fit a budget.
#pragma once

#include "kernels/raster/queues.h"
#include "kernels/simt/stream.h"

namespace warpline {

class ScratchPlan {
 public:
  // Cuts the frame finer until the queues fit. If they are `optional`, there are none until a frame has needed them.
  void fit(u32 units, u32 bins, bool ordered, bool optional, size_t budget);

  bool has_queues() const { return capacities_.records != 0; }
  // Of the last frame's fullest batch. It only shapes launches, which stride over whatever there is.
  struct Load {
    u32 bins = 0, crowded_bins = 0;
    u64 entries = 0;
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
    u64 records = 0, parcels = 0, entries = 0;
  };

  size_t lay_out(raster::Queues& queues, std::byte* memory) const;

  Capacities capacities_;
  u32 units_ = 0, batch_units_ = 1, bins_ = 1;
  Load load_;
  bool ordered_ = false, takes_large_ = false;
  bool has_drawn_ = false;
};

}  // namespace warpline
