// Merge sort in shared memory, for the segments that are too long for registers. A block takes as many of one size
// class as fill it. Each thread sorts 16 items by a network, and then makes 16 items of every merge (Odeh et al. 2012,
// "Merge path").
#pragma once

#include "kernels/abuffer/networks.h"
#include "kernels/abuffer/segments.h"

namespace warpline::abuffer {

struct SortLong {
  static constexpr u32 share = 16;
  static constexpr u32 threads = longest_for_block / share;
  static constexpr u32 blocks_per_processor = 4;
  static constexpr u64 past_the_end = ~u64{0};

  // Padded, so that the threads' shares start on different banks.
  static WL_DEVICE constexpr u32 slot(u32 place) { return place + place / share; }
  struct Shared {
    u64 ranks[longest_for_block + longest_for_block / share];  // a key above what breaks its ties
    u32 turn;
  };
  Segments segments;
  SortQueues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    if (queues.counters->bad_offsets != 0) return;
    // Turns differ in length, so the longest come first, and a block asks for its next.
    for (u32 turn = block.index, size_class = 0, first_turn = 0; size_class < size_classes;) {
      const u32 queued = queues.counters->of_class[size_class], first = (turn - first_turn) << size_class;
      if (first >= queued) {
        first_turn += divide_up(queued, 1U << size_class++);
        continue;
      }
      if (block.thread == 0) shared.turn = block.count + simt::atomic_add(&queues.counters->turns_taken, 1);
      const u32 members = threads >> size_class, team = (block.thread << size_class) / threads;
      const Span span = first + team < queued ? queues.spans_of(size_class)[first + team] : Span{};
      sort(block, shared.ranks + slot(team * members * share), block.thread & (members - 1), members, span);
      turn = shared.turn;
      block.sync();
    }
  }

  WL_DEVICE void sort(const simt::Block& block, u64* ranks, u32 member, u32 members, Span span) const {
    const u32* const keys = segments.in.keys + span.first;
    const u32* const payloads = segments.in.payloads + span.first;
    const bool stable = segments.ties == Ties::stable;
    const u32 padded = divide_up(span.length, share) * share, own = member * share;
    const auto for_each_place = [&](u32 end, auto visit) {
      WL_UNROLL
      for (u32 i = 0; i < share; ++i) {
        if (const u32 place = i * members + member; place < end) visit(i, place);
      }
    };
    const auto high = [](u64 both) { return static_cast<u32>(both >> 32); };

    u64 held[share] = {};
    for_each_place(span.length,
                   [&](u32 i, u32 place) { held[i] = u64{keys[place]} << 32 | (stable ? place : payloads[place]); });
    for_each_place(padded, [&](u32 i, u32 place) {
      const u64 rank = u64{simt::ordinal_of(high(held[i]))} << 32 | static_cast<u32>(held[i]);
      ranks[slot(place)] = place < span.length ? rank : past_the_end;
    });
    block.sync();
    WL_UNROLL
    for (u32 i = 0; i < share; ++i) held[i] = ranks[slot(own) + i];
    if (own < padded) sort_registers(held);
    for (u32 run = share;; run *= 2) {
      WL_UNROLL
      for (u32 i = 0; i < share; ++i) ranks[slot(own) + i] = held[i];
      block.sync();
      if (run == members * share) break;
      if (own < padded) merge(ranks, own, run, padded, held);
      block.sync();
    }

    // All is read before anything is written, as the output may be the input.
    for_each_place(span.length, [&](u32 i, u32 place) {
      const u64 rank = ranks[slot(place)];
      const auto low = static_cast<u32>(rank);
      held[i] = stable ? u64{keys[low]} << 32 | payloads[low] : u64{simt::float_bits_of(high(rank))} << 32 | low;
    });
    block.sync();
    for_each_place(span.length, [&](u32 i, u32 place) {
      segments.out.keys[span.first + place] = high(held[i]);
      segments.out.payloads[span.first + place] = static_cast<u32>(held[i]);
    });
  }

  // The items from `own` on, of the merge of the two runs that they lie in.
  static WL_DEVICE void merge(const u64* ranks, u32 own, u32 run, u32 total, u64 (&merged)[share]) {
    const u32 start = own & ~(2 * run - 1), middle = least(start + run, total), end = least(middle + run, total);
    u32 left = greatest(own + middle, start + end) - end;
    for (u32 bound = least(own, middle); left < bound;) {
      const u32 probe = (left + bound) / 2;
      const bool is_before = ranks[slot(probe)] <= ranks[slot(middle + own - 1 - probe)];
      left = is_before ? probe + 1 : left;
      bound = is_before ? bound : probe;
    }
    u32 right = middle + own - left;
    const auto load = [&](u32 place, u32 limit) { return place < limit ? ranks[slot(place)] : past_the_end; };
    u64 from_left = load(left, middle), from_right = load(right, end);
    WL_UNROLL
    for (u64& next : merged) {
      const bool takes_left = from_left <= from_right;
      next = takes_left ? from_left : from_right;
      left += takes_left ? 1 : 0;
      right += takes_left ? 0 : 1;
      const u64 loaded = load(takes_left ? left : right, takes_left ? middle : end);
      from_left = takes_left ? loaded : from_left;
      from_right = takes_left ? from_right : loaded;
    }
  }
};

}  // namespace warpline::abuffer
