// Reading the results of `bench` and `sweep`.
#pragma once

#include "host/io/json.h"

namespace warpline {

struct CaseResult {
  std::string name, error;
  double seconds = 0;  // the median
  double spread = 0;   // see Samples::spread
  size_t repetitions = 0;
  Json stages = Json::object(), counters = Json::object();  // medians too

  // The median's standard error, as a share of it.
  double uncertainty() const;
};

// As `read_json`, but Google Benchmark's NaN, such as the variation of a counter that is always 0, becomes null.
Json read_lenient_json(const std::filesystem::path& path);
// Any results file. Throws if it is of a later format.
Json read_results(const std::filesystem::path& path);
// Of Google Benchmark's JSON, or of a sweep's, whose points are named by their values.
std::vector<CaseResult> cases_of(const Json& results);

// Text that is not UTF-8, as a file's name may be, is kept as far as it can be.
std::string to_text(const Json& value, int indent = -1);
// Whole or not at all.
void write_text(const std::filesystem::path& path, std::string_view text);

}  // namespace warpline
