// What a kernel sees of the threads around it. Every lane of a warp must make each collective call.
#pragma once

#include "kernels/simt/math.h"

#ifndef __CUDA_ARCH__
#include "kernels/simt/fibers.h"
#endif

namespace warpline::simt {

inline constexpr u32 warp_size = 32;

struct Warp {
  u32 lane;
  u32 index;  // within the block

  WL_DEVICE u32 lanes_below() const { return low_bits(lane); }

  // Orders the lanes' accesses to memory. The other collectives do not.
  WL_DEVICE void sync() const {
#ifdef __CUDA_ARCH__
    __syncwarp();
#else
    cpu::meet(cpu::Meeting::warp_sync);
#endif
  }

  WL_DEVICE u32 ballot(bool vote) const {
#ifdef __CUDA_ARCH__
    return __ballot_sync(~0U, vote);
#else
    return cpu::meet(cpu::Meeting::ballot, vote ? 1 : 0);
#endif
  }

  WL_DEVICE bool any(bool vote) const { return ballot(vote) != 0; }

  WL_DEVICE u32 shuffle(u32 value, u32 source_lane) const {
#ifdef __CUDA_ARCH__
    return __shfl_sync(~0U, value, static_cast<int>(source_lane));
#else
    return cpu::meet(cpu::Meeting::shuffle, value, source_lane);
#endif
  }

  // From the lane whose number differs in the bits of `flipped`.
  WL_DEVICE u32 shuffle_xor(u32 value, u32 flipped) const {
#ifdef __CUDA_ARCH__
    return __shfl_xor_sync(~0U, value, static_cast<int>(flipped));
#else
    return shuffle(value, lane ^ flipped);
#endif
  }

  template <class T>
  WL_DEVICE T shuffle_value(const T& value, u32 source_lane) const {
    struct Words {
      u32 words[sizeof(T) / 4];
    };
    auto bits = bit_cast<Words>(value);
    WL_UNROLL
    for (u32& word : bits.words) word = shuffle(word, source_lane);
    return bit_cast<T>(bits);
  }

  // The lanes that give the same value.
  WL_DEVICE u32 peers(u32 value) const {
#ifdef __CUDA_ARCH__
    return __match_any_sync(~0U, value);
#else
    return cpu::meet(cpu::Meeting::peers, value);
#endif
  }

  WL_DEVICE u32 inclusive_sum(u32 value) const {
#ifdef __CUDA_ARCH__
    WL_UNROLL
    for (u32 step = 1; step < warp_size; step *= 2) {
      asm volatile(
          "{ .reg .u32 below; .reg .pred exists;"
          "  shfl.sync.up.b32 below|exists, %0, %1, 0, -1;"
          "  @exists add.u32 %0, %0, below; }"
          : "+r"(value)
          : "r"(step));
    }
    return value;
#else
    return cpu::meet(cpu::Meeting::inclusive_sum, value);
#endif
  }

  // Lays the lanes' runs end to end.
  struct Offsets {
    u32 first, total;
  };
  WL_DEVICE Offsets offsets(u32 length) const {
    const u32 through = inclusive_sum(length);
    return {through - length, shuffle(through, warp_size - 1)};
  }

  WL_DEVICE u32 sum(u32 value) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return __reduce_add_sync(~0U, value);
#else
    return offsets(value).total;
#endif
  }

  WL_DEVICE u32 max(u32 value) const {
#ifndef __CUDA_ARCH__
    return cpu::meet(cpu::Meeting::max, value);
#elif __CUDA_ARCH__ >= 800
    return __reduce_max_sync(~0U, value);
#else
    for (int step = 16; step > 0; step /= 2) value = greatest(value, __shfl_xor_sync(~0U, value, step));
    return value;
#endif
  }

  WL_DEVICE u32 min(u32 value) const { return ~max(~value); }

  WL_DEVICE u32 bit_or(u32 value) const {
#ifndef __CUDA_ARCH__
    return cpu::meet(cpu::Meeting::bit_or, value);
#elif __CUDA_ARCH__ >= 800
    return __reduce_or_sync(~0U, value);
#else
    for (int step = 16; step > 0; step /= 2) value |= __shfl_xor_sync(~0U, value, step);
    return value;
#endif
  }

  WL_DEVICE u32 bit_and(u32 value) const { return ~bit_or(~value); }

  // The lanes' words are the rows of a bit matrix: bit j of lane i becomes bit i of lane j.
  WL_DEVICE u32 transpose(u32 row) const {
#ifdef __CUDA_ARCH__
    row = __byte_perm(row, __shfl_xor_sync(~0U, row, 16), (lane & 16) != 0 ? 0x3276 : 0x5410);
    row = __byte_perm(row, __shfl_xor_sync(~0U, row, 8), (lane & 8) != 0 ? 0x3715 : 0x6240);
    WL_UNROLL
    for (u32 step = 4; step > 0; step /= 2) {
      const u32 low_half = ~0U / ((1U << step) + 1);
      const bool upper = (lane & step) != 0;
      const u32 kept = upper ? ~low_half : low_half;
      const u32 other = __shfl_xor_sync(~0U, row, static_cast<int>(step));
      row = select_bits(kept, row, __funnelshift_l(other, other, upper ? 32 - step : step));
    }
    return row;
#else
    return cpu::meet(cpu::Meeting::transpose, row);
#endif
  }

  // The same, but quicker when few columns have any bit set.
  WL_DEVICE u32 transpose_sparse(u32 row) const {
#ifdef __CUDA_ARCH__
    if (u32 columns = bit_or(row); popcount(columns) <= 4) {
      u32 own = 0;
      WL_NO_UNROLL
      while (columns != 0) {
        const u32 column = take_highest_bit(columns);
        const u32 lanes = ballot((row >> column & 1) != 0);
        if (lane == column) own = lanes;
      }
      return own;
    }
#endif
    return transpose(row);
  }
};

struct Sum {
  u32 before;  // over the threads ahead of this one
  u32 total;
};

struct Block {
  u32 index;
  u32 count;  // of blocks in the launch
  u32 thread;
  u32 threads;
  u32 warp_index;

  WL_DEVICE Warp warp() const { return {thread % warp_size, warp_index}; }
  WL_DEVICE u32 warp_in_launch() const { return index * (threads / warp_size) + warp_index; }
  WL_DEVICE u32 warps_in_launch() const { return count * (threads / warp_size); }

  WL_DEVICE void sync() const {
#ifdef __CUDA_ARCH__
    __syncthreads();
#else
    cpu::meet(cpu::Meeting::barrier);
#endif
  }

  // A barrier too.
  WL_DEVICE bool any(bool vote) const {
#ifdef __CUDA_ARCH__
    return __syncthreads_or(vote) != 0;
#else
    return cpu::meet(cpu::Meeting::barrier, vote ? 1 : 0) != 0;
#endif
  }

  // `scratch` is shared memory, and is free again on return.
  WL_DEVICE Sum exclusive_sum(u32 value, u32 (&scratch)[warp_size]) const {
    const Warp own = warp();
    const u32 inclusive = own.inclusive_sum(value);
    if (own.lane == warp_size - 1) scratch[own.index] = inclusive;
    sync();
    const u32 of_warp = own.lane < threads / warp_size ? scratch[own.lane] : 0;
    const u32 of_warps = own.inclusive_sum(of_warp);
    const Sum sum{own.shuffle(of_warps - of_warp, own.index) + inclusive - value, own.shuffle(of_warps, warp_size - 1)};
    sync();
    return sum;
  }
};

// From Hopper on, a launch starts while the one before it still runs, and waits here. The launcher calls this on
// entry, unless the kernel declares `starts_early` and calls it before touching what that launch reads or writes.
WL_DEVICE void await_previous_launch() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Guards work whose result is thrown away unless `needed`. The GPU does it anyway, which is cheaper than a branch;
// the CPU skips it, as it may overflow.
WL_DEVICE bool speculate([[maybe_unused]] bool needed) {
#ifdef __CUDA_ARCH__
  return true;
#else
  return needed;
#endif
}

// The `Shared` of a kernel that needs none.
struct NoShared {};

}  // namespace warpline::simt
