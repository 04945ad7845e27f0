// Segments that are too long for a block are sorted in runs, which are then merged in pairs, two launches for
// each doubling. A block makes one run's worth of a merge, and a thread 16 items of that (Odeh et al. 2012, "Merge
// path").
#pragma once

#include "kernels/abuffer/segments.h"
#include "kernels/simt/copying.h"
#include "kernels/simt/search.h"

namespace warpline::abuffer {

struct LongestSegments {
  Segments segments;
  SortQueues queues;
  Items spare;  // for the longest segments, end to end
  u32 capacity, merges;

  static WL_DEVICE u32 merges_for(u32 length) {
    return length > longest_for_block ? highest_bit((length - 1) / longest_for_block) + 1 : 0;
  }

  // Each segment's runs are numbered from its place and its index, so a few are empty. There are none if the segments
  // do not fit; the frame is then replayed.
  WL_DEVICE u32 runs() const {
    const SortCounters& seen = *queues.counters;
    const bool fit = all_of(seen.longest_items() <= capacity, merges_for(seen.greatest_length) <= merges);
    return all_of(fit, seen.bad_offsets == 0) ? seen.longest_items() / longest_for_block + seen.longest_segments() : 0;
  }

  struct Run {
    PlacedSpan span;
    u32 start;
  };
  WL_DEVICE Run run(u32 number) const {
    const auto first_run = [&](u32 index) { return queues.longest[index].place / longest_for_block + index; };
    const u32 index = simt::count_below(queues.counters->longest_segments(), number + 1, first_run) - 1;
    const PlacedSpan span = queues.longest[index];
    return {span, least((number - first_run(index)) * longest_for_block, span.length)};
  }

  // Where a segment lies after some merges. It goes to and fro, and ends in the output.
  WL_DEVICE Items home(PlacedSpan span, u32 merged) const {
    return (merges_for(span.length) - merged) % 2 == 0 ? segments.out + span.first : spare + span.place;
  }
};

// One run's worth of the merge of two halves.
struct MergeJob {
  Items from, to;
  u32 middle, total;  // where the halves end
  u32 before, count;  // of the merged items; a job of none is skipped
  u32 split;          // how many of those before come from the left half
};

// A warp plans a run, and its lanes probe for the split side by side.
struct PlanMerges {
  static constexpr u32 threads = 128, warps = threads / simt::warp_size;
  static constexpr u32 probes = 4;  // more would save rounds, but each is a read of its own
  using Shared = simt::NoShared;
  LongestSegments longest;
  u32 merged;  // by earlier launches
  MergeJob* jobs;
  u32 job_count;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const u32 number = block.warp_in_launch(), width = longest_for_block << merged;
    const auto [span, start] = number < longest.runs() ? longest.run(number) : LongestSegments::Run{};
    MergeJob job{};
    if (all_of(start < span.length, width < span.length)) {
      const u32 pair = start & ~(2 * width - 1), total = least(2 * width, span.length - pair);
      job = {longest.home(span, merged) + pair,
             longest.home(span, merged + 1) + start,
             least(width, total),
             total,
             start - pair,
             least(longest_for_block, span.length - start)};
      job.split = split_of(block.warp(), job);
    }
    if (all_of(number < job_count, block.warp().lane == 0)) jobs[number] = job;
  }

  WL_DEVICE u32 split_of(const simt::Warp& warp, const MergeJob& job) const {
    u32 low = greatest(job.before + job.middle, job.total) - job.total;
    for (u32 high = least(job.before, job.middle); low < high;) {
      const u32 step = divide_up(high - low, probes), probe = low + warp.lane * step;
      const bool is_before =
          probe < high && longest.segments.keeps_order(job.from, probe, job.middle + job.before - 1 - probe);
      const u32 passed = popcount(warp.ballot(is_before));
      high = least(high, low + passed * step);
      low += passed != 0 ? (passed - 1) * step + 1 : 0;
    }
    return low;
  }
};

struct MergeRuns {
  static constexpr u32 share = 16;
  static constexpr u32 threads = longest_for_block / share;
  static constexpr u32 blocks_per_processor = 5;
  // Padded, so that the threads' shares start on different banks.
  static WL_DEVICE constexpr u32 slot(u32 place) { return place + place / share * 2; }
  struct Shared {
    u32 keys[longest_for_block + 1], payloads[longest_for_block];
    u16 order[longest_for_block + 2 * threads];
  };
  Segments segments;
  const MergeJob* jobs;
  bool backwards;  // by turns, so that each merge starts on what the last left in the cache

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const u32 number = backwards ? block.count - 1 - block.index : block.index;
    const MergeJob job = jobs[number];
    if (job.count == 0) return;
    const u32 left = (job.before + job.count == job.total ? job.middle : jobs[number + 1].split) - job.split;
    const auto for_each_place = [&](auto visit) {
      WL_UNROLL
      for (u32 i = 0; i < share; ++i) {
        if (const u32 place = i * threads + block.thread; place < job.count) visit(place);
      }
    };
    for_each_place([&](u32 place) {
      const u32 item = place + (place < left ? job.split : job.middle + job.before - job.split - left);
      simt::start_copy(shared.keys + place, job.from.keys + item);
      simt::start_copy(shared.payloads + place, job.from.payloads + item);
    });
    simt::await_copies();
    block.sync();
    if (block.thread * share < job.count) merge(shared, block.thread * share, left, job.count);
    block.sync();
    for_each_place([&](u32 place) {
      const u32 item = shared.order[slot(place)];
      job.to.keys[place] = shared.keys[item];
      job.to.payloads[place] = shared.payloads[item];
    });
  }

  // The order from `own` on, in the merge of the items before `middle` with those after.
  WL_DEVICE void merge(Shared& shared, u32 own, u32 middle, u32 end) const {
    const Items items{shared.keys, shared.payloads};
    u32 left = greatest(own + middle, end) - end;
    left += simt::count_below(least(own, middle) - left, true, [&](u32 i) {
      return !segments.keeps_order(items, left + i, middle + own - 1 - left - i);
    });
    u32 right = middle + own - left;
    u32 from_left = simt::ordinal_of(shared.keys[left]), from_right = simt::ordinal_of(shared.keys[right]);
    WL_UNROLL
    for (u32 i = 0; i < share; ++i) {
      bool takes_left = any_of(right >= end, all_of(left < middle, from_left <= from_right));
      if (all_of(segments.ties != Ties::stable, from_left == from_right, left < middle, right < end)) {
        takes_left = shared.payloads[left] <= shared.payloads[right];
      }
      const u32 taken = takes_left ? left : right;
      shared.order[slot(own) + i] = static_cast<u16>(taken);
      const u32 next = simt::ordinal_of(shared.keys[taken + 1]);
      left += takes_left ? 1 : 0;
      right += takes_left ? 0 : 1;
      from_left = takes_left ? next : from_left;
      from_right = takes_left ? from_right : next;
    }
  }
};

}  // namespace warpline::abuffer
