#include "host/cli/invocation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace warpline::cli {
namespace {

std::vector<std::pair<std::string, Setting>> split_assignments(const Words& words, std::string_view flag) {
  std::vector<std::pair<std::string, Setting>> pairs;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) throw std::runtime_error(fmt::format("{} {}: expected an '=' in it", flag, word));
    pairs.emplace_back(word.substr(0, equals), Setting::from_command_line(word.substr(equals + 1)));
  }
  return pairs;
}

}  // namespace

std::optional<Invocation> parse_invocation(const std::string& command, Words words,
                                           const std::function<void(CLI::App&)>& add_flags) {
  Invocation invocation;
  CLI::App app;
  if (add_flags) add_flags(app);
  // The pipeline has to be known before its flags are, so those that come before it must have values.
  auto source = words.begin();
  while (source != words.end() && source->starts_with('-')) {
    const CLI::Option* own = app.get_option_no_throw(*source);
    const bool alone = source->find('=') != std::string::npos || (own != nullptr && own->get_items_expected_max() == 0);
    source += alone || source + 1 == words.end() ? 1 : 2;
  }
  Pipeline described;
  if (source != words.end()) {
    described = load_pipeline(invocation.source = *source);
    words.erase(source);
  }

  app.description(described.about);
  app.name(fmt::format("warpline {} {}", command, invocation.source.empty() ? "NAME|FILE.json" : invocation.source));
  for (const Pipeline::Param& param : described.params) {
    std::string dashed = param.name;
    std::ranges::replace(dashed, '_', '-');
    if (CLI::Option* own = app.get_option_no_throw("--" + dashed)) app.remove_option(own);
    const auto store = [&](const std::string& value) {
      invocation.request.params[param.name] =
          Setting::from_command_line(value.empty() && param.type == "true|false" ? "true" : value);
    };
    const std::string preset = param.preset.is_null() ? "" : fmt::format(" (default {})", param.preset.shown());
    app.add_option_function<std::string>("--" + param.name + (dashed != param.name ? ",--" + dashed : ""), store,
                                         param.about + preset)
        ->type_name(param.type)
        ->expected(param.type == "true|false" ? 0 : 1, 1);
  }
  Words sets, dumps;
  app.add_option("--set", sets, "gives any node's key a value")->type_name("node.key=value")->allow_extra_args(false);
  app.add_option("--dump", dumps, "writes any node's output")->type_name("node.port=FILE")->allow_extra_args(false);
  invocation.flags.add_to(app, command == "bench" || command == "sweep");
  if (!parse(app, words)) return std::nullopt;
  if (invocation.source.empty()) {
    throw std::runtime_error(fmt::format("name a pipeline's file, or one of {}", fmt::join(shipped_pipelines(), ", ")));
  }
  invocation.request.sets = split_assignments(sets, "--set");
  invocation.request.dumps = split_assignments(dumps, "--dump");
  return invocation;
}

std::unique_ptr<Scheduler> Invocation::schedule(Graph graph, std::shared_ptr<simt::Device> device) const {
  auto scheduler = std::make_unique<Scheduler>(std::move(device), std::move(graph));
  if (scheduler->live_nodes().empty()) {
    throw std::runtime_error(fmt::format("{} writes nothing: name an output, or use --dump", source));
  }
  return scheduler;
}

}  // namespace warpline::cli
