// Every shipped pipeline, by each of its methods, as a whole. docs/architecture.md says how to run the long checks.
#include <malloc.h>
#include <unistd.h>

#include <fstream>

#include "host/config/pipeline_file.h"
#include "host/io/array_files.h"
#include "pipelines/scene/shapes.h"
#include "pipelines/voxel/voxels.h"
#include "tests/support.h"

namespace warpline::test {
namespace {

namespace fs = std::filesystem;
using DevicePointer = std::shared_ptr<simt::Device>;
using Params = std::map<std::string, Setting>;

struct Case {
  std::string pipeline, choice, chosen;
};

std::ostream& operator<<(std::ostream& out, const Case& each) { return out << each.pipeline << ' ' << each.chosen; }

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const std::string& name : shipped_pipelines()) {
    const Pipeline pipeline = load_pipeline(name);
    // The others are nodes of these.
    if (std::ranges::none_of(pipeline.graph.nodes, &Graph::Node::writes_file)) continue;
    cases.push_back({name});
    for (const char* choice : {"method", "mode", "filter", "shadows"}) {
      const Pipeline::Param* param = find_named(pipeline.params, choice);
      if (param == nullptr || !pipeline.sweep.vary.empty()) continue;
      for (const std::string& chosen : split_at_bars(param->type)) {
        if (param->preset.is_null() || chosen != param->preset.as_text()) cases.push_back({name, choice, chosen});
      }
    }
  }
  return cases;
}

// A knot, and what three pipelines make of it, for those that read files.
class InputFiles {
 public:
  InputFiles() {
    fs::create_directory(folder_);
    const Geometry knot = make_knot(3);
    std::ofstream mesh(folder_ / "mesh.obj");
    for (const vec3 point : knot.positions) mesh << "v " << point.x << ' ' << point.y << ' ' << point.z << '\n';
    for (size_t i = 0; i < knot.indices.size(); ++i) mesh << (i % 3 == 0 ? "\nf " : " ") << knot.indices[i] + 1;
    mesh.close();
    make("render", {{"size", "161x91"}, {"output", path("image")}, {"depth", path("depth")}});
    make("voxelize", {{"resolution", 40}, {"output", path("input")}});
    make("transparency", {{"size", "161x91"},
                          {"fragment_depth", path("keys")},
                          {"fragment_ids", path("payloads")},
                          {"offsets", path("offsets")}});
  }
  InputFiles(const InputFiles&) = delete;
  ~InputFiles() { fs::remove_all(folder_); }

  std::string path(const std::string& param) const { return folder_ / (param + (param == "mesh" ? ".obj" : ".npy")); }

 private:
  void make(const char* pipeline, Params params) const {
    params["mesh"] = path("mesh");
    Scheduler scheduler(simt::open_cpu(), load_pipeline(pipeline, {params}).graph);
    scheduler.render();
    scheduler.write_files();
  }

  fs::path folder_ = fs::temp_directory_path() / ("warpline-inputs-" + std::to_string(getpid()));
};

// Sizes that a CPU can bear.
Request request_for(const Case& each, const char* size) {
  static const InputFiles inputs;
  static const Params small{{"blocks", 3}, {"count", 3000},          {"map_size", 32}, {"paths", 4},
                            {"rays", 32},  {"shadow_size", "64x64"}, {"surfels", 3000}};
  static const std::map<std::string, Request> own{{"bokeh", {{{"aperture", "hexagon"}, {"radius", 9}}}},
                                                  {"cornell_box", {{{"bounces", 1}}}},
                                                  {"dof_sheet", {{{"views", 3}}}},
                                                  {"dof_truth", {{{"views", 3}}}},
                                                  {"environment", {{{"probes", 3}}}},
                                                  {"frame", {{{"probes", 3}}, {{"shadow.resolution", 128}}}},
                                                  {"meadow", {{{"blades", 2000}, {"hairs", 500}}}},
                                                  {"motion_sheet", {{{"views", 3}}}},
                                                  {"particles", {{{"radius", 0.1}}}},
                                                  {"portals", {{{"rooms", 3}}}},
                                                  {"probes_sheet", {{{"probes", 3}}}},
                                                  {"shadows", {{{"resolution", 128}}}},
                                                  {"showcase", {{}, {{"scene.detail", 48}}}},
                                                  {"volumes", {{{"resolution", 32}}}},
                                                  {"volumes_sheet", {{{"resolution", 32}}}},
                                                  {"voxel_light", {{{"resolution", 32}}}},
                                                  {"voxel_light_sheet", {{{"resolution", 32}}}}};
  Request request = own.contains(each.pipeline) ? own.at(each.pipeline) : Request{};
  if (!each.choice.empty()) request.params[each.choice] = each.chosen;
  const Pipeline pipeline = load_pipeline(each.pipeline);
  for (const Pipeline::Param& param : pipeline.params) {
    if (param.name == "size") request.params["size"] = size;
    if (small.contains(param.name)) request.params.insert(*small.find(param.name));
    const auto waits_for_it = [&](const Graph::Node& node) {
      const auto is_it = [&](const auto& argument) { return argument.second.flag == param.name; };
      return !node.unset.empty() && std::ranges::any_of(node.arguments, is_it);
    };
    if (std::ranges::any_of(pipeline.graph.nodes, waits_for_it) && fs::exists(inputs.path(param.name))) {
      request.params[param.name] = inputs.path(param.name);
    }
  }
  return request;
}

// What a frame would write to one file, or show on a sheet.
struct Result {
  std::string edge;
  bool is_float;
  std::vector<u32> words;

  bool operator==(const Result&) const = default;
};

class Player {
 public:
  Player(const DevicePointer& device, const Case& each, const char* size)
      : scheduler_(device, load_pipeline(each.pipeline, request_for(each, size)).graph) {}

  bool has_history() const {
    return std::ranges::any_of(scheduler_.graph().nodes, [](const auto& node) { return !node.previous_links.empty(); });
  }

  std::vector<Result> next_frame() {
    scheduler_.render();
    std::vector<Result> results;
    const Graph& graph = scheduler_.graph();
    for (const Graph::Node& node : graph.nodes) {
      if (!node.writes_file) continue;
      for (const auto& [input, link] : node.links) {
        const std::string edge = graph.name_of(link);
        if (graph.nodes[link.node].ports.outputs[link.port].type == Voxels::type_name) {
          results.push_back({edge, false, device().download(scheduler_.output<Voxels>(edge).bits.words)});
        } else {
          results.push_back({edge, scheduler_.output(edge).element == Element::f32, scheduler_.download<u32>(edge)});
        }
      }
    }
    return results;
  }

  simt::Device& device() { return scheduler_.stream().device(); }

 private:
  Scheduler scheduler_;
};

// The root of the summed squares, of `a` less `share` times `b`.
double distance(const Result& a, const Result& b, double share) {
  double sum = 0;
  for (size_t i = 0; i < a.words.size(); ++i) {
    sum += std::pow(bit_cast<float>(a.words[i]) - share * bit_cast<float>(b.words.at(i)), 2);
  }
  return std::sqrt(sum);
}

void expect_a_picture(const Result& result) {
  EXPECT_NE(std::ranges::min(result.words), std::ranges::max(result.words)) << result.edge;
  EXPECT_TRUE(!result.is_float || std::isfinite(distance(result, result, 0))) << result.edge;
}

size_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

const char* setting(const char* name, const char* preset) {
  const char* given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  return given != nullptr ? given : preset;
}

std::string name_of(const testing::TestParamInfo<Case>& each) {
  return each.param.pipeline + (each.param.chosen.empty() ? "" : "_" + each.param.chosen);
}

// Sheets and further methods take a CPU too long, and each family's tests have them.
std::vector<Case> quick_cases() {
  std::vector<Case> cases = all_cases();
  std::erase_if(cases, [](const Case& each) { return !each.chosen.empty() || each.pipeline.ends_with("_sheet"); });
  return cases;
}

using LargeShipped = testing::TestWithParam<Case>;
INSTANTIATE_TEST_SUITE_P(, LargeShipped, testing::ValuesIn(quick_cases()), name_of);

TEST_P(LargeShipped, GivesOnePictureInAnyOrderOfThreads) {
  Player one(simt::open_cpu(1), GetParam(), "61x35"), other(simt::open_cpu(2), GetParam(), "61x35");
  for (int frame = 0; frame < (one.has_history() ? 2 : 1); ++frame) {
    const std::vector<Result> results = one.next_frame();
    ASSERT_FALSE(results.empty());
    std::ranges::for_each(results, expect_a_picture);
    EXPECT_TRUE(results == other.next_frame());
  }
}

class LargeShippedOnGpu : public testing::TestWithParam<Case> {
 protected:
  static constexpr const char* size = "241x135";

  void SetUp() override {
    gpu = open_gpu();
    if (!gpu) GTEST_SKIP() << "needs a GPU";
  }

  DevicePointer gpu;
};
// Without a GPU, one case is enough to say that these are skipped.
INSTANTIATE_TEST_SUITE_P(, LargeShippedOnGpu,
                         testing::ValuesIn(simt::count_gpus() > 0 ? all_cases() : std::vector{Case{"render"}}),
                         name_of);

TEST_P(LargeShippedOnGpu, AgreesWithTheCpu) {
  const std::vector<Result> results = Player(gpu, GetParam(), size).next_frame();
  const std::vector<Result> expected = Player(simt::open_cpu(), GetParam(), size).next_frame();
  ASSERT_EQ(results.size(), expected.size());
  for (size_t i = 0; i < results.size(); ++i) {
    SCOPED_TRACE(results[i].edge);
    if (results[i].is_float) {
      EXPECT_LE(distance(results[i], expected[i], 1), 0.02 * distance(expected[i], expected[i], 0));
    } else {
      EXPECT_TRUE(results[i] == expected[i]);
    }
  }
}

TEST_P(LargeShippedOnGpu, RepeatsItselfInFlatMemory) {
  constexpr int warm_up = 8;
  Player player(gpu, GetParam(), size), twin(open_gpu(), GetParam(), size);
  std::vector<Result> expected;
  size_t allocations = 0, heap = 0;
  const int runs = std::stoi(setting("WARPLINE_RUNS", "20"));
  for (int run = 0; run < runs; ++run) {
    if (run == 0 || player.has_history()) expected = twin.next_frame();
    ASSERT_TRUE(player.next_frame() == expected) << "run " << run;
    if (run <= warm_up) std::tie(allocations, heap) = std::pair(gpu->allocations_made(), heap_bytes());
  }
  EXPECT_EQ(gpu->allocations_made(), allocations);
  EXPECT_LT(heap_bytes(), heap + (64 << 10));
}

// All that the device has, but for `left` bytes.
std::vector<std::shared_ptr<void>> fill(simt::Device& device, size_t left) {
  const std::shared_ptr<void> spared = device.allocate_bytes(left);
  std::vector<std::shared_ptr<void>> taken;
  for (size_t bytes = size_t{1} << 40; bytes >= 1 << 20;) {
    try {
      taken.push_back(device.allocate_bytes(bytes));
    } catch (const simt::OutOfMemory&) {
      bytes /= 2;
    }
  }
  return taken;
}

TEST_P(LargeShippedOnGpu, IsRightOrRefusesWhenNearlyFull) {
  if (setting("WARPLINE_FILL_GPU", nullptr) == nullptr) GTEST_SKIP() << "needs WARPLINE_FILL_GPU";
  constexpr size_t mebibyte = 1 << 20;
  static const auto ballast = fill(*open_gpu(), 2048 * mebibyte);
  // The plain run comes last, so that the kernels too are loaded while memory is short.
  std::vector<std::vector<Result>> starved;
  for (const size_t left : {18, 48, 160}) {
    const DevicePointer fresh = open_gpu();
    const auto taken = fill(*open_gpu(), left * mebibyte);
    try {
      starved.push_back(Player(fresh, GetParam(), "1001x563").next_frame());
    } catch (const simt::OutOfMemory& error) {
      EXPECT_NE(std::string_view(error.what()).find("has no room"), std::string_view::npos) << error.what();
    }
  }
  const std::vector<Result> expected = Player(gpu, GetParam(), "1001x563").next_frame();
  for (const std::vector<Result>& results : starved) EXPECT_TRUE(results == expected);
  RecordProperty("completed", static_cast<int>(starved.size()));
}

}  // namespace
}  // namespace warpline::test
