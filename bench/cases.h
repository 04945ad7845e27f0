// Each file of cases registers a function that adds them to the suite.
#pragma once

#include "bench/scenes.h"
#include "host/config/pipeline_file.h"
#include "host/measure/benchmarks.h"

namespace warpline::bench {

// It outlives the suite's run, so a case may keep a reference to it.
struct Bench {
  BenchmarkSuite& suite;
  std::shared_ptr<simt::Device> device;
  std::filesystem::path data;  // empty if the inputs are procedural
  Subjects subjects{data};
};

// With the nodes "scene" and "view".
Graph graph_of(const Subject& subject);
// Adds the node "draw", which takes those two.
std::unique_ptr<Scheduler> schedule(const std::shared_ptr<simt::Device>& device, Graph graph, const char* pass,
                                    Arguments arguments, const std::string& output);

// With the standard inputs, this names Sponza as the mesh and the camera.
Request on_sponza(const Bench& bench, Request request = {});
void add_shipped(Bench& bench, const std::string& name, const std::string& pipeline, const Request& request);

using AddCases = void (*)(Bench&);

// By name, so that the order of the results does not depend on the linker.
inline std::map<std::string, AddCases>& case_groups() {
  static std::map<std::string, AddCases> groups;
  return groups;
}

struct CaseGroup {
  CaseGroup(const char* name, AddCases add) noexcept { case_groups()[name] = add; }
};

}  // namespace warpline::bench
