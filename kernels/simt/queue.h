// A device-side queue that keeps counting past its capacity, so the host learns how much room a replay needs.
#pragma once

#include "kernels/simt/atomic.h"
#include "kernels/simt/block.h"

namespace warpline::simt {

// Atomics on one address take turns, so a queue is several, each with a counter on a cache line of its own.
inline constexpr u32 queue_shards = 8;

struct QueueCounters {
  struct alignas(128) Shard {
    u32 count;
  } shards[queue_shards];

  // The capacity that would have held everything.
  WL_DEVICE u64 demand() const {
    u32 fullest = 0;
    for (const Shard& shard : shards) fullest = greatest(fullest, shard.count);
    return u64{fullest} * queue_shards;
  }
};

// A queue hands out slots; the arrays that they index are its user's.
struct Queue {
  QueueCounters* counters;
  u32 capacity;

  struct Slots {
    u32 first;
    u32 room;  // how many of them exist
  };

  // Consecutive slots for a whole warp. Any `shard` is right; spread evenly, they waste the least.
  WL_DEVICE Slots reserve(const Warp& warp, u32 shard, u32 count) const {
    shard %= queue_shards;
    const u32 size = capacity / queue_shards;
    const u32 taken = warp.shuffle(warp.lane == 0 ? atomic_add(&counters->shards[shard].count, count) : 0, 0);
    return {shard * size + taken, taken < size ? least(count, size - taken) : 0};
  }

  // Shares the filled slots among the warps of a later launch, which number a multiple of `queue_shards`.
  // Each item is loaded while the one before it is worked on.
  template <class Item, class Visit>
  WL_DEVICE void for_each_by_warp(const Block& block, const Item* items, Visit visit) const {
    const u32 shard = block.warp_in_launch() % queue_shards;
    const u32 size = capacity / queue_shards;
    const u32 filled = least(counters->shards[shard].count, size);
    u32 i = block.warp_in_launch() / queue_shards;
    if (i >= filled) return;
    for (Item next = items[shard * size + i]; i < filled;) {
      const Item item = next;
      i += block.warps_in_launch() / queue_shards;
      if (i < filled) next = items[shard * size + i];
      visit(item);
    }
  }
};

}  // namespace warpline::simt
