// The steps around the radix sorts that take all of the longest segments together, however their lengths differ.
// Their items are numbered end to end, and the numbers are sorted by one digit after another, the segment last.
#pragma once

#include "kernels/abuffer/segments.h"

namespace warpline::abuffer {

struct LongestSegments {
  Segments segments;
  SortQueues queues;
  u32 capacity;

  // None if they do not fit; the frame is then replayed.
  WL_DEVICE u32 items() const {
    const u32 wanted = queues.counters->longest_items();
    return wanted <= capacity && queues.counters->bad_offsets == 0 ? wanted : 0;
  }

  WL_DEVICE u32 segment_of(u32 number) const {
    u32 found = 0;
    for (u32 left = queues.counters->longest_segments(); left > 1; left -= left / 2) {
      if (queues.longest[found + left / 2].place <= number) found += left / 2;
    }
    return found;
  }

  WL_DEVICE u32 item_of(u32 number) const {
    const PlacedSpan span = queues.longest[segment_of(number)];
    return span.first + (number - span.place);
  }
};

enum class Digit : u8 { payload, key, segment };

// Spare numbers get the greatest digit, and so stay at the end.
struct FetchDigits {
  LongestSegments longest;
  Digit digit;
  bool is_first;
  u32* digits;
  u32* numbers;

  WL_DEVICE void operator()(size_t place) const {
    if (is_first) numbers[place] = static_cast<u32>(place);
    const u32 number = numbers[place];
    if (number >= longest.items()) {
      digits[place] = ~0U;
    } else if (digit == Digit::segment) {
      digits[place] = longest.segment_of(number);
    } else if (digit == Digit::key) {
      digits[place] = simt::ordinal_of(longest.segments.in.keys[longest.item_of(number)]);
    } else {
      digits[place] = longest.segments.in.payloads[longest.item_of(number)];
    }
  }
};

// Two steps, as the output may be the input.
struct GatherSorted {
  LongestSegments longest;
  const u32* numbers;
  Items sorted;

  WL_DEVICE void operator()(size_t place) const {
    if (place >= longest.items()) return;
    const u32 item = longest.item_of(numbers[place]);
    sorted.keys[place] = longest.segments.in.keys[item];
    sorted.payloads[place] = longest.segments.in.payloads[item];
  }
};

struct StoreSorted {
  LongestSegments longest;
  Items sorted;

  WL_DEVICE void operator()(size_t place) const {
    if (place >= longest.items()) return;
    const u32 item = longest.item_of(static_cast<u32>(place));
    longest.segments.out.keys[item] = sorted.keys[place];
    longest.segments.out.payloads[item] = sorted.payloads[place];
  }
};

}  // namespace warpline::abuffer
