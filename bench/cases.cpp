#include "bench/cases.h"

namespace warpline::bench {

Graph graph_of(const Subject& subject) {
  Graph graph;
  graph.add_constant("scene", subject.scene);
  graph.add_constant("view", subject.cameras);
  return graph;
}

std::unique_ptr<Scheduler> schedule(const std::shared_ptr<simt::Device>& device, Graph graph, const char* pass,
                                    Arguments arguments, const std::string& output) {
  arguments.insert({{"mesh", "@scene"}, {"camera", "@view"}});
  graph.add("draw", pass, std::move(arguments));
  return std::make_unique<Scheduler>(device, std::move(graph), std::vector{"draw." + output});
}

Request on_sponza(const Bench& bench, Request request) {
  if (bench.data.empty()) return request;
  request.params["mesh"] = (bench.data / "scenes/sponza.glb").string();
  request.params["camera"] = (bench.data / "scenes/cameras.json").string();
  return request;
}

void add_shipped(Bench& bench, const std::string& name, const std::string& pipeline, const Request& request) {
  bench.suite.add(
      name, [=, &bench] { return std::make_unique<Scheduler>(bench.device, load_pipeline(pipeline, request).graph); });
}

}  // namespace warpline::bench
