#include "host/measure/results.h"

#include <fmt/format.h>

#include "host/io/array_files.h"
#include "host/io/files.h"
#include "host/measure/samples.h"

namespace warpline {
namespace {

bool is_counter(const std::string& key) {
  static const std::set<std::string> known{"load",  "scratch",  "memory",         "peak_memory",
                                           "bytes", "l2_bytes", "bandwidth_share"};
  return known.contains(key.substr(0, key.find(':')));
}

bool is_google_benchmarks(const std::string& key) {
  static const std::set<std::string> known{"family_index", "per_family_instance_index",
                                           "repetitions",  "repetition_index",
                                           "threads",      "iterations",
                                           "real_time",    "cpu_time"};
  return known.contains(key);
}

double seconds_of(const Json& run) {
  static const std::map<std::string, double> units{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  return run.at("real_time").get<double>() * units.at(run.at("time_unit"));
}

CaseResult summarise(const std::string& name, const std::vector<const Json*>& runs) {
  CaseResult result{.name = name};
  const auto aggregate = [](const Json* run) { return run->value("aggregate_name", ""); };
  // With --benchmark_report_aggregates_only, the median stands for the repetitions.
  const std::string wanted =
      std::ranges::any_of(runs, [&](const Json* run) { return aggregate(run).empty(); }) ? "" : "median";
  Samples frame;
  std::map<std::string, Samples> counters;
  double deviation = 0;
  for (const Json* run : runs) {
    if (run->value("error_occurred", false)) return {name, run->value("error_message", "it failed")};
    if (aggregate(run) == "stddev") deviation = seconds_of(*run);
    if (aggregate(run) != wanted) continue;
    frame.values.push_back(seconds_of(*run));
    result.repetitions = wanted.empty() ? frame.values.size() : run->value("repetitions", size_t{1});
    for (const auto& [key, value] : run->items()) {
      if (value.is_number() && !is_google_benchmarks(key)) counters[key].values.push_back(value);
    }
  }
  result.seconds = frame.median();
  if (!(result.seconds > 0)) return {name, "it has no time"};
  result.spread = wanted.empty() ? frame.spread() : deviation / result.seconds;
  for (const auto& [key, samples] : counters)
    (is_counter(key) ? result.counters : result.stages)[key] = samples.median();
  return result;
}

}  // namespace

double CaseResult::uncertainty() const { return 1.2533 * spread / std::sqrt(static_cast<double>(repetitions)); }

Json read_results(const std::filesystem::path& path) {
  Json results = read_json(path);
  return naming_file(path, [&] {
    if (!results.contains("context") || !results["context"].is_object() ||
        !(results.contains("benchmarks") || results.contains("points"))) {
      throw std::runtime_error("it holds no results of `warpline bench` or `warpline sweep`");
    }
    const Json format = results["context"].value("warpline_format", Json("1"));
    if (format != "1" && format != 1) {
      throw std::runtime_error(
          fmt::format("warpline_format: found {}, but this release reads format 1", format.dump()));
    }
    cases_of(results);
    return results;
  });
}

std::vector<CaseResult> cases_of(const Json& results) {
  std::vector<CaseResult> cases;
  if (results.contains("points")) {
    for (const Json& point : results["points"]) {
      cases.push_back({point.at("name"), point.value("error", ""), point.value("seconds", 0.0),
                       point.value("spread", 0.0), point.value("repetitions", size_t{1}),
                       point.value("stages", Json::object())});
    }
    return cases;
  }
  std::vector<std::string> names;
  std::map<std::string, std::vector<const Json*>> runs;
  for (const Json& run : results.at("benchmarks")) {
    const std::string full = run.at("run_name"), name = full.substr(0, full.find("/iterations:"));
    if (!runs.contains(name)) names.push_back(name);
    runs[name].push_back(&run);
  }
  for (const std::string& name : names) cases.push_back(summarise(name, runs[name]));
  return cases;
}

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  require_folder_of(path);
  StagedFiles files;
  naming_file(path, [&] { write_bytes(files.stage(path), {text}); });
  files.commit();
}

}  // namespace warpline
