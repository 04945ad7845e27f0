#include "host/io/files.h"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

namespace warpline {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path, size_t limit) {
  return naming_file(path, [&] {
    const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
    if (!file) throw std::system_error(errno, std::generic_category(), "cannot open it");
    gzbuffer(file.get(), 1 << 18);
    const auto too_large = [&] { return std::runtime_error(fmt::format("it holds more than {} MiB", limit >> 20)); };

    std::error_code unknown;
    const size_t stored = fs::file_size(path, unknown);
    if (!unknown && stored > limit) throw too_large();
    std::string bytes(unknown ? 4096 : stored + 1, '\0');
    size_t size = 0;
    for (;;) {
      size += gzfread(bytes.data() + size, 1, bytes.size() - size, file.get());
      if (size < bytes.size()) break;
      if (size > limit) throw too_large();
      bytes.resize(std::min(size * 2, limit + 1));
    }
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) throw std::system_error(errno, std::generic_category(), "cannot read it");
    if (status != Z_OK) throw std::runtime_error("its gzip data is damaged or cut short");
    bytes.resize(size);
    return bytes;
  });
}

std::string format_of(const fs::path& path) {
  const std::string extension = lowercase(path.extension().string());
  return extension == ".gz" ? format_of(path.stem()) : extension.substr(extension.empty() ? 0 : 1);
}

void warn(const fs::path& path, std::string_view message) {
  fmt::print(stderr, "warpline: warning: {}: {}\n", path.string(), message);
}

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  for (const File& file : files_) fs::remove(file.temporary, ignored);
}

fs::path StagedFiles::stage(const fs::path& destination) {
  static std::atomic<u32> serial = 0;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(destination));
  if (std::ranges::find(files_, resolved, &File::resolved) != files_.end()) {
    throw std::runtime_error("two outputs are to be written to it");
  }
  if (fs::exists(resolved) && !fs::is_regular_file(resolved)) throw std::runtime_error("it is not a regular file");
  const fs::path temporary = resolved.parent_path() / fmt::format(".warpline-{}-{}.part", getpid(), serial++);
  files_.push_back({destination, resolved, temporary});
  return temporary;
}

std::vector<fs::path> StagedFiles::commit() {
  std::vector<fs::path> written;
  for (const File& file : files_) {
    naming_file(file.named, [&] { fs::rename(file.temporary, file.resolved); });
    written.push_back(file.named);
  }
  files_.clear();
  return written;
}

}  // namespace warpline
