#include "host/io/large_memory.h"

#include <sys/mman.h>

#include <cstdint>

#include "pipelines/parallel.h"

namespace warpline {

// Both are only advice: where the system refuses it, pages come in when they are written.
void prepare_pages(void* memory, size_t bytes) {
  constexpr size_t huge_page = 2 << 20;
  if (bytes < 2 * huge_page) return;
  const size_t skipped = -reinterpret_cast<std::uintptr_t>(memory) % huge_page, pages = (bytes - skipped) / huge_page;
  char* const first = static_cast<char*>(memory) + skipped;
  madvise(first, pages * huge_page, MADV_HUGEPAGE);
  for_each_task(pages, [&](size_t page) { madvise(first + page * huge_page, huge_page, MADV_POPULATE_WRITE); });
}

std::shared_ptr<void> allocate_large(size_t bytes) {
  std::shared_ptr<void> memory(new std::byte[bytes], std::default_delete<std::byte[]>());
  prepare_pages(memory.get(), bytes);
  return memory;
}

}  // namespace warpline
