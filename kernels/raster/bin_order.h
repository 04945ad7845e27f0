// Restores input order in each bin's list. A unit gives a bin at most one run, so a bitmap of the units ranks the
// runs without comparing any, and a sum over their lengths places them.
#pragma once

#include "kernels/raster/queues.h"

namespace warpline::raster {

template <u32 Threads>
struct OrderBinLists {
  static constexpr u32 threads = Threads;
  static constexpr u32 runs_on_chip = 3072;
  struct Shared {
    u32 units[max_ordered_units / 32];
    u32 runs_before[max_ordered_units / 32];
    u32 run_starts[runs_on_chip];
    u32 scratch[simt::warp_size];
  };
  Queues queues;
  u32 units;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    for (u32 turn = block.index; turn < queues.listed_bins(); turn += block.count) {
      const BinList list = queues.bin_list(turn);
      if (list.count != 0) order(block, shared, list);
    }
  }

  // Writes the sum of the values before each, and gives the total.
  template <class Value>
  static WL_DEVICE u32 sum_into(u32* sums, u32 count, const simt::Block& block, Shared& shared, Value value) {
    const u32 share = divide_up(count, threads) | 1;  // odd, so that lanes fall on different banks
    const u32 first = block.thread * share, end = least(first + share, count);
    u32 own = 0;
    for (u32 i = first; i < end; ++i) own += value(i);
    const simt::Sum sum = block.exclusive_sum(own, shared.scratch);
    for (u32 i = first, running = sum.before; i < end; ++i) {
      const u32 next = running + value(i);
      sums[i] = running;
      running = next;
    }
    block.sync();
    return sum.total;
  }

  // Loads several words before it uses any: one block has little else to hide their latency behind.
  template <class Visit>
  WL_DEVICE void for_each_entry(const simt::Block& block, const BinList& list, Visit visit) const {
    constexpr u32 in_flight = 4;
    for (u32 first = block.thread; first < list.count; first += in_flight * threads) {
      u32 words[in_flight], records[in_flight];
      WL_UNROLL
      for (u32 i = 0; i < in_flight; ++i) {
        if (first + i * threads >= list.count) break;
        words[i] = queues.words[list.first_entry + first + i * threads];
        records[i] = queues.arrivals[list.first_entry + first + i * threads];
      }
      WL_UNROLL
      for (u32 i = 0; i < in_flight; ++i) {
        if (first + i * threads >= list.count) break;
        visit(first + i * threads, words[i], records[i]);
      }
    }
    block.sync();
  }

  WL_DEVICE void order(const simt::Block& block, Shared& shared, const BinList& list) const {
    const u32 bitmap_words = divide_up(units, 32U);
    for (u32 i = block.thread; i < bitmap_words; i += threads) shared.units[i] = 0;
    block.sync();
    for_each_entry(block, list, [&](u32, u32 word, u32) {
      const EntryTag tag{word};
      if (tag.place() == 0) simt::atomic_or(&shared.units[tag.unit() / 32], 1U << tag.unit() % 32);
    });
    const u32 runs =
        sum_into(shared.runs_before, bitmap_words, block, shared, [&](u32 i) { return popcount(shared.units[i]); });
    const auto run_of = [&](EntryTag tag) {
      return shared.runs_before[tag.unit() / 32] + popcount(shared.units[tag.unit() / 32] & low_bits(tag.unit() % 32));
    };

    // With too many runs for shared memory, their starts borrow the output, which is then written in a further pass.
    u32* ordered = queues.entries + list.first_entry;
    const bool on_chip = runs <= runs_on_chip;
    u32* run_starts = on_chip ? shared.run_starts : ordered;
    for_each_entry(block, list, [&](u32 entry, u32 word, u32) {
      const EntryTag tag{word};
      const bool ends_run = entry + 1 == list.count || queues.words[list.first_entry + entry + 1] != word + 1;
      if (ends_run) run_starts[run_of(tag)] = tag.place() + 1;
    });
    sum_into(run_starts, runs, block, shared, [&](u32 run) { return run_starts[run]; });
    for_each_entry(block, list, [&](u32 entry, u32 word, u32 record) {
      const u32 destination = run_starts[run_of({word})] + EntryTag{word}.place();
      if (on_chip) {
        ordered[destination] = record;
      } else {
        queues.words[list.first_entry + entry] = destination;
      }
    });
    if (!on_chip) for_each_entry(block, list, [&](u32, u32 destination, u32 record) { ordered[destination] = record; });
  }
};

}  // namespace warpline::raster
