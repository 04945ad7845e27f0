#include "host/batch/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>
#include <zlib.h>

#include <algorithm>
#include <ranges>

#include "host/io/files.h"

namespace warpline {
namespace {

namespace fs = std::filesystem;

bool has_format(const fs::path& file, const InputFilter& filter) {
  return std::ranges::find(filter.formats, format_of(file)) != filter.formats.end();
}

std::vector<fs::path> files_in_folder(const fs::path& folder, const InputFilter& filter) {
  std::vector<fs::path> files;
  const fs::path left_out = fs::weakly_canonical(filter.left_out);
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    std::error_code dangling;
    if (entry->path().filename().native().starts_with('.') || entry->path() == left_out) {
      entry.disable_recursion_pending();
    } else if ((entry->is_regular_file(dangling) || dangling) &&
               (!filter.pattern.empty() || filter.formats.empty() || has_format(entry->path(), filter))) {
      files.push_back(entry->path());
    }
  }
  return files;
}

std::vector<fs::path> files_in_list(const fs::path& list, const fs::path& root, const InputFilter& filter) {
  const std::string bytes = read_file(list);
  std::string_view text = bytes;
  if (has_format(list, filter) || text.find('\0') != std::string_view::npos) {
    throw std::runtime_error(list.string() + ": expected a folder, or UTF-8 text with a path on each line");
  }
  if (const std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark)) text.remove_prefix(mark.size());
  std::vector<fs::path> files;
  for (const auto part : std::views::split(text, '\n')) {
    const std::string_view line(part.begin(), part.end());
    const size_t first = line.find_first_not_of(" \t\r");
    if (first == std::string_view::npos) continue;
    const fs::path file = root / line.substr(first, line.find_last_not_of(" \t\r") + 1 - first);
    // Only the system knows where ".." leads after a link.
    const bool climbs = std::ranges::find(file, "..") != file.end();
    files.push_back(climbs ? fs::weakly_canonical(file.parent_path()) / file.filename() : file.lexically_normal());
  }
  return files;
}

std::string name_of(const fs::path& file, const fs::path& root) {
  const fs::path outside = "_root";
  const fs::path relative = file.lexically_relative(root);
  const bool below = *relative.begin() != ".." && *relative.begin() != outside;
  return (below ? relative : outside / file.relative_path()).string();
}

}  // namespace

fs::path root_of_inputs(const fs::path& source) {
  if (!fs::exists(source)) throw std::runtime_error(source.string() + ": there is no such folder or list");
  return fs::canonical(fs::is_directory(source) ? source : fs::absolute(source).parent_path());
}

std::vector<BatchInput> list_inputs(const fs::path& source, const InputFilter& filter) {
  const fs::path root = root_of_inputs(source);
  std::vector<BatchInput> inputs;
  for (fs::path& file :
       fs::is_directory(source) ? files_in_folder(root, filter) : files_in_list(source, root, filter)) {
    std::string name = name_of(file, root);
    if (filter.pattern.empty() || fnmatch(filter.pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0) {
      inputs.push_back({std::move(file), std::move(name)});
    }
  }
  if (inputs.empty()) {
    throw std::runtime_error(
        fmt::format("{}: it has no inputs ({})", source.string(),
                    filter.pattern.empty() ? fmt::to_string(fmt::join(filter.formats, ", ")) : filter.pattern));
  }
  // By a hash of the name, so that shards which start at different times agree while files are being added.
  std::erase_if(inputs, [&](const BatchInput& input) {
    const u64 hash = crc32_z(0, reinterpret_cast<const Bytef*>(input.name.data()), input.name.size());
    return (hash * 0x9E3779B97F4A7C15 >> 32) % filter.shards != filter.shard;
  });
  std::ranges::sort(inputs, {}, &BatchInput::name);
  inputs.erase(std::ranges::unique(inputs, {}, &BatchInput::name).begin(), inputs.end());
  return inputs;
}

}  // namespace warpline
