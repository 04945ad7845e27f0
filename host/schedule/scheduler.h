// Runs a graph frame after frame. It drops nodes that feed nothing, frees each value after its last reader, and lets
// independent branches overlap.
#pragma once

#include "host/config/graph.h"
#include "pipelines/cost.h"
#include "pipelines/scene/residency.h"

namespace warpline {

class Scheduler {
 public:
  // `outputs` are edges such as "draw.ids" that the caller will read. Nodes that write files are kept too.
  Scheduler(std::shared_ptr<simt::Device> device, Graph graph, const std::vector<std::string>& outputs = {});

  // Changes "node.key" for the frames that follow.
  void set(const std::string& target, const Setting& value);

  // Makes a frame. On return its results are complete and checked. Edges to the previous frame read the last call's.
  void render();
  // The same, but those edges read what they did the last time. Without any call of `render`, this is a first frame.
  void render_again();
  // Writes the last frame's files, all of them or none, and gives their names.
  std::vector<std::filesystem::path> write_files();

  // One of the constructor's `outputs`, valid until the next frame.
  template <class T = Array>
  const T& output(const std::string& edge) const {
    return dynamic_cast<const Output<T>&>(requested_output(edge)).get();
  }

  template <class T>
  std::vector<T> download(const std::string& edge) const {
    return output(edge).download<T>(stream_.device());
  }

  simt::Stream& stream() { return stream_; }
  const Graph& graph() const { return graph_; }
  // The node that made one of the last frame's launches.
  const std::string& node_of_launch(size_t launch) const { return graph_.nodes[launchers_.at(launch)].name; }
  // Those that were not dropped, in the order that they run.
  std::vector<std::string> live_nodes() const;

 private:
  struct PortState {
    size_t readers = 0;
    bool kept = false;      // read after the frame
    bool prepared = false;  // set by `prepare`, so it outlives frames
    size_t version = 0;     // how often that has happened
    size_t readers_left = 0;
    simt::Frontier users;
  };
  struct NodeState {
    bool stale = true;
    size_t versions_read = 0;  // the sum over its sources, when it was last prepared
    simt::Frontier done;
    std::vector<PortState> ports;
    std::vector<std::unique_ptr<OutputSlot>> history;  // for each edge to the previous frame
  };

  void find_live_nodes();
  void keep_history();
  void prepare();
  void record();
  void record_node(size_t index);
  void clear_outputs(size_t index);
  std::vector<bool> upstream_of(size_t node) const;
  Cost measure(Graph::Link result, const std::vector<u32>& branches_fed);
  void measure_costs();
  void release(Graph::Link link);
  const OutputSlot& requested_output(const std::string& edge) const;

  simt::Stream stream_;
  Residency residency_;
  Graph graph_;
  std::vector<NodeState> states_;
  std::vector<size_t> live_, launchers_;
  simt::Frontier retired_;
};

}  // namespace warpline
