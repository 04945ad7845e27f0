// Sorts every segment of an array by its float keys, ascending. -0 equals +0, and NaNs go last.
#pragma once

#include "kernels/abuffer/segments.h"
#include "kernels/simt/stream.h"

namespace warpline {

// Keep one for each sort of a frame: it remembers how much room the longest segments needed.
class SegmentSorter {
 public:
  // Offsets that fall, or lie outside the arrays, harm nothing. If they are to cover the items, the frame throws.
  void sort(simt::Stream& stream, const abuffer::Segments& segments);

 private:
  u32 longest_capacity_ = 0, merges_ = 0;
};

}  // namespace warpline
