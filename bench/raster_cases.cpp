#include <fmt/format.h>

#include <numeric>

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

std::unique_ptr<Scheduler> blend(const DevicePointer& device, const Subject& subject, const char* pass,
                                 Arguments arguments) {
  Graph graph = graph_of(subject);
  graph.add_constant("colors", random_colors(*device, subject.scene));
  arguments.insert({{"size", "1920x1080"}, {"colors", "@colors"}, {"alpha", 0.3}});
  return schedule(device, std::move(graph), pass, std::move(arguments), "color");
}

// A stack of specks before the camera, which makes a few pixels 4000 layers deeper.
Subject with_deep_pixels(Subject subject) {
  constexpr u32 layers = 4000;
  const dmat4 world_from_clip =
      glm::inverse(subject.cameras.views[0].projection({1920, 1080}) * subject.cameras.views[0].view_from_world);
  std::vector<dvec3> points;
  for (u32 layer = 0; layer < layers; ++layer) {
    for (const glm::dvec2 pixel : {glm::dvec2(1, 1), glm::dvec2(5, 1), glm::dvec2(1, 5)}) {
      const double depth = 0.5 + 0.4 * (layer * 1237 % layers) / layers;
      const dvec4 point = world_from_clip * dvec4(pixel / glm::dvec2(960, 540), depth, 1);
      points.emplace_back(point / point.w);
    }
  }
  Geometry specks;
  specks.set_positions(points);
  specks.indices.resize(points.size());
  std::iota(specks.indices.begin(), specks.indices.end(), 0);
  subject.scene.append(Scene::of(std::move(specks)));
  return subject;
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
    const auto add_blended = [&](const char* kind, const char* pass, const Arguments& arguments) {
      suite.add(fmt::format("{}/{}/{}", kind, name, full_hd),
                [=, &subjects] { return blend(device, subjects.get(name), pass, arguments); });
    };
    add_blended("blend", "draw", {{"depth_test", "always"}, {"depth_write", false}});
    add_blended("abuffer", "transparency", {});
    add_blended("stored", "transparency", {{"storage", "device_memory"}});
    suite.add(fmt::format("deep/{}/{}", name, full_hd),
              [=, &subjects] { return blend(device, with_deep_pixels(subjects.get(name)), "transparency", {}); });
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
