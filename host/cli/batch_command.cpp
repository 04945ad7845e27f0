#include <fmt/format.h>

#include <charconv>

#include "host/batch/batch.h"
#include "host/cli/invocation.h"
#include "host/cli/progress.h"
#include "host/io/files.h"

namespace warpline::cli {
namespace {

std::pair<size_t, size_t> parse_shard(std::string_view text) {
  const auto number = [](std::string_view digits) {
    size_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    return error == std::errc{} && end == digits.end() ? std::optional(value) : std::nullopt;
  };
  const size_t slash = text.find('/');
  const auto index = number(text.substr(0, slash)), count = number(text.substr(slash + 1));
  if (index && count && *index < *count) return {*index, *count};
  throw std::runtime_error(fmt::format("--shard: expected i/n with i from 0 to n - 1, found '{}'", text));
}

void batch(Words words) {
  BatchPlan plan;
  std::string shard = "0/1";
  const auto invocation = parse_invocation("batch", std::move(words), [&](CLI::App& app) {
    app.add_option("--inputs", plan.inputs, "a folder, or a text file with a path on each line")->required();
    app.add_option("--into", plan.into, "the folder for the outputs, each named INPUT.OUTPUT")->required();
    app.add_option("--each", plan.each, "the parameter that takes each input; by default the first file not given");
    app.add_option("--match", plan.match, "only the inputs whose names fit these wildcards");
    app.add_option("--shard", shard, "only the i-th of n parts, counted from 0")->type_name("i/n");
    app.add_option("--workers", plan.workers, "inputs in work at once; by default one for each core")
        ->check(CLI::Range(1, 1024));
  });
  if (!invocation) return;
  plan.pipeline = invocation->source;
  plan.request = invocation->request;
  plan.device = invocation->flags.device;
  const auto [index, count] = parse_shard(shard);
  const auto start = std::chrono::steady_clock::now();
  Batch work(plan);
  const std::vector<BatchInput> inputs = work.list(index, count);
  for (const std::string& name : naming_file("--device", [&] { return work.open_devices(); })) {
    fmt::print(stderr, "device: {}\n", name);
  }

  std::map<Batch::Outcome, size_t> counts;
  Progress progress(inputs.size(), "inputs");
  work.run(inputs, [&](const BatchInput& input, Batch::Outcome outcome, const std::string& message) {
    ++counts[outcome];
    if (outcome == Batch::Outcome::failed) {
      progress.erase();
      std::fputs(fmt::format("warpline: skipped {}: {}\n", input.name, message).c_str(), stderr);
    }
    progress.step();
  });
  progress.erase();
  work.folder().sweep();
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  const size_t made = counts[Batch::Outcome::made], failed = counts[Batch::Outcome::failed];
  fmt::print("{} made, {} done before, {} failed, in {:.2f} s ({:.0f} a second)\n", made,
             counts[Batch::Outcome::done_before], failed, seconds, static_cast<double>(made) / seconds);
  if (failed != 0) {
    throw std::runtime_error(fmt::format("{} of {} inputs failed; see the .error.txt files in {}", failed,
                                         inputs.size(), plan.into.string()));
  }
}

const Command batch_command("batch", "NAME|FILE.json --inputs X --into DIR",
                            "run a pipeline on every file of a folder or a list", batch);

}  // namespace
}  // namespace warpline::cli
