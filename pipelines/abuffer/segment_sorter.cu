#include "kernels/abuffer/sort_long.h"
#include "pipelines/abuffer/policy.h"
#include "pipelines/abuffer/segment_sorter.h"
#include "pipelines/demand.h"
#include "pipelines/zeros.h"

namespace warpline {

using namespace abuffer;

void SegmentSorter::sort(simt::Stream& stream, const Segments& segments) {
  for (const u32* array : {segments.in.keys, segments.in.payloads}) {
    if (reinterpret_cast<size_t>(array) % 16 != 0) {
      throw std::invalid_argument("arrays to sort must be 16-byte aligned");
    }
  }
  if (greatest(segments.items, segments.count) >> 31 != 0) {
    throw std::length_error("a sort takes fewer than 2^31 items");
  }
  const u32 least_room = SortQueues::least_room_for(segments.items);
  const auto spans = stream.allocate<PlacedSpan>(size_t{least_room} * low_bits(size_classes));
  const auto placed = stream.allocate<PlacedSpan>(least_room);
  const auto counters = allocate_zeros<SortCounters>(stream, "sort.clear", 1);
  const SortQueues queues{counters.data(), spans.data(), placed.data(), least_room};

  const auto launch_short = [&]<class Kernel>(const Kernel& kernel) {
    stream.launch("sort.short", divide_up(segments.count, Kernel::threads), kernel);
  };
  if (segments.items <= u64{segments.count} * policy::shallow_mean) {
    launch_short(policy::SortShallow{segments, queues});
  } else if (segments.items <= u64{segments.count} * policy::moderate_mean) {
    launch_short(policy::SortModerate{segments, queues});
  } else {
    launch_short(policy::SortDeep{segments, queues});
  }

  // Like any queue, the longest segments have no room and no launches until a frame has needed them.
  const u32 room = least(longest_capacity_, segments.items), merges = least(merges_, LongestSegments::merges_for(room));
  const auto spare_keys = stream.allocate<u32>(room), spare_payloads = stream.allocate<u32>(room);
  const LongestSegments longest{segments, queues, {spare_keys.data(), spare_payloads.data()}, room, merges};
  stream.launch_resident("sort.long", segments.items / (longest_in_registers + 1), SortLong{longest});
  const u32 whole_runs = room / longest_for_block, most_runs = whole_runs + least(whole_runs, segments.count);
  const auto jobs = stream.allocate<MergeJob>(most_runs);
  for (u32 merged = 0; merged < merges; ++merged) {
    stream.launch("sort.plan", divide_up(most_runs, PlanMerges::warps),
                  PlanMerges{longest, merged, jobs.data(), most_runs});
    stream.launch("sort.merge", most_runs, MergeRuns{segments, jobs.data(), merged % 2 == 0});
  }

  stream.check(counters, [this, room, merges, strict = segments.covers_items](const std::vector<SortCounters>& seen) {
    if (seen[0].bad_offsets != 0) {
      if (strict) throw std::runtime_error("'offsets' must start at 0, never fall, and end at the number of keys");
      return true;
    }
    const u32 needed = seen[0].longest_items(), merges_needed = LongestSegments::merges_for(seen[0].greatest_length);
    if (needed != 0) follow_demand(longest_capacity_, needed, "items in long segments", {.moves = true});
    merges_ = greatest(merges_, merges_needed);
    return needed <= room && merges_needed <= merges;
  });
}

}  // namespace warpline
