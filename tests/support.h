// Devices, scenes and small pipelines for the tests.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "host/schedule/scheduler.h"

namespace warpline::test {

// Null if there is none. With WARPLINE_REQUIRE_GPU set, that is a failure instead.
std::shared_ptr<simt::Device> open_gpu();

// The folder in WARPLINE_DATA; empty if it has no scenes.
std::filesystem::path outside_data();

// Runs on the CPU with shuffled blocks, warps and lanes, and again on the GPU.
class OnEachDevice : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override;

  // Large cases run at full size on a GPU alone.
  template <class T>
  T scaled(T on_gpu, T on_cpu) const {
    return device->is_gpu() ? on_gpu : on_cpu;
  }

  std::shared_ptr<simt::Device> device;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define WL_TEST_SUITE(Name)                                       \
  using Name = ::warpline::test::OnEachDevice;                    \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::Values("cpu", "gpu"), \
                           [](const auto& device_name) { return std::string(device_name.param); })
// NOLINTEND(bugprone-macro-parentheses)

class Random {
 public:
  explicit Random(u32 seed) : engine_(seed) {}
  i32 between(i32 low, i32 high) { return low + static_cast<i32>(engine_() % static_cast<u32>(high - low + 1)); }
  double real(double low, double high) { return low + (high - low) * static_cast<double>(engine_()) * 0x1p-32; }
  dvec3 point(double reach) { return {real(-reach, reach), real(-reach, reach), real(-reach, reach)}; }

 private:
  std::mt19937 engine_;
};

// Corners are in 1/256 pixel, with y down, and the whole triangle is at one distance.
struct ScreenTriangle {
  ivec2 corners[3];
  double distance = 1;
};
using ScreenTriangles = std::vector<ScreenTriangle>;

ScreenTriangles screen_quad(ivec2 low_pixel, ivec2 high_pixel, double distance = 1);

// Specks, slivers and triangles larger than the frame. Many have edges through pixel centres, and share depths.
ScreenTriangles random_triangles(u32 seed, u32 count, ivec2 size);

// Every three points are a triangle.
Geometry soup_of(const std::vector<dvec3>& points);

struct Shot {
  Scene scene;
  Cameras cameras;
  ivec2 size;
};

// Through an orthographic camera for which world (x, -y) is the position in pixels. It sees distances up to 1024.
Shot screen_shot(const ScreenTriangles& triangles, ivec2 size);
Cameras screen_camera(ivec2 size);
Cameras perspective_camera(dvec3 eye, dvec3 target, double fov, DepthRange range = {0.1, 100});

// A graph with the nodes "scene" and "view"; `add_pass` reads them.
Graph graph_of(const Shot& shot);
void add_pass(Graph& graph, const std::string& name, const std::string& pass, const Shot& shot, Arguments arguments);

Array color_array(simt::Device& device, const std::vector<vec4>& colors);

// One frame of the node "draw".
class Rendered {
 public:
  Rendered(const std::shared_ptr<simt::Device>& device, Graph graph, const std::vector<std::string>& ports);
  Rendered(const std::shared_ptr<simt::Device>& device, const Shot& shot, const std::vector<std::string>& ports,
           Arguments arguments = {}, const std::vector<vec4>& flat_colors = {});

  template <class T>
  std::vector<T> get(const std::string& port) const {
    return scheduler.download<T>("draw." + port);
  }
  std::vector<i32> ids() const { return get<i32>("ids"); }
  i64 counter(const std::string& name) const;

  Scheduler scheduler;
};

// Says how many values differ, and where the first does, instead of printing both lists.
template <class T, class Alike = std::equal_to<T>>
testing::AssertionResult same(const std::vector<T>& found, const std::vector<T>& expected, Alike alike = {}) {
  if (found.size() != expected.size()) {
    return testing::AssertionFailure() << found.size() << " values, not " << expected.size();
  }
  size_t wrong = 0, first = 0;
  for (size_t i = found.size(); i-- > 0;) {
    if (alike(found[i], expected[i])) continue;
    ++wrong;
    first = i;
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " of " << found.size() << " differ; at " << first << ", "
                                     << testing::PrintToString(found[first]) << " is not "
                                     << testing::PrintToString(expected[first]);
}

struct Within {
  float tolerance;
  template <class Vector>
  bool operator()(const Vector& a, const Vector& b) const {
    return glm::distance(a, b) <= tolerance;
  }
};

}  // namespace warpline::test

namespace glm {
template <length_t Length, class T>
void PrintTo(const vec<Length, T>& vector, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  for (length_t i = 0; i < Length; ++i) *out << (i == 0 ? "" : ",") << vector[i];
}
}  // namespace glm
