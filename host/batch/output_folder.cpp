#include "host/batch/output_folder.h"

#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>

#include "host/io/array_files.h"
#include "host/io/files.h"
#include "host/io/json.h"

namespace warpline {
namespace {

namespace fs = std::filesystem;

constexpr const char* failure_ending = "error.txt";

void record_or_compare(const fs::path& file, const std::vector<std::string>& settings) {
  const std::string text =
      Json{{"version", 1}, {"settings", settings}}.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  if (!fs::exists(file)) {
    StagedFiles files;
    naming_file(file, [&] { write_bytes(files.stage(file), {text}); });
    files.commit();
  }
  const Json before = read_json(file).value("settings", Json::array()), now = Json::parse(text)["settings"];
  const auto [was, is] = std::ranges::mismatch(before, now);
  if (was == before.end() && is == now.end()) return;
  throw std::runtime_error(fmt::format(
      "{}: this folder was begun with {}, and not {}; use another, or delete that file to go on here", file.string(),
      was != before.end() ? was->dump() : "fewer settings", is != now.end() ? is->dump() : "fewer"));
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, std::vector<std::string> outputs, const std::vector<std::string>& settings)
    : folder_(std::move(folder)), outputs_(std::move(outputs)) {
  naming_file(folder_, [&] {
    fs::create_directories(folder_);
    lock_.reset(std::fopen((folder_ / ".lock").c_str(), "a+e"));
    if (!lock_) throw std::system_error(errno, std::generic_category(), "cannot write to it");
  });
  flock(fileno(lock_.get()), LOCK_SH);
  record_or_compare(folder_ / "batch.json", settings);
}

fs::path OutputFolder::path_of(const BatchInput& input, const std::string& ending) const {
  return folder_ / (input.name + "." + ending);
}

fs::path OutputFolder::path_of(const BatchInput& input, size_t output) const {
  return path_of(input, outputs_[output]);
}

bool OutputFolder::is_done(const BatchInput& input) const {
  std::error_code missing;
  auto changed = fs::last_write_time(input.file, missing);
  if (changed > fs::file_time_type::clock::now()) changed = fs::file_time_type::min();
  return std::ranges::all_of(outputs_, [&](const std::string& output) {
    return fs::last_write_time(path_of(input, output), missing) >= changed && !missing;
  });
}

void OutputFolder::make_room_for(const BatchInput& input) const {
  fs::create_directories((folder_ / input.name).parent_path());
}

void OutputFolder::note_failure(const BatchInput& input, const std::string& message) const {
  std::ofstream(path_of(input, failure_ending)) << message << '\n';
}

void OutputFolder::note_success(const BatchInput& input) const {
  std::error_code ignored;
  fs::remove(path_of(input, failure_ending), ignored);
}

void OutputFolder::sweep() const {
  if (flock(fileno(lock_.get()), LOCK_EX | LOCK_NB) == 0) {
    // Where locks do not reach other machines, age alone tells their files from dead ones.
    const auto recent = fs::file_time_type::clock::now() - std::chrono::minutes(1);
    for (const auto& entry : fs::recursive_directory_iterator(folder_, fs::directory_options::skip_permission_denied)) {
      const std::string name = entry.path().filename();
      std::error_code gone;
      if (name.starts_with(".warpline-") && name.ends_with(".part") && entry.last_write_time(gone) < recent) {
        fs::remove_all(entry, gone);
      }
    }
  }
  flock(fileno(lock_.get()), LOCK_SH);
}

}  // namespace warpline
