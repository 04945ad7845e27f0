#include <fmt/format.h>

#include "bench/cases.h"
#include "pipelines/voxel/subject.h"

namespace warpline::bench {
namespace {

std::unique_ptr<Scheduler> voxelize(Bench& bench, const std::string& name, Arguments arguments,
                                    const std::string& output = "output") {
  Graph graph;
  graph.add_constant("scene", bench.subjects.get(name).scene);
  arguments.insert({"mesh", "@scene"});
  graph.add("grid", "voxelize", std::move(arguments));
  return std::make_unique<Scheduler>(bench.device, std::move(graph), std::vector{"grid." + output});
}

Numbers cube_around(const Scene& scene) {
  const Bounds bounds = tight_bounds(scene);
  const dvec3 extent = bounds.high - bounds.low, half(greatest(extent.x, extent.y, extent.z) / 2);
  const dvec3 low = bounds.centre() - half, high = bounds.centre() + half;
  return {low.x, low.y, low.z, high.x, high.y, high.z};
}

// Inputs that nothing was tuned on, in the cube around the mesh. Sides are for a GPU.
void add_odd_cases(Bench& bench) {
  struct Case {
    std::string kind, name;
    int side;
  };
  const std::string open = bench.data.empty() ? "landscape" : "sponza", fine = "knot16";
  for (const auto& [kind, name, side] : std::vector<Case>{{"solid", open, 64},
                                                          {"solid", "layers", 256},
                                                          {"color", open, 32},
                                                          {"color", fine, 8},
                                                          {"sparse", fine, 8},
                                                          {"conservative", fine, 8},
                                                          {"conservative", fine, 333},
                                                          {"carve", fine, 100},
                                                          {"color", "distant", 1024},
                                                          {"sparse", "distant", 1024},
                                                          {"conservative", "shuffled", 1024},
                                                          {"conservative", "mixed", 1024},
                                                          {"conservative", "slivers", 64},
                                                          {"conservative", "slivers", 1024},
                                                          {"parity", "slivers", 1024},
                                                          {"color", "slivers", 256},
                                                          {"conservative", "layers", 1024},
                                                          {"carve", "layers", 1024}}) {
    if (!bench.device->is_gpu() && side > 100) continue;
    bench.suite.add(fmt::format("odd/voxelize/{}/{}/{}", kind, name, side), [kind = kind, name = name, side = side,
                                                                             &bench] {
      Arguments arguments{
          {"resolution", side}, {"sparse", kind == "sparse"}, {"bounds", cube_around(bench.subjects.get(name).scene)}};
      if (kind != "sparse" && kind != "color") arguments["mode"] = kind.c_str();
      return voxelize(bench, name, std::move(arguments), kind == "color" ? "color" : "output");
    });
  }
}

void add_cases(Bench& bench) {
  for (const std::string& name : bench.subjects.names()) {
    for (const char* mode : {"conservative", "thin", "parity", "solid", "carve"}) {
      for (const int side : {256, 512, 1024, 2048}) {
        if (!bench.device->is_gpu() && side > 256) continue;
        bench.suite.add(fmt::format("voxelize/{}/{}/{}", mode, name, side), [=, &bench] {
          return voxelize(
              bench, name,
              {{"mode", mode}, {"resolution", side}, {"bounds", cube_around(bench.subjects.get(name).scene)}});
        });
      }
    }
    const int fine = bench.device->is_gpu() ? 1024 : 128;
    bench.suite.add(fmt::format("voxelize/color/{}/{}", name, fine),
                    [=, &bench] { return voxelize(bench, name, {{"resolution", fine}}, "color"); });
    bench.suite.add(fmt::format("voxelize/sparse/{}/{}", name, 8 * fine),
                    [=, &bench] { return voxelize(bench, name, {{"resolution", 8 * fine}, {"sparse", true}}); });
  }
  add_odd_cases(bench);
}

const CaseGroup group("voxel", add_cases);

}  // namespace
}  // namespace warpline::bench
