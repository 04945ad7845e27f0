// Kernels that are compiled at run time, against brute force and the built-in ones.
#include <fstream>

#include "tests/reference.h"

namespace warpline::test {
namespace {

namespace fs = std::filesystem;

WL_TEST_SUITE(Compiled);

// Holds the tests' sources and their cache.
const fs::path& folder() {
  static const struct Folder {
    fs::path path;
    Folder() {
      std::string name = fs::temp_directory_path() / "warpline-XXXXXX";
      path = mkdtemp(name.data());
      setenv("WARPLINE_CACHE", path.c_str(), 0);  // NOLINT(concurrency-mt-unsafe): nothing is running.
    }
    ~Folder() {
      std::error_code ignored;
      fs::remove_all(path, ignored);
    }
  } made;
  return made.path;
}

Setting source(const std::string& name, const std::string& text) {
  std::ofstream(folder() / name) << text;
  return (folder() / name).string();
}

void expect_exact_coverage(const std::shared_ptr<simt::Device>& device, const char* tile, const char* bin,
                           u32 samples) {
  folder();
  for (const ivec2 size : {ivec2(601, 299), {8192, 3}, {3, 8192}}) {
    const ScreenTriangles triangles = random_triangles(size.x, 1500, size);
    const Rendered rendered(device, screen_shot(triangles, size), {"keys"},
                            {{"tile", tile}, {"bin", bin}, {"order", "input"}, {"samples", static_cast<int>(samples)}});
    std::vector<i32> ids;
    for (const i64 key : rendered.get<i64>("keys")) ids.push_back(~static_cast<i32>(key));
    EXPECT_TRUE(same(ids, reference_ids(triangles, size, {.samples = samples}))) << tile << " " << bin << " " << size.x;
  }
}

// Each shape takes seconds to compile, so one runs by default.
TEST_P(Compiled, TheSmallestTilesCoverExactly) { expect_exact_coverage(device, "8x4", "8x4", 1); }

TEST_P(Compiled, DISABLED_EveryShapeCoversExactly) {
  for (const char* tile : {"16x8", "16x4", "16x16", "8x8", "8x4"}) {
    for (const char* bin : {"4x8", "8x4"}) {
      for (const u32 samples : {1, 4}) expect_exact_coverage(device, tile, bin, samples);
    }
  }
}

TEST_P(Compiled, ShadersMoveDiscardAndBlendInInputOrder) {
  const Setting shader = source("all.cuh", R"(
    struct Params { bool odd = false; vec2 shift; int modulus = 7; };
    struct Varyings { float unused; };
    WL_DEVICE vec4 vertex_shader(const Params& params, const Scene&, const Vertex& vertex, Varyings&) {
      return transform_point(vertex.draw->clip_from_object, vertex.position + vec3(params.shift, 0));
    }
    WL_DEVICE vec4 fragment_shader(const Params& params, const Scene&, raster::Fragment<Varyings>& fragment) {
      if ((fragment.id % 2 != 0) != params.odd) fragment.discard();
      return vec4(static_cast<float>(fragment.id));
    }
    WL_DEVICE void blend_shader(const Params& params, vec4& target, vec4 source) {
      target.x = static_cast<float>(static_cast<int>(3 * target.x + source.x) % params.modulus);
    })");
  const ivec2 size(128, 64);
  ScreenTriangles triangles = random_triangles(5, 400, size);
  const Shot shot = screen_shot(triangles, size);
  Graph graph = graph_of(shot);
  add_pass(graph, "draw", "draw", shot,
           {{"shader", shader}, {"odd", true}, {"shift", Numbers{3, -2}}, {"modulus", 1009}, {"depth_test", "always"}});
  const Rendered rendered(device, std::move(graph), {"color"});
  for (ScreenTriangle& triangle : triangles) {
    for (ivec2& corner : triangle.corners) corner += 256 * ivec2(3, 2);
  }
  std::vector<vec4> expected(size_t{128} * 64, vec4(0));
  for_each_fragment(triangles, size, {}, [&](size_t id, size_t pixel) {
    if (id % 2 != 0) expected[pixel].x = static_cast<float>((3 * static_cast<size_t>(expected[pixel].x) + id) % 1009);
  });
  EXPECT_TRUE(same(rendered.get<vec4>("color"), expected));
}

TEST_P(Compiled, ADeferredShaderCanCallTheBuiltInOne) {
  const Setting shader = source("gain.cuh", R"(
    struct Params { float gain = 1; };
    WL_DEVICE vec4 fragment_shader(const Params& params, const Scene& scene, Fragment& fragment) {
      return params.gain * scene.shade(fragment);
    })");
  const Shot shot = screen_shot(random_triangles(6, 200, {64, 48}), {64, 48});
  std::vector<vec4> expected = Rendered(device, shot, {"color"}).get<vec4>("color");
  Rendered rendered(device, shot, {"color"}, {{"shader", shader}});
  EXPECT_TRUE(same(rendered.get<vec4>("color"), expected, Within{1e-4F}));
  rendered.scheduler.set("draw.gain", 2);
  rendered.scheduler.render();
  for (vec4& color : expected) color *= 2;
  EXPECT_TRUE(same(rendered.get<vec4>("color"), expected, Within{2e-4F}));
}

TEST_P(Compiled, AnImagePassFeedsBackWithoutAllocating) {
  const Setting shader = source("sum.cuh", R"(
    struct Params { Image before = {}; };
    WL_DEVICE vec4 image_shader(const Params& params, ivec2 pixel, ivec2) {
      return params.before.at(pixel - ivec2(1, 0)) + 1.0F;
    })");
  Graph graph;
  graph.add("sum", "image_shader",
            {{"shader", shader}, {"before", "@sum:previous"}, {"size", "300x100"}, {"channels", 1}});
  Scheduler scheduler(device, std::move(graph), {"sum"});
  size_t allocations = 0;
  for (int frame = 1; frame <= 6; ++frame) {
    if (frame == 3) allocations = device->allocations_made();
    scheduler.render();
    EXPECT_TRUE(same(scheduler.download<float>("sum"), std::vector<float>(30000, static_cast<float>(frame))));
  }
  EXPECT_EQ(device->allocations_made(), allocations);
}

TEST_P(Compiled, ErrorsHaveTheUsersFileAndLine) {
  const Setting shader =
      source("wrong.cuh", "\nWL_DEVICE vec4 image_shader(const Params&, ivec2, ivec2) {\n  return absent;\n}");
  Graph graph;
  graph.add("draw", "image_shader", {{"shader", shader}, {"size", "4x4"}});
  try {
    const Rendered rendered(device, std::move(graph), {"output"});
    ADD_FAILURE() << "it compiled";
  } catch (const std::runtime_error& error) {
    EXPECT_TRUE(std::string_view(error.what()).find(device->is_gpu() ? "wrong.cuh(3)" : "wrong.cuh:3:") !=
                std::string::npos)
        << error.what();
  }
}

}  // namespace
}  // namespace warpline::test
