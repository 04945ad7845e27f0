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
}

const CaseGroup group("voxel", add_cases);

}  // namespace
}  // namespace warpline::bench
