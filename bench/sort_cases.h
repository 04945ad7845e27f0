#pragma once

#include "pipelines/array.h"

namespace warpline::bench {

struct SortInput {
  Array keys, payloads, offsets;
};

enum class CubSort : u8 { segmented, radix };

// Gives a function that sorts once, and returns the seconds that took.
std::function<double()> cub_sort(simt::Device& device, const SortInput& input, CubSort which);

}  // namespace warpline::bench
