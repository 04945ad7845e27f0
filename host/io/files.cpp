#include "host/io/files.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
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
