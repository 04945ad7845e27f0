// Zeroes what a batch counts in, and the keys if setup will draw into them.
#pragma once

#include "kernels/raster/queues.h"

namespace warpline::raster {

struct Clear {
  static constexpr u32 threads = 256;
  using Shared = simt::NoShared;
  Counters* counters;
  u32* bin_cursors;
  u32 cursor_words;
  DepthKey* keys;
  size_t key_count;
  bool several_views;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const u32 first = block.index * threads + block.thread, stride = block.count * threads;
    for (u32 word = first; counters != nullptr && word < sizeof(Counters) / sizeof(u32); word += stride) {
      reinterpret_cast<u32*>(counters)[word] = 0;
    }
    for (u32 word = first; word < cursor_words; word += stride) bin_cursors[word] = 0;
    if (first == 0 && key_count % 2 != 0) keys[key_count - 1] = 0;
    // What is written last stays in L2. That should be the view that is drawn next, or the middle of a single one.
    auto* const pairs = reinterpret_cast<KeyPair*>(keys);
    const size_t count = key_count / 2, upwards = several_views ? 0 : count / 2;
    for (size_t pair = first; pair < count - upwards; pair += stride) {
      if (pair < upwards) pairs[pair] = {};
      pairs[count - 1 - pair] = {};
    }
  }
};

}  // namespace warpline::raster
