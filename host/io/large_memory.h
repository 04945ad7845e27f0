// Page faults take most of the time of reading a large file, and huge pages have 512 times fewer.
#pragma once

#include <memory>
#include <vector>

namespace warpline {

// Has all cores bring in the pages of fresh memory that is about to be filled.
void prepare_pages(void* memory, size_t bytes);

// Uninitialised, and aligned as `new` aligns.
std::shared_ptr<void> allocate_large(size_t bytes);

// `container` is empty.
template <class Container>
void reserve_large(Container& container, size_t count) {
  container.reserve(count);
  prepare_pages(container.data(), count * sizeof(*container.data()));
}

template <class Container>
Container make_large(size_t count, const typename Container::value_type& fill = {}) {
  Container container;
  reserve_large(container, count);
  container.resize(count, fill);
  return container;
}

// The same list of each part, one after another. The parts lose theirs.
template <class Part, class T>
std::vector<T> joined(std::vector<Part>& parts, std::vector<T> Part::* list) {
  if (parts.size() == 1) return std::move(parts[0].*list);
  size_t count = 0;
  for (const Part& part : parts) count += (part.*list).size();
  std::vector<T> all;
  reserve_large(all, count);
  for (Part& part : parts) {
    const std::vector<T> taken = std::move(part.*list);
    all.insert(all.end(), taken.begin(), taken.end());
  }
  return all;
}

}  // namespace warpline
