// The folder that a batch writes to. Its files are the only record of what is done, so a run may be killed at any time.
#pragma once

#include <cstdio>
#include <memory>

#include "host/batch/inputs.h"

namespace warpline {

class OutputFolder {
 public:
  // `outputs` are file names such as "voxels.npy". Throws if the folder was begun with other `settings`.
  OutputFolder(std::filesystem::path folder, std::vector<std::string> outputs,
               const std::vector<std::string>& settings);

  std::filesystem::path path_of(const BatchInput& input, size_t output) const;
  // All its outputs are there, and none is older than it.
  bool is_done(const BatchInput& input) const;
  void make_room_for(const BatchInput& input) const;
  void note_failure(const BatchInput& input, const std::string& message) const;
  void note_success(const BatchInput& input) const;

  // Removes what killed runs left half written, unless another run is using the folder.
  void sweep() const;

 private:
  std::filesystem::path path_of(const BatchInput& input, const std::string& ending) const;

  std::filesystem::path folder_;
  std::vector<std::string> outputs_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_{nullptr, std::fclose};
};

}  // namespace warpline
