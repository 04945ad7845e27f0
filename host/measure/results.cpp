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

CaseResult summarise(const std::string& name, const std::vector<const Json*>& runs, const std::string& order) {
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
  // Google Benchmark sorts the counters by name.
  for (const std::string& stage : split_at_bars(order)) {
    if (counters.contains(stage)) result.stages[stage] = 0;
  }
  for (const auto& [key, samples] : counters) {
    (is_counter(key) ? result.counters : result.stages)[key] = samples.median();
  }
  return result;
}

}  // namespace

double CaseResult::uncertainty() const { return 1.2533 * spread / std::sqrt(static_cast<double>(repetitions)); }

Json read_lenient_json(const std::filesystem::path& path) {
  const std::string text = read_file(path, max_json_bytes);
  std::string repaired;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    constexpr std::array<std::string_view, 4> words{"NaN", "-NaN", "Infinity", "-Infinity"};
    const auto* word = std::ranges::find_if(
        words, [&](std::string_view one) { return !quoted && std::string_view(text).substr(at).starts_with(one); });
    if (word != words.end()) {
      repaired += "null";
      at += word->size() - 1;
      continue;
    }
    repaired += text[at];
    if (text[at] == '"') quoted = !quoted;
    if (text[at] == '\\' && at + 1 < text.size()) repaired += text[++at];
  }
  return naming_file(path, [&] { return parse_json(repaired); });
}

Json read_results(const std::filesystem::path& path) {
  Json results = read_lenient_json(path);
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
  for (const std::string& name : names) {
    cases.push_back(summarise(name, runs[name], results["context"].value("stages", "")));
  }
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
