#include "host/schedule/scheduler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "host/io/files.h"

namespace warpline {
namespace {

template <class Step>
void in_node(const Graph::Node& node, const Step& step) {
  const auto message = [&](const std::exception& error) {
    return fmt::format("{} (in {})", error.what(), node.origin);
  };
  try {
    step();
  } catch (const simt::OutOfMemory& error) {
    throw simt::OutOfMemory(message(error));
  } catch (const std::bad_alloc&) {
    throw std::runtime_error(fmt::format("the host is out of memory (in {})", node.origin));
  } catch (const std::exception& error) {
    throw std::runtime_error(message(error));
  }
}

}  // namespace

Scheduler::Scheduler(std::shared_ptr<simt::Device> device, Graph graph, const std::vector<std::string>& outputs)
    : stream_(device), residency_(std::move(device)), graph_(std::move(graph)) {
  graph_.link();
  for (const Graph::Node& node : graph_.nodes) states_.emplace_back().ports.resize(node.ports.outputs.size());
  for (const std::string& edge : outputs) {
    const Graph::Link link = graph_.find_output(edge);
    states_[link.node].ports[link.port].kept = true;
  }
  find_live_nodes();
}

void Scheduler::find_live_nodes() {
  std::vector<bool> live(graph_.nodes.size());
  std::vector<size_t> pending;
  for (const size_t index : graph_.order) {
    if (graph_.nodes[index].writes_file || std::ranges::any_of(states_[index].ports, &PortState::kept)) {
      pending.push_back(index);
    }
  }
  while (!pending.empty()) {
    const size_t index = pending.back();
    pending.pop_back();
    if (live[index]) continue;
    live[index] = true;
    const Graph::Node& node = graph_.nodes[index];
    for (const auto& [input, link] : node.links) {
      PortState& source = states_[link.node].ports[link.port];
      ++source.readers;
      source.kept |= node.writes_file;
      pending.push_back(link.node);
    }
    for (const auto& [input, link] : node.previous_links) {
      states_[link.node].ports[link.port].kept = true;
      pending.push_back(link.node);
    }
    states_[index].history.resize(node.previous_links.size());
  }
  std::set<std::string> unset;
  for (const size_t index : graph_.order) {
    const Graph::Node& node = graph_.nodes[index];
    for (size_t port = 0; port < node.ports.outputs.size(); ++port) {
      const PortState& state = states_[index].ports[port];
      node.ports.outputs[port].slot->wanted = state.kept || state.readers != 0;
    }
    if (!live[index]) continue;
    live_.push_back(index);
    unset.insert(node.unset.begin(), node.unset.end());
  }
  if (!unset.empty()) throw std::runtime_error(fmt::format("{}", fmt::join(unset, "\n")));
}

std::vector<std::string> Scheduler::live_nodes() const {
  std::vector<std::string> names;
  names.reserve(live_.size());
  for (const size_t index : live_) names.push_back(graph_.nodes[index].name);
  return names;
}

void Scheduler::set(const std::string& target, const Setting& value) {
  const size_t dot = target.find('.');
  Graph::Node* node = find_named(graph_.nodes, target.substr(0, dot));
  const Ports::Param* param = node != nullptr ? find_named(node->ports.params, target.substr(dot + 1)) : nullptr;
  if (param == nullptr) throw std::runtime_error(fmt::format("there is no parameter '{}'", target));
  try {
    param->assign(value);
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}: {}", target, error.what()));
  }
  states_[node - graph_.nodes.data()].stale = true;
}

// A value that is made during the frame is not there for `prepare` to read, so only prepared ones pass a change on.
void Scheduler::prepare() {
  for (const size_t index : live_) {
    Graph::Node& node = graph_.nodes[index];
    NodeState& state = states_[index];
    size_t versions = 0;
    for (const auto& [input, link] : node.links) versions += states_[link.node].ports[link.port].version;
    state.stale |= std::exchange(state.versions_read, versions) != versions;
    if (!state.stale) continue;
    for (const Ports::OutputPort& output : node.ports.outputs) output.slot->clear();
    in_node(node, [&] {
      node.pass->check();
      node.pass->prepare({stream_.device(), residency_});
    });
    for (size_t i = 0; i < state.ports.size(); ++i) {
      PortState& port = state.ports[i];
      const bool was_prepared = std::exchange(port.prepared, node.ports.outputs[i].slot->is_set());
      port.version += was_prepared || port.prepared ? 1 : 0;
    }
    state.stale = false;
  }
}

// A copy shares the value's memory, so the next frame is given other memory and nothing is moved.
void Scheduler::keep_history() {
  for (const size_t index : live_) {
    Graph::Node& node = graph_.nodes[index];
    NodeState& state = states_[index];
    for (size_t i = 0; i < node.previous_links.size(); ++i) {
      const auto& [input, link] = node.previous_links[i];
      const OutputSlot& source = *graph_.nodes[link.node].ports.outputs[link.port].slot;
      if (!source.is_set()) continue;
      state.stale |= !state.history[i] || states_[link.node].ports[link.port].prepared;
      state.history[i] = source.copy();
      find_named(node.ports.inputs, input)->slot->sources = {state.history[i].get()};
    }
  }
}

void Scheduler::render() {
  keep_history();
  render_again();
}

void Scheduler::render_again() {
  prepare();
  stream_.run([this] { record(); });
}

void Scheduler::clear_outputs(size_t index) {
  for (size_t port = 0; port < states_[index].ports.size(); ++port) {
    if (!states_[index].ports[port].prepared) graph_.nodes[index].ports.outputs[port].slot->clear();
  }
}

void Scheduler::record() {
  retired_.clear();
  launchers_.clear();
  for (const size_t index : live_) {
    for (PortState& state : states_[index].ports) state.readers_left = state.readers;
    clear_outputs(index);
  }
  for (const size_t index : live_) record_node(index);
}

void Scheduler::record_node(size_t index) {
  Graph::Node& node = graph_.nodes[index];
  NodeState& state = states_[index];
  stream_.frontier().clear();
  for (const auto& [input, link] : node.links) simt::merge_into(stream_.frontier(), states_[link.node].done);
  in_node(node, [&] { node.pass->record(stream_); });
  state.done = stream_.frontier();
  launchers_.resize(stream_.launches().size(), index);

  for (size_t port = 0; port < state.ports.size(); ++port) {
    state.ports[port].users = state.done;
    if (state.ports[port].readers == 0) release({index, port});
  }
  for (const auto& [input, link] : node.links) {
    PortState& source = states_[link.node].ports[link.port];
    simt::merge_into(source.users, state.done);
    if (--source.readers_left == 0) release(link);
  }
}

// Values may share memory, so whatever reuses this one's waits for the readers of every value released so far.
void Scheduler::release(Graph::Link link) {
  const PortState& state = states_[link.node].ports[link.port];
  OutputSlot& slot = *graph_.nodes[link.node].ports.outputs[link.port].slot;
  if (state.kept || state.prepared || !slot.is_set()) return;
  simt::merge_into(retired_, state.users);
  stream_.frontier() = retired_;
  slot.clear();
}

std::vector<std::filesystem::path> Scheduler::write_files() {
  measure_costs();
  StagedFiles files;
  for (const size_t index : live_) {
    Graph::Node& node = graph_.nodes[index];
    if (node.writes_file) in_node(node, [&] { node.pass->finish(stream_.device(), files); });
  }
  return files.commit();
}

const OutputSlot& Scheduler::requested_output(const std::string& edge) const {
  const Graph::Link link = graph_.find_output(edge);
  const OutputSlot& slot = *graph_.nodes[link.node].ports.outputs[link.port].slot;
  if (!states_[link.node].ports[link.port].kept || !slot.is_set()) {
    throw std::runtime_error(fmt::format("'{}' was not requested, or no frame has been made", edge));
  }
  return slot;
}

}  // namespace warpline
