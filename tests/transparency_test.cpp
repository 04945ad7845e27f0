// The A-buffer and the other transparency methods, against lists of fragments that are made and sorted by brute force.
#include <algorithm>
#include <ranges>

#include "tests/reference.h"

namespace warpline::test {
namespace {

WL_TEST_SUITE(Transparency);

using Ids = std::vector<u32>;
using Method = std::function<vec4(const Ids& in_input_order)>;

const std::vector<const char*> exact_methods{"abuffer", "depth_peeling", "dual_depth_peeling", "linked_lists"};
constexpr Within rounding{2e-5F};

struct Stack {
  ScreenTriangles triangles;
  ivec2 size{70, 66};
  std::vector<vec4> colors{};

  static Stack random(u32 seed, u32 count) { return Stack{random_triangles(seed, count, {70, 66})}.colored(0.1, 0.9); }

  Stack colored(double least_alpha, double most_alpha) {
    Random random(triangles.size());
    colors.resize(triangles.size());
    for (vec4& color : colors) color = {glm::abs(random.point(1)), random.real(least_alpha, most_alpha)};
    return *this;
  }

  // At distances in no order, and with ties.
  void add_quads(ivec2 low, ivec2 high, u32 layers) {
    Random random(layers);
    for (u32 i = 0; i < layers; ++i) {
      std::ranges::copy(screen_quad(low, high, random.between(1, 4000) / 4.0), std::back_inserter(triangles));
    }
  }

  Shot shot() const { return screen_shot(triangles, size); }

  Rendered render(const std::shared_ptr<simt::Device>& device, Arguments arguments = {},
                  const std::vector<std::string>& ports = {"color"}) const {
    return {device, graph(*device, std::move(arguments)), ports};
  }

  Graph graph(simt::Device& device, Arguments arguments) const {
    Graph graph = graph_of(shot());
    graph.add_constant("colors", color_array(device, colors));
    arguments["colors"] = "@colors";
    add_pass(graph, "draw", "transparency", shot(), std::move(arguments));
    return graph;
  }

  std::vector<Ids> fragments(const ReferenceState& state = {}) const {
    std::vector<Ids> lists(size_t{state.samples} * size.x * size.y);
    for_each_fragment(triangles, size, state, [&](size_t id, size_t sample) {
      if (triangles[id].distance <= 1024) lists[sample].push_back(id);
    });
    return lists;
  }

  Ids nearest_first(Ids ids) const {
    std::ranges::stable_sort(ids, {}, [&](u32 id) { return triangles[id].distance; });
    return ids;
  }

  vec4 premultiplied(u32 id) const { return {vec3(colors[id]) * colors[id].a, colors[id].a}; }

  vec4 blend(const Ids& front_first, dvec4 behind = dvec4(0)) const {
    for (const u32 id : std::views::reverse(front_first)) {
      behind = dvec4(premultiplied(id)) + behind * (1.0 - colors[id].a);
    }
    return behind;
  }

  std::vector<vec4> expected(const Method& method, const ReferenceState& state = {}) const {
    std::vector<vec4> pixels(static_cast<size_t>(size.x) * size.y, vec4(0));
    const std::vector<Ids> lists = fragments(state);
    for (size_t i = 0; i < lists.size(); ++i) pixels[i / state.samples] += method(lists[i]) / (1.0F * state.samples);
    return pixels;
  }

  std::vector<vec4> exact(const ReferenceState& state = {}) const {
    return expected([&](const Ids& ids) { return blend(nearest_first(ids)); }, state);
  }
};

std::vector<vec4> color_of(const Rendered& rendered) { return rendered.get<vec4>("color"); }

size_t launches_named(Rendered& rendered, std::string_view name) {
  return std::ranges::count(rendered.scheduler.stream().launches(), name, &simt::Launch::name);
}

double rms_between(const std::vector<vec4>& found, const std::vector<vec4>& expected) {
  double sum = 0;
  for (size_t i = 0; i < found.size(); ++i) sum += std::pow(glm::distance(found[i], expected[i]), 2);
  return std::sqrt(sum / (4.0 * static_cast<double>(found.size())));
}

TEST_P(Transparency, ExactMethodsEqualSortedBlending) {
  for (const u32 seed : {1, 2}) {
    Stack stack = Stack::random(seed, seed * 300);
    stack.triangles[7].distance = 2000;  // beyond the far plane
    const std::vector<vec4> exact = stack.exact();
    for (const char* method : exact_methods) {
      EXPECT_TRUE(same(color_of(stack.render(device, {{"method", method}})), exact, rounding)) << method;
    }
    EXPECT_TRUE(same(color_of(stack.render(device, {{"storage", "device_memory"}})), color_of(stack.render(device))));
  }
}

TEST_P(Transparency, EveryDepthFromNoneToHundreds) {
  Stack stack{{}, {150, 11}};
  for (i32 x = 1; x < 150; ++x) stack.add_quads({x, 1}, {150, 10}, 1);
  for (ScreenTriangle& triangle : stack.triangles) triangle.distance = 1 + triangle.corners[0].x / 256 * 37 % 61;
  stack.colored(0.01, 0.05);
  const std::vector<vec4> on_chip = color_of(stack.render(device));
  EXPECT_TRUE(same(on_chip, stack.exact(), rounding));
  EXPECT_TRUE(same(color_of(stack.render(device, {{"storage", "device_memory"}})), on_chip));
  EXPECT_TRUE(same(color_of(stack.render(device, {{"method", "linked_lists"}})), on_chip, rounding));
}

TEST_P(Transparency, ShallowPixelsNeverReachDeviceMemory) {
  Stack stack{{}, {40, 20}};
  stack.add_quads({0, 0}, stack.size, 64);
  Rendered rendered = stack.colored(0.01, 0.1).render(device);
  EXPECT_TRUE(same(color_of(rendered), stack.exact(), rounding));
  EXPECT_EQ(launches_named(rendered, "abuffer.capture"), 0);
}

TEST_P(Transparency, ThreeHundredFaintLayers) {
  Stack stack{{}, scaled(ivec2(640, 480), ivec2(20, 9))};
  stack.add_quads({0, 0}, stack.size, 300);
  stack.colors.assign(600, vec4(1));
  const Rendered rendered = stack.render(device, {{"alpha", 0.01}}, {"color", "counts"});
  const size_t pixels = static_cast<size_t>(stack.size.x) * stack.size.y;
  EXPECT_TRUE(same(color_of(rendered), std::vector(pixels, vec4(0.95096F)), rounding));
  EXPECT_TRUE(same(rendered.get<i32>("counts"), std::vector(pixels, 300)));
}

TEST_P(Transparency, TheFirstOfCoincidentLayersIsInFront) {
  for (const size_t layers : {2, 40, 100, 600}) {
    Stack stack{{}, {18, 9}, std::vector(2 * layers, vec4(0, 1, 0, 0.5F))};
    for (size_t i = 0; i < layers; ++i) {
      std::ranges::copy(screen_quad({0, 0}, stack.size), std::back_inserter(stack.triangles));
    }
    stack.colors[0] = stack.colors[1] = {1, 0, 0, 0.5F};
    const float green = 0.5F - std::pow(0.5F, static_cast<float>(layers));
    for (const char* method : {"abuffer", "linked_lists", "sorted_triangles", "k_nss", "dual_depth_peeling"}) {
      if (layers > 40 && method == std::string_view("dual_depth_peeling")) continue;
      Rendered rendered = stack.render(device, {{"method", method}});
      for (int run = 0; run < scaled(5, 1); ++run) {
        if (run != 0) rendered.scheduler.render();
        EXPECT_TRUE(same(color_of(rendered), std::vector(162, vec4(0.5F, green, 0, 0.5F + green)), rounding)) << method;
      }
    }
  }
}

TEST_P(Transparency, QuadsThatCutThroughEachOtherSwapWhereTheyMeet) {
  std::vector<dvec3> points;
  for (const double slope : {0.25, -0.25}) {
    for (const dvec3 corner : {dvec3(0, 0, 0), {0, -8, 0}, {40, -8, 0}, {0, 0, 0}, {40, -8, 0}, {40, 0, 0}}) {
      points.emplace_back(corner.x, corner.y, -20 - slope * (corner.x - 17.5));
    }
  }
  const Shot shot{Scene::of(soup_of(points)), screen_camera({40, 8}), {40, 8}};
  const vec4 red_first(0.5F, 0.25F, 0, 0.75F), green_first(0.25F, 0.5F, 0, 0.75F);
  for (const char* method : exact_methods) {
    Graph graph = graph_of(shot);
    graph.add_constant("colors", color_array(*device, {{1, 0, 0, 1}, {1, 0, 0, 1}, {0, 1, 0, 1}, {0, 1, 0, 1}}));
    add_pass(graph, "draw", "transparency", shot,
             {{"colors", "@colors"}, {"alpha", 0.5}, {"method", method}, {"samples", 4}});
    std::vector<vec4> expected(320, green_first);
    for (size_t i = 0; i < expected.size(); ++i) {
      if (i % 40 <= 17) expected[i] = i % 40 < 17 ? red_first : (red_first + green_first) / 2.0F;
    }
    EXPECT_TRUE(same(color_of(Rendered(device, std::move(graph), {"color"})), expected, rounding)) << method;
  }
}

TEST_P(Transparency, AFewPixelsThousandsOfLayersDeep) {
  Stack stack{random_triangles(3, 200, {70, 66})};
  stack.add_quads({15, 7}, {17, 9}, 3000);
  stack.add_quads({40, 40}, {41, 42}, scaled(100'000, 5000));
  Rendered rendered = stack.colored(0.0002, 0.001).render(device);
  const std::vector<vec4> exact = stack.exact();
  EXPECT_TRUE(same(color_of(rendered), exact, Within{2e-4F}));
  EXPECT_EQ(launches_named(rendered, "abuffer.capture"), 1);
  EXPECT_TRUE(same(color_of(stack.render(device, {{"method", "linked_lists"}})), exact, Within{2e-4F}));
}

TEST_P(Transparency, PeelingRefusesTooManyLayers) {
  Stack stack{{}, {2, 2}};
  stack.add_quads({0, 0}, {1, 1}, 16385);
  EXPECT_THROW(stack.colored(0.1, 0.2).render(device, {{"method", "depth_peeling"}}), std::runtime_error);
}

TEST_P(Transparency, MoreFragmentsThanMemoryHolds) {
  Stack stack{{}, scaled(ivec2(500, 300), ivec2(50, 30))};
  stack.add_quads({1, 1}, stack.size, 120);
  const std::vector<vec4> exact = stack.colored(0.005, 0.02).exact();
  const size_t fragments = exact.size() * 120;
  device->limit_memory(device->bytes_in_use() + fragments * 4);
  for (const auto& [method, step] : {std::pair{"abuffer", "abuffer.capture"}, {"linked_lists", "transparency.link"}}) {
    Rendered rendered = stack.render(device, {{"method", method}});
    EXPECT_TRUE(same(color_of(rendered), exact, rounding)) << method;
    EXPECT_GT(launches_named(rendered, step), 2);
    const u32 replays = rendered.scheduler.stream().replays();
    rendered.scheduler.render();
    EXPECT_EQ(rendered.scheduler.stream().replays(), replays);
  }
}

TEST_P(Transparency, MoreTrianglesThanMemoryHolds) {
  Stack stack{{}, {40, 24}};
  Random random(4);
  for (int i = 0; i < 4000; ++i) {
    const ivec2 corner(random.between(0, 39), random.between(0, 23));
    std::ranges::copy(screen_quad(corner, corner + 1, random.between(1, 9)), std::back_inserter(stack.triangles));
  }
  stack.colored(0.1, 0.5);
  for (const char* method : {"abuffer", "dual_depth_peeling", "linked_lists", "k_buffer", "stochastic"}) {
    const std::vector<vec4> unlimited = color_of(stack.render(device, {{"method", method}}));
    Graph graph = stack.graph(*device, {{"method", method}});
    Scheduler scheduler(device, std::move(graph), {"draw.color"});
    scheduler.stream().limit_scratch(64 << 10);
    scheduler.render();
    EXPECT_GT(std::ranges::count(scheduler.stream().launches(), "raster.setup", &simt::Launch::name), 2) << method;
    EXPECT_TRUE(same(scheduler.download<vec4>("draw.color"), unlimited)) << method;
  }
}

TEST_P(Transparency, StoredFragmentsKeepToTheirMemory) {
  Stack stack{{}, {128, 64}};
  stack.add_quads({0, 0}, stack.size, 20);
  stack.colored(0.1, 0.2);
  const size_t on_chip = stack.render(device).scheduler.stream().scratch_bytes();
  const size_t stored = stack.render(device, {{"storage", "device_memory"}}).scheduler.stream().scratch_bytes();
  EXPECT_LT(on_chip, 128 * 64 * 8);
  EXPECT_LT(stored, 128 * 64 * (20 * 10 + 8));
}

TEST_P(Transparency, MultisampledOverOpaqueGeometry) {
  const Stack glass = Stack::random(5, 200);
  Stack walls = Stack::random(6, 60).colored(1, 1);
  for (const u32 samples : {1, 2, 8}) {
    const ReferenceState state{.samples = samples, .scissor = glm::ivec4(3, 2, 60, 63)};
    const std::vector<i32> nearest_wall = reference_ids(walls.triangles, walls.size, {.samples = samples});
    const std::vector<Ids> lists = glass.fragments(state);
    std::vector<vec4> expected(lists.size() / samples, vec4(0));
    for (size_t i = 0; i < lists.size(); ++i) {
      const i32 wall = nearest_wall[i];
      Ids ids = glass.nearest_first(lists[i]);
      std::erase_if(ids,
                    [&](u32 id) { return wall >= 0 && glass.triangles[id].distance > walls.triangles[wall].distance; });
      expected[i / samples] += glass.blend(ids, wall < 0 ? vec4(0) : walls.colors[wall]) / (1.0F * samples);
    }
    for (const char* method : {"abuffer", "linked_lists", "k_buffer"}) {
      Graph graph = glass.graph(*device, {{"onto", "@opaque.frame"},
                                          {"samples", 1.0 * samples},
                                          {"method", method},
                                          {"k", 32},
                                          {"scissor", Numbers{3, 2, 60, 63}}});
      graph.add_constant("walls", walls.shot().scene);
      graph.add_constant("paint", color_array(*device, walls.colors));
      add_pass(graph, "opaque", "draw", walls.shot(),
               {{"mesh", "@walls"}, {"colors", "@paint"}, {"samples", 1.0 * samples}});
      EXPECT_TRUE(same(color_of(Rendered(device, std::move(graph), {"color"})), expected, rounding))
          << method << samples;
    }
  }
}

TEST_P(Transparency, ExportsHoldEveryFragmentInOrder) {
  Stack stack{random_triangles(7, 400, {70, 66})};
  stack.add_quads({30, 30}, {33, 32}, 90);
  const Rendered rendered = stack.colored(0.1, 0.9).render(
      device, {{"layers", 3}},
      {"counts", "offsets", "fragment_ids", "fragment_depth", "fragment_colors", "layer_ids", "layer_depth"});
  std::vector<i32> counts, offsets{0}, ids, layer_ids;
  std::vector<float> depths, layer_depths;
  std::vector<vec4> colors;
  for (const Ids& unsorted : stack.fragments()) {
    const Ids sorted = stack.nearest_first(unsorted);
    for (const u32 id : sorted) {
      ids.push_back(id);
      depths.push_back(stack.triangles[id].distance);
      colors.push_back(stack.premultiplied(id));
    }
    for (size_t i = 0; i < 3; ++i) {
      layer_ids.push_back(i < sorted.size() ? static_cast<i32>(sorted[i]) : -1);
      layer_depths.push_back(i < sorted.size() ? stack.triangles[sorted[i]].distance : 0);
    }
    counts.push_back(sorted.size());
    offsets.push_back(ids.size());
  }
  EXPECT_TRUE(same(rendered.get<i32>("counts"), counts));
  EXPECT_TRUE(same(rendered.get<i32>("offsets"), offsets));
  EXPECT_TRUE(same(rendered.get<i32>("fragment_ids"), ids));
  EXPECT_TRUE(same(rendered.get<float>("fragment_depth"), depths, Within{1e-3F}));
  EXPECT_TRUE(same(rendered.get<vec4>("fragment_colors"), colors, rounding));
  EXPECT_TRUE(same(rendered.get<i32>("layer_ids"), layer_ids));
  EXPECT_TRUE(same(rendered.get<float>("layer_depth"), layer_depths, Within{1e-3F}));
}

TEST_P(Transparency, ThicknessCountsOverlapsOnceAndGapsNever) {
  Stack stack{{}, {30, 4}};
  const auto add_slab = [&](i32 left, i32 right, double near, double far) {
    for (ScreenTriangle triangle : screen_quad({left, 0}, {right, 4}, near)) {
      stack.triangles.push_back(triangle);
      std::swap(triangle.corners[0], triangle.corners[1]);
      triangle.distance = far;
      stack.triangles.push_back(triangle);
    }
  };
  add_slab(0, 20, 50, 58);
  add_slab(5, 25, 10, 20);
  add_slab(10, 15, 15, 23);
  std::vector<float> expected(120);
  for (size_t i = 0; i < expected.size(); ++i) {
    expected[i] = std::array{8.0F, 18.0F, 21.0F, 18.0F, 10.0F, 0.0F}[i % 30 / 5];
  }
  EXPECT_TRUE(
      same(stack.colored(1, 1).render(device, {}, {"thickness"}).get<float>("thickness"), expected, Within{1e-3F}));
}

TEST_P(Transparency, ApproximateMethodsDoWhatTheyAreDefinedTo) {
  const Stack stack = Stack::random(8, 900);
  const auto reversed = [](const Ids& ids) { return Ids(ids.rbegin(), ids.rend()); };
  const auto window = [&](const Ids& arriving) {
    Ids held, left;
    for (const u32 id : arriving) {
      held.insert(std::ranges::upper_bound(held, id), id);
      if (held.size() <= 2) continue;
      left.push_back(stack.nearest_first(held).back());
      std::erase(held, left.back());
    }
    return stack.blend(stack.nearest_first(held), stack.blend(reversed(left)));
  };
  const auto weighted = [&](const Ids& ids) {
    dvec4 sum(0);
    for (const u32 id : ids) {
      sum += dvec4(stack.premultiplied(id)) * std::pow(1 - stack.triangles[id].distance / 1024, 3);
    }
    return ids.empty() ? vec4(0) : vec4(sum / sum.a) * stack.blend(ids).a;
  };
  // These triangles each lie at one distance, so sorting them is exact.
  const Method sorted = [&](const Ids& ids) { return stack.blend(stack.nearest_first(ids)); };
  const std::map<std::string, Method> methods{
      {"unsorted", [&](const Ids& ids) { return stack.blend(reversed(ids)); }},
      {"sorted_triangles", sorted},
      {"k_buffer", window},
      {"stencil_routed",
       [&](const Ids& ids) { return sorted({ids.begin(), ids.begin() + least<size_t>(ids.size(), 2)}); }},
      {"k_nss", sorted},
      {"weighted_blended", weighted}};
  for (const auto& [name, method] : methods) {
    EXPECT_TRUE(
        same(color_of(stack.render(device, {{"method", Setting(name)}, {"k", 2}})), stack.expected(method), rounding))
        << name;
  }
}

TEST_P(Transparency, AWindowMendsWhatSortingTrianglesGetsWrong) {
  Random random(9);
  std::vector<dvec3> points;
  for (int i = 0; i < 60; ++i) {
    const dvec3 centre = random.point(1);
    for (int corner = 0; corner < 3; ++corner) points.push_back(centre + random.point(1));
  }
  const Shot shot{Scene::of(soup_of(points)), perspective_camera({0, 0, 4}, {0, 0, 0}, 50), {48, 40}};
  const auto draw = [&](const char* method, int k) {
    Graph graph = graph_of(shot);
    add_pass(graph, "draw", "transparency", shot, {{"method", method}, {"k", k}, {"alpha", 0.4}});
    return color_of(Rendered(device, std::move(graph), {"color"}));
  };
  const std::vector<vec4> exact = draw("abuffer", 1);
  const auto error = [&](const char* method, int k) { return rms_between(draw(method, k), exact); };
  EXPECT_LT(error("sorted_triangles", 1), error("unsorted", 1) / 2);
  EXPECT_LT(error("k_nss", 2), error("sorted_triangles", 1) / 2);
  EXPECT_LT(error("k_nss", 2), error("k_buffer", 2) / 2);
  for (const char* method : {"k_nss", "k_buffer", "stencil_routed", "depth_peeling", "linked_lists"}) {
    EXPECT_LT(error(method, 32), 1e-6) << method;
  }
}

TEST_P(Transparency, StochasticTransparencyConverges) {
  Stack stack{{}, {32, 16}};
  stack.add_quads({0, 0}, stack.size, 6);
  const std::vector<vec4> exact = stack.colored(0.1, 0.7).exact();
  double last_error = 0.15;
  for (const int samples : {8, 128, 2048}) {
    const std::vector<vec4> found =
        color_of(stack.render(device, {{"method", "stochastic"}, {"stochastic_samples", samples}}));
    EXPECT_TRUE(same(found, exact, [](vec4 a, vec4 b) { return std::abs(a.a - b.a) < 1e-5F; }));
    const double error = rms_between(found, exact);
    EXPECT_LT(error, last_error / 3) << samples;
    last_error = error;
  }
}

TEST_P(Transparency, ExactMethodsAgreeOnSponza) {
  if (outside_data().empty()) GTEST_SKIP() << "needs WARPLINE_DATA";
  const auto draw = [&](const char* pass, Arguments arguments, const std::vector<std::string>& ports) {
    Graph graph;
    graph.add("scene", "load_mesh", {{"path", Setting(outside_data().string() + "/scenes/sponza.glb")}});
    graph.add("view", "load_camera",
              {{"path", Setting(outside_data().string() + "/scenes/cameras.json")}, {"mesh", "@scene"}});
    arguments.insert({{"mesh", "@scene"}, {"camera", "@view"}, {"size", scaled("1920x1080", "64x36")}});
    graph.add("draw", pass, std::move(arguments));
    return std::make_unique<Rendered>(device, std::move(graph), ports);
  };
  const auto exact = draw("transparency", {{"alpha", 0.3}, {"layers", 1}}, {"color", "counts", "layer_ids"});
  const auto opaque = draw("rasterize", {{"alpha_masks", false}}, {"ids", "overdraw"});
  EXPECT_TRUE(same(exact->get<i32>("counts"), opaque->get<i32>("overdraw")));
  EXPECT_TRUE(same(exact->get<i32>("layer_ids"), opaque->ids()));
  for (const char* method : {"dual_depth_peeling", "linked_lists"}) {
    const auto other = draw("transparency", {{"alpha", 0.3}, {"method", method}}, {"color"});
    EXPECT_TRUE(same(color_of(*other), color_of(*exact), rounding)) << method;
  }
}

TEST_P(Transparency, SeveralViewsAndEmptyScenes) {
  const Stack stack = Stack::random(10, 100);
  const std::vector<vec4> one = stack.exact();
  std::vector<vec4> twice = one;
  twice.insert(twice.end(), one.begin(), one.end());
  Shot shot = stack.shot();
  shot.cameras.views.push_back(shot.cameras.views[0]);
  for (const char* method : {"abuffer", "dual_depth_peeling", "linked_lists", "k_nss"}) {
    Graph graph = graph_of(shot);
    graph.add_constant("colors", color_array(*device, stack.colors));
    add_pass(graph, "draw", "transparency", shot, {{"method", method}, {"colors", "@colors"}});
    EXPECT_TRUE(same(color_of(Rendered(device, std::move(graph), {"color"})), twice, rounding)) << method;

    const Rendered empty = Stack{{}, {3, 1}}.render(device, {{"method", method}}, {"color", "offsets", "fragment_ids"});
    EXPECT_TRUE(same(color_of(empty), std::vector(3, vec4(0))));
    EXPECT_TRUE(same(empty.get<i32>("offsets"), std::vector(4, 0)));
    EXPECT_TRUE(empty.get<i32>("fragment_ids").empty());
  }
}

}  // namespace
}  // namespace warpline::test
