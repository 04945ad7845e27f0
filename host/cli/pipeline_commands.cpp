// The commands that run, time, check and draw a pipeline.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/cli/invocation.h"
#include "host/measure/benchmarks.h"

namespace warpline::cli {
namespace {

void add_input_files(const Graph& graph) {
  std::set<std::filesystem::path> files;
  for (const Graph::Node& node : graph.nodes) {
    for (const auto& [key, argument] : node.arguments) {
      const Ports::Param* param = find_named(node.ports.params, key);
      if (param == nullptr || param->type != "file" || param->names_output || argument.setting.is_null()) continue;
      if (std::filesystem::is_regular_file(argument.setting.as_path())) files.insert(argument.setting.as_path());
    }
  }
  std::ranges::for_each(files, BenchmarkSuite::add_input);
}

void run(Words words) {
  const auto invocation = parse_invocation("run", std::move(words));
  if (!invocation) return;
  Graph graph = invocation->graph();
  const auto scheduler = invocation->schedule(std::move(graph), invocation->flags.open());
  scheduler->render();
  for (const auto& file : scheduler->write_files()) fmt::print("wrote {}\n", file.string());
}

void bench(Words words) {
  // Google Benchmark would answer --help with its own flags alone.
  if (std::ranges::find(words, "--help") != words.end()) {
    parse_invocation("bench", std::move(words));
    return;
  }
  BenchmarkSuite suite(words);
  BenchmarkSuite::add_note("parameters", fmt::format("{}", fmt::join(words, " ")));
  const auto invocation = parse_invocation("bench", std::move(words));
  if (!invocation) return;
  Graph graph = invocation->graph();
  add_input_files(graph);
  const auto device = invocation->flags.open();
  suite.add(std::filesystem::path(invocation->source).stem().string(),
            [&] { return invocation->schedule(std::move(graph), device); });
  if (!suite.run(*device, invocation->flags.cache_state())) throw std::runtime_error("nothing was measured");
}

void check(Words words) {
  if (const auto invocation = parse_invocation("check", std::move(words))) {
    fmt::print("{}: {} nodes, no problems\n", invocation->source, invocation->graph().nodes.size());
  }
}

void graph(Words words) {
  if (const auto invocation = parse_invocation("graph", std::move(words))) {
    fmt::print("{}", invocation->graph().to_graphviz());
  }
}

const Command run_command("run", "NAME|FILE.json [--PARAM value]...", "run a pipeline; --help lists its parameters",
                          run);
const Command bench_command("bench", "NAME|FILE.json [--PARAM value]...", "time it, whole and stage by stage", bench);
const Command check_command("check", "NAME|FILE.json", "validate a pipeline, without any inputs", check);
const Command graph_command("graph", "NAME|FILE.json", "write a pipeline as Graphviz", graph);

}  // namespace
}  // namespace warpline::cli
