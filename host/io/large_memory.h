// Page faults take most of the time of reading a large file, and huge pages have 512 times fewer.
#pragma once

#include <sys/mman.h>

#include <cstdint>

namespace warpline {

// `container` is empty.
template <class Container>
void reserve_large(Container& container, size_t count) {
  constexpr size_t huge_page = 2 << 20;
  container.reserve(count);
  const size_t bytes = count * sizeof(*container.data()),
               skipped = -reinterpret_cast<std::uintptr_t>(container.data()) % huge_page;
  if (bytes >= 2 * huge_page) {
    madvise(reinterpret_cast<char*>(container.data()) + skipped, (bytes - skipped) / huge_page * huge_page,
            MADV_HUGEPAGE);
  }
}

template <class Container>
Container make_large(size_t count, const typename Container::value_type& fill = {}) {
  Container container;
  reserve_large(container, count);
  container.resize(count, fill);
  return container;
}

}  // namespace warpline
