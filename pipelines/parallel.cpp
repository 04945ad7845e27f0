#include "pipelines/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <mutex>

namespace warpline {

void for_each_task(size_t count, const std::function<void(size_t)>& run) {
  if (count == 1) return run(0);
  std::mutex mutex;
  std::atomic<size_t> first_failed = count;
  std::exception_ptr error;
  tbb::parallel_for(size_t{0}, count, [&](size_t task) {
    try {
      if (task < first_failed) run(task);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (task > first_failed) return;
      first_failed = task;
      error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

void for_each_range(size_t count, const std::function<void(size_t, size_t)>& run) {
  for_each_task((count + range_items - 1) / range_items,
                [&](size_t task) { run(task * range_items, std::min(count, (task + 1) * range_items)); });
}

size_t usable_cores() { return tbb::this_task_arena::max_concurrency(); }

}  // namespace warpline
