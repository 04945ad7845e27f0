#include "kernels/simt/host_memory.h"

#include <fstream>
#include <limits>
#include <optional>

namespace warpline::simt {
namespace {

namespace fs = std::filesystem;

// The number after the word `key`; with no key, the file's first.
std::optional<size_t> read_number(const fs::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  std::string word;
  while (word != key && file) file >> word;
  size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

}  // namespace

size_t free_host_memory(const fs::path& root) {
  const auto kibibytes = read_number(root / "proc/meminfo", "MemAvailable:");
  size_t free = kibibytes ? *kibibytes << 10 : std::numeric_limits<size_t>::max();
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    const fs::path mount = root / "sys/fs/cgroup" / (unified ? "" : "memory");
    for (fs::path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      if (const auto limit = read_number(mount / group / (unified ? "memory.max" : "memory.limit_in_bytes"))) {
        // Cached files do not count, as they give way.
        const size_t used = read_number(mount / group / "memory.stat", unified ? "anon" : "total_rss").value_or(0);
        free = std::min(free, *limit - std::min(*limit, used));
      }
      if (!group.has_relative_path()) break;
    }
  }
  return free;
}

}  // namespace warpline::simt
