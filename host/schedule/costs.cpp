// The scheduler's part in a comparison of methods: it runs and times one branch of the graph at a time.
#include <algorithm>
#include <ranges>

#include "host/schedule/scheduler.h"
#include "pipelines/cost.h"

namespace warpline {

std::vector<bool> Scheduler::upstream_of(size_t node) const {
  std::vector<bool> feeds(graph_.nodes.size());
  feeds[node] = true;
  for (const size_t index : std::views::reverse(live_)) {
    for (const auto& [input, link] : graph_.nodes[index].links) feeds[link.node] = feeds[link.node] || feeds[index];
  }
  return feeds;
}

Cost Scheduler::measure(Graph::Link result, const std::vector<u32>& branches_fed) {
  const std::vector<bool> feeds = upstream_of(result.node);
  const auto run = [&](simt::Stream& stream, bool own) {
    std::vector<size_t> nodes;
    std::ranges::copy_if(live_, std::back_inserter(nodes), [&](size_t index) {
      return feeds[index] && own == (branches_fed[index] == 1 || index == result.node);
    });
    stream.run([&] {
      for (const size_t index : nodes) clear_outputs(index);
      for (const size_t index : nodes) graph_.nodes[index].pass->record(stream);
    });
    for (const size_t index : nodes) {
      if (own && index != result.node) clear_outputs(index);
    }
  };
  for (const size_t index : live_) clear_outputs(index);
  simt::Stream shared(stream_.device().shared_from_this()), timed(stream_.device().shared_from_this());
  run(shared, false);
  run(timed, true);

  // A slow frame varies little, and a ground truth may take seconds.
  constexpr size_t most_frames = 31;
  constexpr double enough_seconds = 0.03;
  std::vector<double> seconds{timed.time_frame()};
  for (double spent = seconds[0]; timed.device().is_gpu() && seconds.size() < most_frames && spent < enough_seconds;) {
    spent += seconds.emplace_back(timed.time_frame());
  }
  std::ranges::sort(seconds);
  return {graph_.nodes[result.node].name, seconds[seconds.size() / 2], timed.scratch_bytes()};
}

void Scheduler::measure_costs() {
  bool measured = false;
  for (const size_t index : live_) {
    auto* const reporter = dynamic_cast<ReportsCosts*>(graph_.nodes[index].pass.get());
    if (reporter == nullptr) continue;
    std::vector<Graph::Link> results;
    std::vector<u32> branches_fed(graph_.nodes.size());
    for (const auto& [input, link] : graph_.nodes[index].links) {
      if (input != reporter->measured_input()) continue;
      results.push_back(link);
      const std::vector<bool> feeds = upstream_of(link.node);
      for (size_t node = 0; node < feeds.size(); ++node) branches_fed[node] += feeds[node] ? 1 : 0;
    }
    reporter->costs.clear();
    for (const Graph::Link result : results) reporter->costs.push_back(measure(result, branches_fed));
    measured = true;
  }
  // Measuring has dropped the frame's results.
  if (measured) render_again();
}

}  // namespace warpline
