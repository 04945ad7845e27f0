// Per-pixel linked lists (Yang et al. 2010): fragments take nodes from one counter, and a thread sorts each list.
#pragma once

#include "kernels/abuffer/method.h"
#include "kernels/abuffer/sort_pixel.h"

namespace warpline::abuffer {

struct ListNode {
  static constexpr u32 none = ~0U;
  float depth;
  u32 tag, next;

  WL_DEVICE Layer layer() const { return Layer::of(depth, tag); }
};

struct Link {
  static constexpr bool shades = false;
  struct State {
    u32 head, count;
  };
  Part part;
  ListNode* nodes;
  raster::Plane<u32> heads, counts;

  WL_DEVICE State load(u32 pixel, bool resumes) const {
    return {heads.load(pixel, resumes), counts.load(pixel, resumes)};
  }

  WL_DEVICE void add(State& state, const Pixel& pixel, Layer layer) const {
    ++state.count;
    if (!part.holds(pixel.index)) return;
    const u64 node = simt::atomic_add(&part.counters->fragments, u64{1});
    if (node >= part.capacity) return;
    nodes[node] = {layer.depth(), layer.tag(), state.head};
    state.head = static_cast<u32>(node);
  }

  WL_DEVICE void store(u32 pixel, const State& state) const {
    heads.store(pixel, state.head);
    counts.store(pixel, state.count);
  }
};

struct ResolveLists {
  static constexpr u32 blocks_per_processor = 2;
  raster::Frame frame;
  Part part;
  ListNode* nodes;
  const u32* heads;
  AnyColors colors;
  Picture picture;

  WL_DEVICE void operator()(uvec3 at) const {
    const Pixel pixel = Pixel::of(frame, at);
    if (!part.holds(pixel.index) || part.overflowed()) return;
    // A list that fits is sorted in a copy, which spares following its links again and again.
    i64 copy[deepest_for_thread];
    u32 count = 0, node = heads[pixel.index];
    for (; node != ListNode::none && count < deepest_for_thread; node = nodes[node].next) {
      copy[count++] = nodes[node].layer().bits;
    }
    if (node != ListNode::none) {
      count = 0;
      node = sorted(heads[pixel.index]);
    }
    sort_nearest_first(copy, count);
    auto sum = FrontToBack::empty();
    for (u32 i = 0; i < count || node != ListNode::none; ++i) {
      sum.add(colors(pixel, i < count ? Layer{copy[i]} : nodes[node].layer()));
      if (i >= count) node = nodes[node].next;
    }
    picture.store(pixel.index, sum.color());
  }

  // A merge sort in place, which takes any length. `runs[i]` has 2^i nodes while that bit of `taken` is set.
  WL_DEVICE u32 sorted(u32 rest) const {
    u32 runs[32];
    u32 taken = 0;
    for (; rest != ListNode::none; ++taken) {
      u32 run = rest, level = 0;
      rest = nodes[run].next;
      nodes[run].next = ListNode::none;
      for (; (taken >> level & 1) != 0; ++level) run = merged(runs[level], run);
      runs[level] = run;
    }
    u32 all = ListNode::none;
    for (; taken != 0; taken &= taken - 1) all = merged(runs[lowest_bit(taken)], all);
    return all;
  }

  WL_DEVICE u32 merged(u32 one, u32 other) const {
    u32 head = ListNode::none, last = ListNode::none;
    const auto append = [&](u32 node) {
      if (last == ListNode::none) head = node;
      if (last != ListNode::none) nodes[last].next = node;
      last = node;
    };
    while (all_of(one != ListNode::none, other != ListNode::none)) {
      const ListNode first = nodes[one], second = nodes[other];
      const bool takes_first = first.layer().bits > second.layer().bits;
      append(takes_first ? one : other);
      one = takes_first ? first.next : one;
      other = takes_first ? other : second.next;
    }
    append(least(one, other));
    return head;
  }
};

}  // namespace warpline::abuffer
