// The commands that take a pipeline, whose parameters are their flags.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/cli/commands.h"
#include "host/cli/flags.h"
#include "host/config/pipeline_file.h"
#include "host/measure/benchmarks.h"

namespace warpline::cli {
namespace {

struct Invocation {
  std::string source;
  Request request;
  DeviceFlags flags;
};

std::vector<std::pair<std::string, Setting>> split_assignments(const Words& words, std::string_view flag) {
  std::vector<std::pair<std::string, Setting>> pairs;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) throw std::runtime_error(fmt::format("{} {}: expected an '=' in it", flag, word));
    pairs.emplace_back(word.substr(0, equals), Setting::from_command_line(word.substr(equals + 1)));
  }
  return pairs;
}

// Empty if help has been printed instead.
std::optional<Invocation> parse_invocation(const std::string& command, Words words) {
  Invocation invocation;
  // The pipeline has to be known before its flags are, and only flags with values may come before it.
  auto source = words.begin();
  while (source != words.end() && source->starts_with('-')) {
    source += source->find('=') == std::string::npos && source + 1 != words.end() ? 2 : 1;
  }
  Pipeline described;
  if (source != words.end()) {
    described = load_pipeline(invocation.source = *source);
    words.erase(source);
  }

  CLI::App app(described.about, fmt::format("warpline {} {}", command,
                                            invocation.source.empty() ? "NAME|FILE.json" : invocation.source));
  for (const Pipeline::Param& param : described.params) {
    std::string dashed = param.name;
    std::ranges::replace(dashed, '_', '-');
    const auto store = [&](const std::string& value) {
      invocation.request.params[param.name] = Setting::from_command_line(value);
    };
    const std::string preset = param.preset.is_null() ? "" : fmt::format(" (default {})", param.preset.shown());
    app.add_option_function<std::string>("--" + param.name + (dashed != param.name ? ",--" + dashed : ""), store,
                                         param.about + preset)
        ->type_name(param.type);
  }
  Words sets, dumps;
  app.add_option("--set", sets, "gives any node's key a value")->type_name("node.key=value")->allow_extra_args(false);
  app.add_option("--dump", dumps, "writes any node's output")->type_name("node.port=FILE")->allow_extra_args(false);
  invocation.flags.add_to(app, command == "bench");
  if (!parse(app, words)) return std::nullopt;
  if (invocation.source.empty()) {
    throw std::runtime_error(fmt::format("name a pipeline's file, or one of {}", fmt::join(shipped_pipelines(), ", ")));
  }
  invocation.request.sets = split_assignments(sets, "--set");
  invocation.request.dumps = split_assignments(dumps, "--dump");
  return invocation;
}

Graph graph_of(const Invocation& invocation) { return load_pipeline(invocation.source, invocation.request).graph; }

std::unique_ptr<Scheduler> schedule(const Invocation& invocation, Graph graph, std::shared_ptr<simt::Device> device) {
  auto scheduler = std::make_unique<Scheduler>(std::move(device), std::move(graph));
  if (scheduler->live_nodes().empty()) {
    throw std::runtime_error(fmt::format("{} writes nothing: name an output, or use --dump", invocation.source));
  }
  return scheduler;
}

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

}  // namespace

void run(Words words) {
  const auto invocation = parse_invocation("run", std::move(words));
  if (!invocation) return;
  Graph graph = graph_of(*invocation);
  const auto scheduler = schedule(*invocation, std::move(graph), invocation->flags.open());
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
  Graph graph = graph_of(*invocation);
  add_input_files(graph);
  const auto device = invocation->flags.open();
  suite.add(std::filesystem::path(invocation->source).stem().string(),
            [&] { return schedule(*invocation, std::move(graph), device); });
  if (!suite.run(*device, invocation->flags.cache_state())) throw std::runtime_error("nothing was measured");
}

void check(Words words) {
  if (const auto invocation = parse_invocation("check", std::move(words))) {
    fmt::print("{}: {} nodes, no problems\n", invocation->source, graph_of(*invocation).nodes.size());
  }
}

void graph(Words words) {
  if (const auto invocation = parse_invocation("graph", std::move(words))) {
    fmt::print("{}", graph_of(*invocation).to_graphviz());
  }
}

}  // namespace warpline::cli
