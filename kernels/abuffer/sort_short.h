// The segmented sort's first kernel. A warp copies 32 neighbouring segments to shared memory, finds their order, and
// writes them back in whole lines. It leaves the long ones in queues.
//
// The networks sort single words: the high bits of a key's distance from the segment's least, above the item's place.
// An exchange is then just a minimum and a maximum. Where two keys agree in those bits, an insertion sort of the nearly
// ordered segment settles the rest.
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
    if (warp.any(is_long)) {
      simt::await_previous_launch();
      queues.push(warp, {first, end - first});
    }
    for (u32 pending = warp.ballot(all_of(!is_long, end != first)); pending != 0;) {
      const u32 lead = lowest_bit(pending);
      const u32 run_first = warp.shuffle(first, lead), origin = run_first & ~3U;
      const u32 beyond = warp.ballot(any_of(is_long, end - origin > Capacity)) & bits_from(lead);
      const u32 run = pending & ~beyond & (beyond - 1);
      const u32 run_end = warp.shuffle(end, highest_bit(run));
      pending ^= run;

      load_run(warp, stage, origin, run_end);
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

  // In whole fours, as far as the arrays have them.
  WL_DEVICE void load_run(const simt::Warp& warp, Stage& stage, u32 origin, u32 end) const {
    const u32 end_of_fours = least(end, segments.items & ~3U);
    WL_NO_UNROLL
    for (u32 i = 4 * warp.lane; origin + i < end_of_fours; i += 4 * simt::warp_size) {
      simt::start_copy<4>(stage.keys + i, segments.in.keys + (origin + i));
      simt::start_copy<4>(stage.payloads + i, segments.in.payloads + (origin + i));
    }
    if (const u32 item = end_of_fours + warp.lane; item < end) {
      stage.keys[item - origin] = segments.in.keys[item];
      stage.payloads[item - origin] = segments.in.payloads[item];
    }
    simt::await_copies();
    warp.sync();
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

  // The keys from `place` on, `Step` apart.
  template <u32 Step, u32 Count>
  static WL_DEVICE KeyBounds load_keys(const Stage& stage, Span span, u32 place, u32 (&words)[Count]) {
    // Past the end, the first key leaves the bounds as they are.
    const u32 stand_in = span.length != 0 ? stage.keys[span.first] : 0;
    KeyBounds bounds;
    WL_UNROLL
    for (u32 i = 0; i < Count; ++i) {
      words[i] =
          simt::ordinal_of(place + i * Step < span.length ? stage.keys[span.first + place + i * Step] : stand_in);
      bounds.add({words[i], words[i]});
    }
    return bounds;
  }

  // Turns those keys into words to sort. True if that order may be wrong where their high bits agree.
  template <u32 Step, u32 Count>
  WL_DEVICE bool pack(Span span, u32 place, KeyBounds bounds, u32 (&words)[Count]) const {
    constexpr u32 length = Step * Count;
    const u32 scale = bounds.scale(), start = -bounds.low * scale;
    WL_UNROLL
    for (u32 i = 0; i < Count; ++i) {
      const u32 own = place + i * Step;
      words[i] = own < span.length ? ((words[i] * scale + start) & ~(length - 1)) | own : ~0U;
    }
    return any_of(scale < length, segments.ties != Ties::stable);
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
  WL_DEVICE bool order_by_lane(Stage& stage, Span span, u32 longest) const {
    if constexpr (Length > 4) {
      if (longest <= Length / 2) return order_by_lane<Length / 2>(stage, span, longest);
    }
    u32 words[Length];
    const bool is_inexact = pack<1>(span, 0, load_keys<1>(stage, span, 0, words), words);
    sort_registers(words);
    return all_of(store_order<Length>(stage, span, 0, 0, words), is_inexact);
  }

  template <u32 Length>
  WL_DEVICE bool order_by_warp(const simt::Warp& warp, Stage& stage, Span span) const {
    constexpr u32 count = Length / simt::warp_size;
    if constexpr (count > 1 && Length / 2 > ByLane) {
      if (span.length <= Length / 2) return order_by_warp<Length / 2>(warp, stage, span);
    }
    u32 words[count];
    const KeyBounds own = load_keys<simt::warp_size>(stage, span, warp.lane, words);
    const bool is_inexact = pack<simt::warp_size>(span, warp.lane, {warp.min(own.low), warp.max(own.high)}, words);
    sort_across_lanes(warp, words);
    const u32 before = warp.shuffle(words[count - 1], warp.lane - 1);
    return warp.any(store_order<Length>(stage, span, warp.lane * count, before, words)) && is_inexact;
  }

  WL_DEVICE void settle_ties(Stage& stage, Span span) const {
    const auto rank = [&](u32 item) { return segments.rank(stage.keys[item], stage.payloads[item], item); };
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
