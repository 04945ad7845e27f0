#include "kernels/simt/fibers.h"

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <deque>
#include <mutex>
#include <numeric>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace warpline::simt::cpu {
namespace {

namespace context = boost::context;

constexpr u32 lanes = 32;
constexpr size_t stack_bytes = size_t{256} << 10;

struct StackRange {
  const void* bottom = nullptr;
  size_t size = 0;
};

// AddressSanitizer has to be told when the stack changes, or it takes each fiber for an overflow.
void jump(context::fiber& to, [[maybe_unused]] StackRange& stack) {
#ifdef __SANITIZE_ADDRESS__
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, stack.bottom, stack.size);
  to = std::move(to).resume();
  __sanitizer_finish_switch_fiber(fake_stack, &stack.bottom, &stack.size);
#else
  to = std::move(to).resume();
#endif
}

void arrive([[maybe_unused]] StackRange& previous) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(nullptr, &previous.bottom, &previous.size);
#endif
}

struct Fiber {
  context::fiber self, scheduler;
  StackRange stack, scheduler_stack;
  Meeting meeting = Meeting::finished;
  u32 value = 0, source_lane = 0;
};

void combine(Meeting meeting, std::span<Fiber* const> warp) {
  std::array<u32, lanes> in{};
  std::array<u32, lanes> out{};
  std::ranges::transform(warp, in.begin(), &Fiber::value);
  switch (meeting) {
    case Meeting::shuffle:
      for (u32 lane = 0; lane < lanes; ++lane) out[lane] = in[warp[lane]->source_lane % lanes];
      break;
    case Meeting::ballot:
      for (u32 lane = 0; lane < lanes; ++lane) out[0] |= in[lane] << lane;
      out.fill(out[0]);
      break;
    case Meeting::peers:
      for (u32 from = 0; from < lanes; ++from) {
        for (u32 to = 0; to < lanes; ++to) out[to] |= static_cast<u32>(in[from] == in[to]) << from;
      }
      break;
    case Meeting::transpose:
      for (u32 from = 0; from < lanes; ++from) {
        for (u32 to = 0; to < lanes; ++to) out[to] |= (in[from] >> to & 1) << from;
      }
      break;
    case Meeting::inclusive_sum: std::inclusive_scan(in.begin(), in.end(), out.begin()); break;
    case Meeting::max: out.fill(std::ranges::max(in)); break;
    case Meeting::bit_or: out.fill(std::reduce(in.begin(), in.end(), 0U, std::bit_or{})); break;
    default: break;
  }
  for (u32 lane = 0; lane < lanes; ++lane) warp[lane]->value = out[lane];
}

// Keeps its fibers between blocks: making one costs as much as running a short kernel's thread.
class Worker {
 public:
  Fiber* running = nullptr;

  void run(u32 threads, ThreadBody body, void* body_context, u64 shuffle_seed) {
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
      const auto block = std::span(fibers_).first(threads);
      const bool any_vote = std::ranges::any_of(
          block, [](const Fiber* fiber) { return fiber->meeting == Meeting::barrier && fiber->value != 0; });
      for (Fiber* fiber : block) fiber->value = any_vote ? 1 : 0;
    }
  }

 private:
  void add_fiber() {
    const auto thread = static_cast<u32>(fibers_.size());
    Fiber* fiber = fibers_.emplace_back(&storage_.emplace_back());
    context::protected_fixedsize_stack allocator(stack_bytes);
    const context::stack_context stack = allocator.allocate();
    fiber->stack = {static_cast<char*>(stack.sp) - stack.size, stack.size};
    // Stacks a whole number of pages apart would all fall on the same cache sets.
    const size_t stagger = size_t{thread % lanes} * 3 * 256;
    const context::preallocated place(static_cast<char*>(stack.sp) - stagger, stack.size - stagger, stack);
    fiber->self = context::fiber(std::allocator_arg, place, allocator,
                                 [this, fiber, thread](context::fiber&& scheduler) -> context::fiber {
                                   arrive(fiber->scheduler_stack);
                                   fiber->scheduler = std::move(scheduler);
                                   for (;;) {
                                     body_(context_, thread);
                                     fiber->meeting = Meeting::finished;
                                     jump(fiber->scheduler, fiber->scheduler_stack);
                                   }
                                 });
  }

  Meeting run_to_barrier(u32 index) {
    const auto warp = std::span(fibers_).subspan(size_t{index} * lanes, lanes);
    for (;;) {
      for (const u32 lane : lane_order_) {
        running = warp[lane];
        jump(running->self, running->stack);
      }
      const Meeting meeting = warp[0]->meeting;
      if (std::ranges::any_of(warp, [&](const Fiber* lane) { return lane->meeting != meeting; })) {
        throw std::logic_error("the lanes of a warp reached different barriers or collectives");
      }
      if (meeting == Meeting::barrier || meeting == Meeting::finished) return meeting;
      combine(meeting, warp);
    }
  }

  std::deque<Fiber> storage_;
  std::vector<Fiber*> fibers_;
  std::array<u32, lanes> lane_order_{};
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

u32 meet(Meeting meeting, u32 value, u32 source_lane) {
  Fiber& fiber = *worker->running;
  fiber.meeting = meeting;
  fiber.value = value;
  fiber.source_lane = source_lane;
  jump(fiber.scheduler, fiber.scheduler_stack);
  return fiber.value;
}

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
