#include "kernels/simt/fibers.h"

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstring>
#include <deque>
#include <mutex>
#include <numeric>
#include <random>
#include <ranges>
#include <stdexcept>
#include <utility>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace warpline::simt::cpu {
namespace {

namespace context = boost::context;

constexpr u32 lanes = 32, most_warps = 32;
constexpr size_t stack_bytes = size_t{256} << 10;

// A thread of a block, or the scheduler of them.
struct Fiber {
  context::fiber suspended;
  Fiber* next = nullptr;  // the lane that runs after this one, or the scheduler
  u32 thread = 0;
  const void* stack_bottom = nullptr;
  size_t stack_size = 0;
};

using Lanes = std::array<u32, lanes>;

// What the lanes bring to a meeting. `values` then holds what they take from it.
struct WarpState {
  std::array<Meeting, lanes> meetings;
  Lanes values, source_lanes;
};

// Swaps ever smaller squares across the diagonal.
void transpose(Lanes& rows) {
  for (u32 step = lanes / 2; step > 0; step /= 2) {
    const u32 low_half = ~0U / ((1U << step) + 1);
    for (u32 row = 0; row < lanes; row = (row + step + 1) & ~step) {
      const u32 swapped = (rows[row] >> step ^ rows[row + step]) & low_half;
      rows[row] ^= swapped << step;
      rows[row + step] ^= swapped;
    }
  }
}

void combine(WarpState& warp) {
  const Lanes in = warp.values;
  Lanes& out = warp.values;
  const auto lanes_with = [&](u32 value) {
    u32 found = 0;
    for (u32 lane = 0; lane < lanes; ++lane) found |= static_cast<u32>(in[lane] == value) << lane;
    return found;
  };
  switch (warp.meetings[0]) {
    case Meeting::shuffle:
      for (u32 lane = 0; lane < lanes; ++lane) out[lane] = in[warp.source_lanes[lane] % lanes];
      break;
    case Meeting::ballot: out.fill(lanes_with(1)); break;
    case Meeting::peers: std::ranges::transform(in, out.begin(), lanes_with); break;
    case Meeting::transpose: transpose(out); break;
    case Meeting::inclusive_sum: std::inclusive_scan(in.begin(), in.end(), out.begin()); break;
    case Meeting::max: out.fill(std::ranges::max(in)); break;
    case Meeting::bit_or: out.fill(std::reduce(in.begin(), in.end(), 0U, std::bit_or{})); break;
    default: break;
  }
}

// Keeps its fibers between blocks: making one costs as much as running a short kernel's thread. Switches take much of
// the time, so each lane hands over straight to the next.
class Worker {
 public:
  void run(u32 threads, ThreadBody body, void* body_context, u64 shuffle_seed) {
    if (threads > most_warps * lanes) throw std::logic_error("a block has at most 1024 threads");
    body_ = body;
    context_ = body_context;
    while (fibers_.size() < threads) add_fiber();

    std::vector<u32> warps(threads / lanes);
    std::iota(warps.begin(), warps.end(), 0);
    std::iota(lane_order_.begin(), lane_order_.end(), 0);
    std::minstd_rand random(shuffle_seed * 0x9E3779B97F4A7C15 >> 32);
    while (!warps.empty()) {
      if (shuffle_seed != 0) {
        std::ranges::shuffle(warps, random);
        std::ranges::shuffle(lane_order_, random);
      }
      std::erase_if(warps, [&](u32 warp) { return run_to_barrier(warp) == Meeting::finished; });
      const bool any_vote = std::ranges::any_of(warps, [&](u32 warp) { return warps_[warp].values != Lanes{}; });
      for (const u32 warp : warps) warps_[warp].values.fill(any_vote ? 1 : 0);
    }
  }

  u32 meet(Meeting meeting, u32 value, u32 source_lane) {
    WarpState& warp = warps_[running_->thread / lanes];
    const u32 lane = running_->thread % lanes;
    warp.meetings[lane] = meeting;
    warp.values[lane] = value;
    warp.source_lanes[lane] = source_lane;
    switch_to(*running_->next);
    return warp.values[lane];
  }

 private:
  // AddressSanitizer has to be told when the stack changes, or it takes each fiber for an overflow.
  void switch_to(Fiber& fiber) {
    left_ = std::exchange(running_, &fiber);
    void* fake_stack = nullptr;
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&fake_stack, fiber.stack_bottom, fiber.stack_size);
#endif
    arrive(std::move(fiber.suspended).resume(), fake_stack);
  }

  void arrive(context::fiber&& from, [[maybe_unused]] void* fake_stack) {
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(fake_stack, &left_->stack_bottom, &left_->stack_size);
#endif
    left_->suspended.swap(from);
  }

  void add_fiber() {
    const auto thread = static_cast<u32>(fibers_.size());
    context::protected_fixedsize_stack allocator(stack_bytes);
    const context::stack_context stack = allocator.allocate();
    // Stacks a whole number of pages apart would all fall on the same cache sets.
    const size_t stagger = size_t{thread % lanes} * 3 * 256;
    const context::preallocated place(static_cast<char*>(stack.sp) - stagger, stack.size - stagger, stack);
    const auto live = [this, thread](context::fiber&& from) -> context::fiber {
      arrive(std::move(from), nullptr);
      for (;;) {
        body_(context_, thread);
        meet(Meeting::finished, 0, 0);
      }
    };
    fibers_.push_back({.suspended = context::fiber(std::allocator_arg, place, allocator, live),
                       .thread = thread,
                       .stack_bottom = static_cast<char*>(stack.sp) - stack.size,
                       .stack_size = stack.size});
  }

  Meeting run_to_barrier(u32 index) {
    Fiber* first = &scheduler_;
    for (const u32 lane : std::views::reverse(lane_order_)) {
      Fiber& fiber = fibers_[index * lanes + lane];
      fiber.next = std::exchange(first, &fiber);
    }
    for (WarpState& warp = warps_[index];; combine(warp)) {
      switch_to(*first);
      const Meeting meeting = warp.meetings[0];
      if (std::memcmp(warp.meetings.data(), &warp.meetings[1], lanes - 1) != 0) {
        throw std::logic_error("the lanes of a warp reached different barriers or collectives");
      }
      if (meeting == Meeting::barrier || meeting == Meeting::finished) return meeting;
    }
  }

  std::vector<Fiber> fibers_;
  Fiber scheduler_;
  Fiber *running_ = &scheduler_, *left_ = nullptr;
  std::array<WarpState, most_warps> warps_{};
  Lanes lane_order_{};
  ThreadBody body_ = nullptr;
  void* context_ = nullptr;
};

// Workers are never destroyed: that would unwind suspended fibers, by an exception through kernel code. A thread that
// ends leaves its own to the next.
class Workers {
 public:
  static Workers& all() {
    static auto* const workers = new Workers;
    return *workers;
  }

  Worker* hire() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return &made_.emplace_back();
    Worker* hired = idle_.back();
    idle_.pop_back();
    return hired;
  }

  void dismiss(Worker* dismissed) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(dismissed);
  }

 private:
  std::mutex mutex_;
  std::deque<Worker> made_;
  std::vector<Worker*> idle_;
};

// It puts all of the library's thread-locals in the static block, where dlopen has room for about 1 KiB.
thread_local Worker* worker __attribute__((tls_model("initial-exec"))) = nullptr;

struct DismissAtThreadExit {
  ~DismissAtThreadExit() {
    if (worker != nullptr) Workers::all().dismiss(worker);
  }
};

}  // namespace

u32 meet(Meeting meeting, u32 value, u32 source_lane) { return worker->meet(meeting, value, source_lane); }

void run_threads(u32 threads, ThreadBody body, void* context, u64 shuffle_seed) {
  static thread_local const DismissAtThreadExit at_exit;
  if (worker == nullptr) worker = Workers::all().hire();
  try {
    worker->run(threads, body, context, shuffle_seed);
  } catch (...) {
    worker = nullptr;  // Its fibers are stuck in the middle of the failed kernel.
    throw;
  }
}

}  // namespace warpline::simt::cpu
