#include "host/io/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <isa-l/igzip_lib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "host/io/large_memory.h"

namespace warpline {

namespace fs = std::filesystem;

namespace {

bool is_gzipped(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

std::runtime_error too_large(size_t limit) {
  return std::runtime_error(fmt::format("it holds more than {} MiB", limit >> 20));
}

// `fill` is given the free room, and tells how much it has used; 0 at the end.
std::string fill_growing(size_t expected, size_t limit, const std::function<size_t(std::span<char>)>& fill) {
  auto bytes = make_large<std::string>(std::min(expected, limit) + 1);
  size_t size = 0;
  while (const size_t more = fill(std::span(bytes).subspan(size))) {
    size += more;
    if (size > limit) throw too_large(limit);
    if (size == bytes.size()) bytes.resize(std::min(2 * size + 4096, limit + 1));
  }
  bytes.resize(size);
  return bytes;
}

// One member after another. What follows the last is ignored, as by gzip itself.
std::string unpack(std::string_view packed, size_t limit) {
  // The last four bytes are the last member's size, unless they are damaged.
  u32 stated = 0;
  if (packed.size() >= sizeof stated) std::memcpy(&stated, packed.end() - sizeof stated, sizeof stated);
  const auto state = std::make_unique<inflate_state>();
  state->block_state = ISAL_BLOCK_FINISH;
  return fill_growing(std::min<size_t>(stated, 16 * packed.size()), limit, [&](std::span<char> room) -> size_t {
    constexpr size_t most_at_once = 1 << 30;
    for (;;) {
      if (state->block_state == ISAL_BLOCK_FINISH) {
        if (!is_gzipped(packed)) return 0;
        isal_inflate_init(state.get());
        state->crc_flag = ISAL_GZIP;
      }
      const size_t given = state->avail_in = std::min(packed.size(), most_at_once);
      const size_t offered = state->avail_out = std::min(room.size(), most_at_once);
      state->next_in = reinterpret_cast<u8*>(const_cast<char*>(packed.data()));
      state->next_out = reinterpret_cast<u8*>(room.data());
      const bool failed = isal_inflate(state.get()) != ISAL_DECOMP_OK;
      const size_t used = given - state->avail_in, made = offered - state->avail_out;
      if (failed || (used + made == 0 && state->block_state != ISAL_BLOCK_FINISH)) {
        throw std::runtime_error("its gzip data is damaged or cut short");
      }
      packed.remove_prefix(used);
      if (made != 0) return made;
    }
  });
}

}  // namespace

FileBytes::FileBytes(const fs::path& path, size_t limit) {
  naming_file(path, [&] {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) throw std::system_error(errno, std::generic_category(), "cannot open it");
    const std::shared_ptr<void> closing(nullptr, [&](void*) { close(file); });
    const size_t size = is_plain_file(path) ? fs::file_size(path) : 0;
    if (size > limit) throw too_large(limit);
    constexpr size_t least_mapped = 16 << 20;
    void* const start =
        size >= least_mapped ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0) : MAP_FAILED;
    if (start != MAP_FAILED) {
      mapped_.reset(static_cast<char*>(start), [size](char* bytes) { munmap(bytes, size); });
      mapped_size_ = size;
    } else {
      read_ = fill_growing(size, limit, [&](std::span<char> room) {
        const ssize_t count = TEMP_FAILURE_RETRY(read(file, room.data(), room.size()));
        if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read it");
        return count;
      });
    }
    if (!is_gzipped(view())) return;
    read_ = unpack(view(), limit);
    mapped_.reset();
  });
}

std::string read_file(const fs::path& path, size_t limit) { return FileBytes(path, limit).text(); }

bool is_plain_file(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

std::string format_of(const fs::path& path) {
  const std::string extension = lowercase(path.extension().string());
  return extension == ".gz" ? format_of(path.stem()) : extension.substr(extension.empty() ? 0 : 1);
}

void warn(const fs::path& path, std::string_view message) {
  fmt::print(stderr, "warpline: warning: {}: {}\n", path.string(), message);
}

}  // namespace warpline
