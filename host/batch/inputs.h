// The files of a data set.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace warpline {

struct BatchInput {
  std::filesystem::path file;
  std::string name;  // a relative path that no other input has, and that its outputs' names start with
};

struct InputFilter {
  std::vector<std::string> formats;  // in a folder; with none, any
  std::string pattern;               // for the shell's wildcards, on a name; if set, formats are ignored
  std::filesystem::path left_out;    // a folder
  size_t shard = 0, shards = 1;
};

// The folder that names are relative to.
std::filesystem::path root_of_inputs(const std::filesystem::path& source);

// `source` is a folder, or a text file with a path on each line. The result is sorted by name.
std::vector<BatchInput> list_inputs(const std::filesystem::path& source, const InputFilter& filter);

}  // namespace warpline
