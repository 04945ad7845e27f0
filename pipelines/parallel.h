// Loops on all cores. How the work is cut, and which error comes out, never depend on their number.
#pragma once

#include <cstddef>
#include <functional>

namespace warpline {

// If tasks throw, the error is the first one's.
void for_each_task(size_t count, const std::function<void(size_t task)>& run);

// For items that take nanoseconds. Each range but the last has `range_items` of them.
inline constexpr size_t range_items = 1 << 16;
void for_each_range(size_t count, const std::function<void(size_t first, size_t end)>& run);

template <class Body>
void for_each_index(size_t count, const Body& body) {
  for_each_range(count, [&](size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) body(i);
  });
}

// How many tasks run at once.
size_t usable_cores();

}  // namespace warpline
