// warpline-bench: every case, on the standard inputs or on procedural ones. See docs/performance.md.
#include "bench/cases.h"
#include "host/cli/flags.h"

namespace warpline::bench {
namespace {

void run(std::vector<std::string> words) {
  CLI::App app("Times the pipelines, whole and stage by stage", "warpline-bench");
  std::filesystem::path data;
  cli::DeviceFlags flags;
  app.add_option("--data", data, "a folder with scenes/ and images/; without it, the inputs are procedural")
      ->check(CLI::ExistingDirectory);
  flags.add_to(app, true);
  // Google Benchmark would answer --help with its own flags alone.
  if (std::ranges::find(words, "--help") != words.end() && !cli::parse(app, words)) return;
  BenchmarkSuite suite(words);
  if (!cli::parse(app, words)) return;

  Bench bench{suite, flags.open(), data};
  std::ranges::for_each(bench.subjects.files(), BenchmarkSuite::add_input);
  for (const auto& [name, add_cases] : case_groups()) add_cases(bench);
  if (!suite.run(*bench.device, flags.cache_state())) throw std::runtime_error("a case failed, or none was selected");
}

}  // namespace
}  // namespace warpline::bench

int main(int argc, char** argv) {
  return warpline::cli::guarded_main([&] { warpline::bench::run({argv + 1, argv + argc}); });
}
