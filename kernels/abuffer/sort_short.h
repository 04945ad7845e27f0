// The segmented sort's first kernel. A warp copies 32 neighbouring segments to shared memory, finds their order, and
// writes them back in whole lines. It leaves the long ones in queues.
//
// The networks sort single words: a key's high bits above the item's place. An exchange is then just a minimum and a
// maximum. Where two keys agree in those bits, an insertion sort of the nearly ordered segment settles the rest.
#pragma once

#include "kernels/abuffer/networks.h"
#include "kernels/abuffer/segments.h"
#include "kernels/simt/copying.h"

namespace warpline::abuffer {

// A lane sorts its own segment up to the length `ByLane`, and the warp takes longer ones in turn.
template <u32 ByLane, u32 Capacity, u32 Threads, u32 Blocks>
struct SortShort {
  static constexpr u32 threads = Threads;
  static constexpr u32 blocks_per_processor = Blocks;
  static constexpr bool starts_early = true;
  struct alignas(16) Stage {
    u32 keys[Capacity], payloads[Capacity];
    u16 order[Capacity];  // where each place's item is
  };
  struct Shared {
    Stage of_warp[threads / simt::warp_size];
  };
  Segments segments;
  SortQueues queues;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const simt::Warp warp = block.warp();
    const u32 segment = block.index * threads + block.thread;
    const u32 first = segments.offsets[least(segment, segments.count)];
    const u32 end = segments.offsets[least(segment + 1, segments.count)];
    const bool leaves_gap =
        any_of(all_of(segment == 0, first != 0), all_of(segment + 1 == segments.count, end != segments.items));
    if (warp.any(any_of(first > end, end > segments.items, all_of(segments.covers_items, leaves_gap)))) {
      simt::await_previous_launch();
      simt::raise_flag(&queues.counters->bad_offsets);
    } else {
      sort_group(warp, shared.of_warp[warp.index], first, end);
    }
  }

  // A run is as many neighbours as fit the stage, with no long one among them.
  WL_DEVICE void sort_group(const simt::Warp& warp, Stage& stage, u32 first, u32 end) const {
    const bool is_long = end - first > longest_in_registers;
    if (is_long) {
      simt::await_previous_launch();
      queues.push({first, end - first});
    }
    for (u32 pending = warp.ballot(all_of(!is_long, end != first)); pending != 0;) {
      const u32 lead = lowest_bit(pending);
      const u32 run_first = warp.shuffle(first, lead), origin = run_first & ~3U;
      const u32 beyond = warp.ballot(any_of(is_long, end - origin > Capacity)) & bits_from(lead);
      const u32 run = pending & ~beyond & (beyond - 1);
      const u32 run_end = warp.shuffle(end, highest_bit(run));
      pending ^= run;

      WL_NO_UNROLL
      for (u32 i = 4 * warp.lane; origin + i < run_end; i += 4 * simt::warp_size) {
        const u32 words = least(run_end - origin - i, 4U);
        simt::start_copy(stage.keys + i, segments.in.keys + (origin + i), words);
        simt::start_copy(stage.payloads + i, segments.in.payloads + (origin + i), words);
      }
      simt::await_copies();
      warp.sync();
      find_order(warp, stage, {first - origin, (run >> warp.lane & 1) != 0 ? end - first : 0});
      warp.sync();
      u32 i = (run_first & ~31U) + warp.lane;
      if (i < run_first) i += simt::warp_size;
      for (; i < run_end; i += simt::warp_size) {
        const u32 source = stage.order[i - origin];
        segments.out.keys[i] = stage.keys[source];
        segments.out.payloads[i] = stage.payloads[source];
      }
      warp.sync();
    }
  }

  WL_DEVICE void find_order(const simt::Warp& warp, Stage& stage, Span own) const {
    const Span by_lane{own.first, own.length <= ByLane ? own.length : 0};
    bool tied = order_by_lane<ByLane>(stage, by_lane, warp.max(by_lane.length));
    for (u32 lanes = warp.ballot(own.length > ByLane); lanes != 0;) {
      const u32 lane = take_highest_bit(lanes);
      const bool found_ties = order_by_warp<longest_in_registers>(warp, stage, warp.shuffle_value(own, lane));
      tied |= all_of(found_ties, lane == warp.lane);
    }
    warp.sync();
    if (tied) settle_ties(stage, own);
  }

  template <u32 Length>
  static WL_DEVICE u32 word_of(const Stage& stage, Span span, u32 place) {
    return place < span.length ? (simt::ordinal_of(stage.keys[span.first + place]) & ~(Length - 1)) | place : ~0U;
  }

  // Takes sorted words from `place` on, and the one before them. True if any two share their high bits.
  template <u32 Length, u32 Count>
  static WL_DEVICE bool store_order(Stage& stage, Span span, u32 place, u32 before, const u32 (&words)[Count]) {
    bool tied = false;
    WL_UNROLL
    for (u32 i = 0; i < Count; ++i) {
      const bool present = place + i < span.length;
      if (present) stage.order[span.first + place + i] = static_cast<u16>(span.first + words[i] % Length);
      tied |= all_of(present, place + i != 0, (words[i] ^ (i == 0 ? before : words[i - 1])) < Length);
    }
    return tied;
  }

  // Both use the smallest network that will do.
  template <u32 Length>
  static WL_DEVICE bool order_by_lane(Stage& stage, Span span, u32 longest) {
    if constexpr (Length > 4) {
      if (longest <= Length / 2) return order_by_lane<Length / 2>(stage, span, longest);
    }
    u32 words[Length];
    WL_UNROLL
    for (u32 i = 0; i < Length; ++i) words[i] = word_of<Length>(stage, span, i);
    sort_registers(words);
    return store_order<Length>(stage, span, 0, 0, words);
  }

  template <u32 Length>
  static WL_DEVICE bool order_by_warp(const simt::Warp& warp, Stage& stage, Span span) {
    constexpr u32 count = Length / simt::warp_size;
    if constexpr (count > 1 && Length / 2 > ByLane) {
      if (span.length <= Length / 2) return order_by_warp<Length / 2>(warp, stage, span);
    }
    u32 words[count];
    WL_UNROLL
    for (u32 i = 0; i < count; ++i) words[i] = word_of<Length>(stage, span, i * simt::warp_size + warp.lane);
    sort_across_lanes(warp, words);
    const u32 before = warp.shuffle(words[count - 1], warp.lane - 1);
    return warp.any(store_order<Length>(stage, span, warp.lane * count, before, words));
  }

  WL_DEVICE void settle_ties(Stage& stage, Span span) const {
    const auto rank = [&](u32 item) {
      return u64{simt::ordinal_of(stage.keys[item])} << 32 |
             (segments.ties == Ties::stable ? item : stage.payloads[item]);
    };
    u16* const order = stage.order + span.first;
    u64 greatest_so_far = 0;
    WL_NO_UNROLL
    for (u32 i = 0; i < span.length; ++i) {
      const u16 item = order[i];
      const u64 own = rank(item);
      if (own >= greatest_so_far) {
        greatest_so_far = own;
        continue;
      }
      u32 place = i;
      WL_NO_UNROLL
      for (; place > 0 && rank(order[place - 1]) > own; --place) order[place] = order[place - 1];
      order[place] = item;
    }
  }
};

}  // namespace warpline::abuffer
