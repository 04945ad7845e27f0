// Apart from algorithms.cu so that nvcc need not parse oneTBB.
#pragma once

#include "kernels/simt/algorithms.h"

namespace warpline::simt::cpu {

void sort_pairs(Pairs in, Pairs out, size_t count, u32 bits);
void sort_wide_pairs(WidePairs pairs, size_t count, u32 bits);

}  // namespace warpline::simt::cpu
