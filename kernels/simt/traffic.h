// The bytes that launches move, from a GPU's hardware counters.
#pragma once

#include "kernels/simt/device.h"

namespace warpline::simt {

struct Traffic {
  double memory_bytes = 0;  // read from and written to device memory
  double cache_bytes = 0;   // the same for L2
};

// Runs a frame's launches one by one, on the GPU that has just run them. Throws if the counters cannot be read, for
// which drivers usually ask for an administrator's permission.
std::vector<Traffic> count_traffic(Device& device, const std::vector<Launch>& launches, Cache cache);

// Bytes read and written in a second by a large copy.
double measure_bandwidth(Device& device);

}  // namespace warpline::simt
