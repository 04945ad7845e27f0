// How the CPU executor runs one block: its threads are fibers that yield at barriers and warp collectives.
#pragma once

#include "kernels/simt/target.h"

namespace warpline::simt::cpu {

enum class Meeting : u8 { barrier, warp_sync, shuffle, ballot, peers, transpose, inclusive_sum, max, bit_or, finished };

// Suspends the calling thread until its warp, or for a barrier its block, has made the same call.
u32 meet(Meeting meeting, u32 value = 0, u32 source_lane = 0);

using ThreadBody = void (*)(void* context, u32 thread);

// A seed other than 0 shuffles the order of warps and of lanes. Throws if a warp's lanes disagree on a meeting.
void run_threads(u32 threads, ThreadBody body, void* context, u64 shuffle_seed);

}  // namespace warpline::simt::cpu
