#include "tests/support.h"

#include <algorithm>
#include <glm/gtc/matrix_transform.hpp>
#include <numeric>

namespace warpline::test {
namespace {

std::vector<std::string> edges_of(std::vector<std::string> ports) {
  for (std::string& port : ports) port.insert(0, "draw.");
  return ports;
}

Graph single_pass(simt::Device& device, const Shot& shot, Arguments arguments, const std::vector<vec4>& flat_colors) {
  Graph graph = graph_of(shot);
  if (!flat_colors.empty()) {
    graph.add_constant("colors", color_array(device, flat_colors));
    arguments["colors"] = "@colors";
  }
  add_pass(graph, "draw", flat_colors.empty() ? "rasterize" : "draw", shot, std::move(arguments));
  return graph;
}

}  // namespace

std::shared_ptr<simt::Device> open_gpu() {
  try {
    return simt::open_cuda(0);
  } catch (const std::runtime_error& error) {
    if (std::getenv("WARPLINE_REQUIRE_GPU") != nullptr) ADD_FAILURE() << error.what();
    return nullptr;
  }
}

std::filesystem::path outside_data() {
  const char* folder = std::getenv("WARPLINE_DATA");
  return folder != nullptr && std::filesystem::exists(std::filesystem::path(folder) / "scenes") ? folder : "";
}

void OnEachDevice::SetUp() {
  device = GetParam() == std::string_view("cpu") ? simt::open_cpu(1) : open_gpu();
  if (!device) GTEST_SKIP() << "no GPU";
}

ScreenTriangles screen_quad(ivec2 low_pixel, ivec2 high_pixel, double distance) {
  const ivec2 low = low_pixel * 256, high = high_pixel * 256;
  return {{{low, {low.x, high.y}, high}, distance}, {{low, high, {high.x, low.y}}, distance}};
}

ScreenTriangles random_triangles(u32 seed, u32 count, ivec2 size) {
  Random random(seed);
  ScreenTriangles triangles(count);
  for (ScreenTriangle& triangle : triangles) {
    const ivec2 centre{random.between(-512, size.x * 256 + 512), random.between(-512, size.y * 256 + 512)};
    const i32 scale = random.between(0, 99);
    const i32 reach = scale == 0 ? 300 * 256 : 96 << scale % 7;
    const ivec2 stretch = scale % 9 == 1 ? ivec2(reach, 40) : ivec2(reach);
    const i32 grid = scale % 3 == 0 ? 128 : 1;
    for (ivec2& corner : triangle.corners) {
      corner =
          (centre + ivec2{random.between(-stretch.x, stretch.x), random.between(-stretch.y, stretch.y)}) / grid * grid;
    }
    triangle.distance = scale == 0 ? random.between(8, 12) : random.between(1, 10);
  }
  return triangles;
}

Geometry soup_of(const std::vector<dvec3>& points) {
  Geometry soup;
  soup.set_positions(points);
  soup.indices.resize(points.size());
  std::iota(soup.indices.begin(), soup.indices.end(), 0);
  return soup;
}

Cameras screen_camera(ivec2 size) { return {{Camera{.lens = glm::ortho<double>(0, size.x, -size.y, 0, 0, 1024)}}}; }

Cameras perspective_camera(dvec3 eye, dvec3 target, double fov, DepthRange range) {
  return {{Camera{look_at(eye, target, {0, 1, 0}), Perspective{fov, range}}}};
}

Shot screen_shot(const ScreenTriangles& triangles, ivec2 size) {
  std::vector<dvec3> points;
  for (const ScreenTriangle& triangle : triangles) {
    for (const ivec2 corner : triangle.corners) {
      points.emplace_back(corner.x / 256.0, -corner.y / 256.0, -triangle.distance);
    }
  }
  return {Scene::of(soup_of(points)), screen_camera(size), size};
}

Graph graph_of(const Shot& shot) {
  Graph graph;
  graph.add_constant("scene", shot.scene);
  graph.add_constant("view", shot.cameras);
  return graph;
}

void add_pass(Graph& graph, const std::string& name, const std::string& pass, const Shot& shot, Arguments arguments) {
  arguments.insert({{"mesh", "@scene"}, {"camera", "@view"}, {"size", Numbers{1.0 * shot.size.x, 1.0 * shot.size.y}}});
  graph.add(name, pass, std::move(arguments));
}

Array color_array(simt::Device& device, const std::vector<vec4>& colors) {
  return {.size = {4, colors.size(), 1}, .memory = device.upload(colors).memory()};
}

Rendered::Rendered(const std::shared_ptr<simt::Device>& device, Graph graph, const std::vector<std::string>& ports)
    : scheduler(device, std::move(graph), edges_of(ports)) {
  scheduler.render();
}

Rendered::Rendered(const std::shared_ptr<simt::Device>& device, const Shot& shot, const std::vector<std::string>& ports,
                   Arguments arguments, const std::vector<vec4>& flat_colors)
    : Rendered(device, single_pass(*device, shot, std::move(arguments), flat_colors), ports) {}

i64 Rendered::counter(const std::string& name) const {
  const std::vector<std::string>& labels = scheduler.output("draw.counters").labels;
  return get<i64>("counters").at(std::ranges::find(labels, name) - labels.begin());
}

}  // namespace warpline::test
