// Cuts a frame into runs of pixels whose fragments fit the scratch budget, and remembers the cut.
#pragma once

#include "kernels/abuffer/layer.h"
#include "kernels/simt/stream.h"

namespace warpline {

class Parts {
 public:
  // By the end of the frame, each part's counter must hold its fragments. If a part was too small, the frame is
  // replayed with more room. If that is too much, one part of no capacity must leave each pixel's fragments in
  // `counts`.
  std::vector<abuffer::Part> plan(simt::Stream& stream, const simt::Buffer<u32>& counts, size_t fragment_bytes);

  static u32 largest_capacity(const std::vector<abuffer::Part>& parts);

 private:
  bool accept(const std::vector<abuffer::PartCounters>& seen, u64 most);
  void cut(const std::vector<u32>& counts, u64 most);

  std::vector<abuffer::Part> parts_;
  bool needs_cut_ = false;
};

}  // namespace warpline
