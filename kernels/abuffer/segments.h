// What the kernels of the segmented sort share. Each takes the segments of one range of lengths.
#pragma once

#include "kernels/simt/atomic.h"
#include "kernels/simt/float_order.h"

namespace warpline::abuffer {

inline constexpr u32 longest_in_registers = 128;
inline constexpr u32 longest_for_block = 4096;
// Between the two, class c has the lengths above half of `longest_for_block >> c`, up to that.
inline constexpr u32 size_classes = 5;
static_assert(longest_for_block >> size_classes == longest_in_registers);

// Keys are the bits of floats. Both arrays are aligned to 16 bytes.
struct Items {
  u32* keys;
  u32* payloads;
};

// What orders equal keys. With `by_payload`, a key of -0 may come out as +0, and a NaN as another.
enum class Ties : u8 { stable, by_payload };

// Segment i is the items from `offsets[i]` up to `offsets[i + 1]`. `out` may be `in`, but may not overlap it otherwise.
struct Segments {
  const u32* offsets;
  u32 count;
  Items in, out;
  u32 items;  // that the arrays hold; below 2^31
  Ties ties = Ties::stable;
  bool covers_items = true;  // the offsets must run from 0 to `items`
};

struct Span {
  u32 first, length;
};

// A segment for the radix sort, whose items lie from `place` on among all of those.
struct PlacedSpan {
  u32 first, place;
};

struct SortCounters {
  u64 longest;  // segments for the radix sort above, and their items below
  u32 of_class[size_classes], turns_taken;
  u32 bad_offsets;  // a flag

  WL_DEVICE u32 longest_segments() const { return static_cast<u32>(longest >> 32); }
  WL_DEVICE u32 longest_items() const { return static_cast<u32>(longest); }
};

// They have room for the worst that valid offsets can bring.
struct SortQueues {
  SortCounters* counters;
  Span* spans;  // each class has twice the room of the one before it
  PlacedSpan* longest;
  u32 least_room;  // of the first class, and of `longest`

  static WL_DEVICE u32 least_room_for(u32 items) { return divide_up(items, longest_for_block / 2); }
  WL_DEVICE Span* spans_of(u32 size_class) const { return spans + least_room * low_bits(size_class); }

  WL_DEVICE void push(Span span) const {
    if (span.length > longest_for_block) {
      const u64 before = simt::atomic_add(&counters->longest, u64{1} << 32 | span.length);
      if (before >> 32 < least_room) longest[before >> 32] = {span.first, static_cast<u32>(before)};
      return;
    }
    const u32 size_class = highest_bit(longest_for_block - 1) - highest_bit(span.length - 1);
    const u32 slot = simt::atomic_add(&counters->of_class[size_class], 1);
    if (slot < least_room << size_class) spans_of(size_class)[slot] = span;
  }
};

}  // namespace warpline::abuffer
