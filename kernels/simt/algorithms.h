// Scans and sorts over device arrays: CUB on the GPU, oneTBB and the standard library on the CPU.
#pragma once

#include "kernels/simt/stream.h"

namespace warpline::simt {

// `in` and `out` may be the same.
void exclusive_sum(Stream& stream, std::string_view name, const u32* in, u32* out, u32 count);

struct Pairs {
  u32* keys;
  u32* values;
};

// Stable, by the low `bits` of the keys, ascending. `in` is left as it is, and must not overlap `out`.
void sort_pairs(Stream& stream, std::string_view name, Pairs in, Pairs out, u32 count, u32 bits = 32);

struct WidePairs {
  u64* keys;
  u32* values;
};

// Stable, by the low `bits` of the keys, ascending. `pairs` is sorted where it is, and `spare` is overwritten.
// It needs next to no memory of its own, so its arrays may as well be the host's.
void sort_wide_pairs(Stream& stream, std::string_view name, WidePairs pairs, WidePairs spare, u32 count, u32 bits);

}  // namespace warpline::simt
