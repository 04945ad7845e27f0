// warpline-bench: the rasterizer on the standard scenes, or on procedural ones. See docs/performance.md.
#include <fmt/format.h>

#include "bench/scenes.h"
#include "host/cli/flags.h"
#include "host/measure/benchmarks.h"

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

void add_cases(BenchmarkSuite& suite, const DevicePointer& device, Subjects& subjects) {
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

void run(std::vector<std::string> words) {
  CLI::App app("Times the rasterizer, whole and stage by stage", "warpline-bench");
  std::filesystem::path data;
  cli::DeviceFlags flags;
  app.add_option("--data", data, "a folder with scenes/; without it, the scenes are procedural")
      ->check(CLI::ExistingDirectory);
  flags.add_to(app, true);
  // Google Benchmark would answer --help with its own flags alone.
  if (std::ranges::find(words, "--help") != words.end() && !cli::parse(app, words)) return;
  BenchmarkSuite suite(words);
  if (!cli::parse(app, words)) return;

  const DevicePointer device = flags.open();
  Subjects subjects(data);
  std::ranges::for_each(subjects.files(), BenchmarkSuite::add_input);
  add_cases(suite, device, subjects);
  if (!suite.run(*device, flags.cache_state())) throw std::runtime_error("a case failed, or none was selected");
}

}  // namespace
}  // namespace warpline::bench

int main(int argc, char** argv) {
  return warpline::cli::guarded_main([&] { warpline::bench::run({argv + 1, argv + argc}); });
}
