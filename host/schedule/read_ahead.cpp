#include "host/schedule/read_ahead.h"

#include <ranges>

#include "host/io/reading_pass.h"
#include "pipelines/parallel.h"

namespace warpline {

void read_ahead(Graph& graph) {
  std::vector<bool> needed(graph.nodes.size());
  std::vector<ReadsAhead*> readers;
  for (const size_t index : std::views::reverse(graph.order)) {
    const Graph::Node& node = graph.nodes[index];
    if (!needed[index] && !node.writes_file) continue;
    if (!node.unset.empty()) return;
    for (const auto& [input, link] : node.links) needed[link.node] = true;
    if (auto* const reader = dynamic_cast<ReadsAhead*>(node.pass.get())) readers.push_back(reader);
  }
  for_each_task(readers.size(), [&](size_t i) { readers[i]->read_ahead(); });
}

}  // namespace warpline
