#include <fmt/format.h>

#include "bench/cases.h"

namespace warpline::bench {
namespace {

using DevicePointer = std::shared_ptr<simt::Device>;

Graph graph_of(const Subject& subject) {
  Graph graph;
  graph.add_constant("scene", subject.scene);
  graph.add_constant("view", subject.cameras);
  return graph;
}

std::unique_ptr<Scheduler> schedule(const DevicePointer& device, Graph graph, const char* pass, Arguments arguments,
                                    const std::string& output) {
  arguments.insert({{"mesh", "@scene"}, {"camera", "@view"}});
  graph.add("draw", pass, std::move(arguments));
  return std::make_unique<Scheduler>(device, std::move(graph), std::vector{"draw." + output});
}

std::unique_ptr<Scheduler> visibility(const DevicePointer& device, const Subject& subject, const char* size,
                                      const char* order) {
  return schedule(device, graph_of(subject), "rasterize", {{"size", size}, {"order", order}, {"alpha_masks", false}},
                  "keys");
}

std::unique_ptr<Scheduler> blend(const DevicePointer& device, const Subject& subject, const char* size) {
  Graph graph = graph_of(subject);
  graph.add_constant("colors", random_colors(*device, subject.scene));
  return schedule(
      device, std::move(graph), "draw",
      {{"size", size}, {"colors", "@colors"}, {"alpha", 0.3}, {"depth_test", "always"}, {"depth_write", false}},
      "color");
}

void add_cases(Bench& bench) {
  BenchmarkSuite& suite = bench.suite;
  Subjects& subjects = bench.subjects;
  const DevicePointer device = bench.device;
  constexpr const char* full_hd = "1920x1080";
  for (const std::string& name : subjects.names()) {
    for (const auto& [kind, order] : {std::pair{"visibility", "any"}, {"ordered", "input"}}) {
      for (const char* size : {full_hd, "3840x2160"}) {
        suite.add(fmt::format("{}/{}/{}", kind, name, size),
                  [=, &subjects] { return visibility(device, subjects.get(name), size, order); });
      }
    }
    if (name.ends_with("16")) continue;
    suite.add(fmt::format("blend/{}/{}", name, full_hd),
              [=, &subjects] { return blend(device, subjects.get(name), full_hd); });
    suite.add(fmt::format("shaded/{}/{}", name, full_hd), [=, &subjects] {
      return schedule(device, graph_of(subjects.get(name)), "rasterize", {{"size", full_hd}}, "color");
    });
    if (name != subjects.orbited()) continue;
    suite.add(fmt::format("views/{}/256x256", name),
              [=, &subjects] { return visibility(device, subjects.orbit(name, 256), "256x256", "any"); });
  }
}

const CaseGroup group("raster", add_cases);

}  // namespace
}  // namespace warpline::bench
