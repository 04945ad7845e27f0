#include "host/config/graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace warpline {
namespace {

// An edge from a node of unknown type, which has been reported already.
struct Unresolvable : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

std::string escaped_for_graphviz(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace

Argument::Argument(const char* text) {
  if (text[0] == '@') {
    edges = {text + 1};
  } else {
    setting = text;
  }
}

void Graph::add(std::string name, const std::string& type, Arguments arguments, std::string origin) {
  if (origin.empty()) origin = name;
  std::unique_ptr<Pass> pass;
  attempt(origin + ".pass", [&] { pass = find_pass_type(type).make(); });
  add(std::move(name), std::move(pass), std::move(arguments));
  nodes.back().type = type;
  nodes.back().origin = std::move(origin);
}

void Graph::add(std::string name, std::unique_ptr<Pass> pass, Arguments arguments) {
  if (!indices_.emplace(name, nodes.size()).second) report(fmt::format("there are two nodes named '{}'", name));
  Node& node = nodes.emplace_back();
  node.origin = name;
  node.name = std::move(name);
  node.pass = std::move(pass);
  node.arguments = std::move(arguments);
  if (node.pass) node.pass->describe(node.ports);
}

void Graph::report(std::string problem) {
  if (std::ranges::find(problems_, problem) == problems_.end()) problems_.push_back(std::move(problem));
}

template <class Step>
void Graph::attempt(const std::string& origin, const Step& step) {
  try {
    step();
  } catch (const Unresolvable&) {  // NOLINT(bugprone-empty-catch)
  } catch (const std::exception& error) {
    report(fmt::format("{}: {}", origin, error.what()));
  }
}

void Graph::link() {
  if (!std::exchange(linked_, true)) {
    for (Node& node : nodes) {
      if (node.pass) assign_all(node);
    }
    for (const auto& [edge, origin] : expected_) attempt(origin, [&] { find_output(edge); });
    sort();
  }
  if (!problems_.empty()) throw std::runtime_error(fmt::format("{}", fmt::join(problems_, "\n")));
}

void Graph::assign_all(Node& node) {
  const size_t earlier_problems = problems_.size();
  // Keys that bring further keys come first.
  for (const bool early : {true, false}) {
    for (const auto& [key, argument] : node.arguments) {
      const Ports::Param* param = find_named(node.ports.params, key);
      const auto describe_more = param != nullptr ? param->describe_more : nullptr;
      if (early != static_cast<bool>(describe_more)) continue;
      attempt(argument.origin.empty() ? node.origin + "." + key : argument.origin, [&] {
        assign(node, key, argument);
        if (early) describe_more(node.ports);
      });
    }
    if (early && problems_.size() != earlier_problems) return;
  }
  check_complete(node);
  if (problems_.size() == earlier_problems && node.unset.empty()) attempt(node.origin, [&] { node.pass->check(); });
}

void Graph::assign(Node& node, const std::string& key, const Argument& argument) {
  if (const auto* input = find_named(node.ports.inputs, key)) {
    connect(node, *input, argument);
  } else if (const auto* param = find_named(node.ports.params, key)) {
    if (!argument.edges.empty()) throw std::invalid_argument("expected a value, found an edge");
    if (argument.setting.is_null()) return;
    param->assign(argument.setting);
    node.writes_file |= param->names_output;
  } else {
    std::vector<std::string> known = names_of(node.ports.inputs);
    std::ranges::copy(names_of(node.ports.params), std::back_inserter(known));
    report(fmt::format("{}: the pass '{}' has no key '{}'{}", node.origin, node.type, key, suggestion(key, known)));
  }
}

void Graph::connect(Node& node, const Ports::InputPort& input, const Argument& argument) {
  if (!argument.setting.is_null()) {
    throw std::invalid_argument(
        fmt::format("expected an edge such as \"@node.port\", found {}", argument.setting.shown()));
  }
  if (argument.edges.size() > 1 && input.need != Need::one_or_more) {
    throw std::invalid_argument("expected one edge, found a list");
  }
  for (const std::string& edge : argument.edges) {
    constexpr std::string_view suffix = ":previous";
    const bool previous = edge.ends_with(suffix);
    const Link link = find_output(edge.substr(0, edge.size() - (previous ? suffix.size() : 0)));
    const Ports::OutputPort& output = nodes[link.node].ports.outputs[link.port];
    (previous ? node.previous_links : node.links).emplace_back(input.name, link);
    if (output.type != input.type) {
      throw std::invalid_argument(fmt::format("expected {}, but '@{}' gives {}", input.type, edge, output.type));
    }
    if (previous && input.need != Need::optional) {
      throw std::invalid_argument("only an optional input can read the previous frame, as the first frame has none");
    }
    if (!previous) input.slot->sources.push_back(output.slot);
  }
}

void Graph::check_complete(Node& node) {
  const auto check = [&](const Ports::Port& port) {
    if (port.need == Need::optional) return;
    const auto found = node.arguments.find(port.name);
    const Argument argument = found != node.arguments.end() ? found->second : Argument{};
    if (!argument.edges.empty() || !argument.setting.is_null()) return;
    if (argument.flag.empty()) {
      report(fmt::format("{}: '{}' is required: {}", node.origin, port.name, port.about));
    } else {
      node.unset.push_back(fmt::format("--{} is required: {}", argument.flag, port.about));
    }
  };
  std::ranges::for_each(node.ports.inputs, check);
  std::ranges::for_each(node.ports.params, check);
}

Graph::Link Graph::find_output(std::string edge) const {
  for (size_t hops = 0; aliases_.contains(edge); ++hops) {
    if (hops > aliases_.size()) throw std::invalid_argument(fmt::format("the edge '@{}' leads back to itself", edge));
    edge = aliases_.at(edge);
  }
  const size_t dot = edge.find('.');
  const std::string name = edge.substr(0, dot);
  const auto found = indices_.find(name);
  if (found == indices_.end()) {
    if (aliases_.contains(name)) {
      throw std::invalid_argument(fmt::format("there is no output '{}'{}", edge, suggestion(edge, keys_of(aliases_))));
    }
    throw std::invalid_argument(fmt::format("there is no node '{}'{}", name, suggestion(name, keys_of(indices_))));
  }
  const Node& node = nodes[found->second];
  if (!node.pass) throw Unresolvable(name);
  const auto& outputs = node.ports.outputs;
  if (outputs.empty()) throw std::invalid_argument(fmt::format("the node '{}' has no outputs", name));
  const std::string port = dot == std::string::npos ? outputs.front().name : edge.substr(dot + 1);
  const auto* output = find_named(outputs, port);
  if (output == nullptr) {
    throw std::invalid_argument(
        fmt::format("the node '{}' has no output '{}'{}", name, port, suggestion(port, names_of(outputs))));
  }
  return {found->second, static_cast<size_t>(output - outputs.data())};
}

// Depth first, so that a value is used soon after it is made and its memory comes free early.
void Graph::sort() {
  enum class Mark : u8 { unseen, on_path, done };
  struct Step {
    size_t node, next_link;
  };
  std::vector<Mark> marks(nodes.size(), Mark::unseen);
  std::vector<Step> path;
  const auto enter = [&](size_t node) {
    if (marks[node] == Mark::on_path) {
      std::vector<std::string> cycle{nodes[node].name};
      for (auto step = path.rbegin(); step->node != node; ++step) cycle.push_back(nodes[step->node].name);
      report(
          fmt::format("{}: the edges form a cycle: {} -> {}", nodes[node].origin, fmt::join(cycle, " -> "), cycle[0]));
    } else if (marks[node] == Mark::unseen) {
      marks[node] = Mark::on_path;
      path.push_back({node, 0});
    }
  };
  for (size_t root = 0; root < nodes.size(); ++root) {
    for (enter(root); !path.empty();) {
      const auto [node, link] = path.back();
      ++path.back().next_link;
      if (link < nodes[node].links.size()) {
        enter(nodes[node].links[link].second.node);
      } else {
        marks[node] = Mark::done;
        order.push_back(node);
        path.pop_back();
      }
    }
  }
}

std::string Graph::name_of(Link link) const {
  return nodes[link.node].name + "." + nodes[link.node].ports.outputs[link.port].name;
}

std::set<std::filesystem::path> Graph::input_files() const {
  std::set<std::filesystem::path> files;
  for (const Node& node : nodes) {
    files.insert(node.ports.included_files.begin(), node.ports.included_files.end());
    for (const auto& [key, argument] : node.arguments) {
      const Ports::Param* param = find_named(node.ports.params, key);
      if (param == nullptr || param->type != "file" || param->names_output || argument.setting.is_null()) continue;
      // It names the file that a result is for.
      if (key == "destination") continue;
      const std::string path = argument.setting.as_path();
      for (const std::string& name : {path, path.substr(0, path.rfind('#'))}) {
        if (std::filesystem::is_regular_file(name)) files.insert(name);
      }
    }
  }
  return files;
}

std::string Graph::to_graphviz() const {
  std::string text = "digraph pipeline {\n  rankdir=LR;\n  node [shape=box, style=rounded];\n";
  for (size_t i = 0; i < nodes.size(); ++i) {
    text += fmt::format("  n{} [label=\"{}\\n{}\"];\n", i, escaped_for_graphviz(nodes[i].name), nodes[i].type);
    for (const auto* links : {&nodes[i].links, &nodes[i].previous_links}) {
      for (const auto& [input, link] : *links) {
        text += fmt::format("  n{} -> n{} [label=\"{} > {}\"{}];\n", link.node, i,
                            nodes[link.node].ports.outputs[link.port].name, input,
                            links == &nodes[i].links ? "" : ", style=dashed");
      }
    }
  }
  return text + "}\n";
}

}  // namespace warpline
