// Reading whole files, and writing them whole or not at all.
#pragma once

#include <filesystem>
#include <string>

#include "pipelines/pass.h"

namespace warpline {

inline constexpr size_t max_file_bytes = size_t{8} << 30;

// Gzipped files are unpacked, and `limit` is on the unpacked size. Other large files are mapped, which saves a copy.
class FileBytes {
 public:
  explicit FileBytes(const std::filesystem::path& path, size_t limit = max_file_bytes);
  std::string_view view() const { return mapped_ ? std::string_view(mapped_.get(), mapped_size_) : read_; }
  std::string text() && { return mapped_ ? std::string(view()) : std::move(read_); }

 private:
  std::string read_;
  std::shared_ptr<char> mapped_;
  size_t mapped_size_ = 0;
};

std::string read_file(const std::filesystem::path& path, size_t limit = max_file_bytes);

// For a file that another one names: reading a pipe or a device might never end.
bool is_plain_file(const std::filesystem::path& path);

// The extension in lower case, without the dot, and without a final ".gz".
std::string format_of(const std::filesystem::path& path);

void warn(const std::filesystem::path& path, std::string_view message);

// Puts the file's name in front of whatever `step` throws.
template <class Step>
auto naming_file(const std::filesystem::path& path, const Step& step) {
  try {
    return step();
  } catch (const std::bad_alloc&) {
    throw std::runtime_error(path.string() + ": the host is out of memory");
  } catch (const std::exception& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

class StagedFiles final : public OutputFiles {
 public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles&) = delete;
  ~StagedFiles() override;

  std::filesystem::path stage(const std::filesystem::path& destination) override;
  std::vector<std::filesystem::path> commit();

 private:
  struct File {
    std::filesystem::path named, resolved, temporary;
  };
  std::vector<File> files_;
};

}  // namespace warpline
