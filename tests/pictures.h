// Images on the host, for the tests of the filters.
#pragma once

#include <numeric>

#include "tests/support.h"

namespace warpline::test {

struct Picture {
  ivec2 size{0};
  i32 channels = 1;
  std::vector<float> values;

  Picture(ivec2 extent, i32 depth, float fill = 0)
      : size(extent), channels(depth), values(static_cast<size_t>(extent.x) * extent.y * depth, fill) {}
  Picture(const Scheduler& scheduler, const std::string& edge)
      : size(scheduler.output(edge).size),
        channels(static_cast<i32>(scheduler.output(edge).channels)),
        values(scheduler.download<float>(edge)) {}

  // Past an edge, the edge repeats.
  size_t index(i32 x, i32 y, i32 channel) const {
    return (static_cast<size_t>(clamped(y, 0, size.y - 1)) * size.x + clamped(x, 0, size.x - 1)) * channels + channel;
  }
  float& at(i32 x, i32 y, i32 channel = 0) { return values[index(x, y, channel)]; }
  float at(i32 x, i32 y, i32 channel = 0) const { return values[index(x, y, channel)]; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (i32 i = 0; i < static_cast<i32>(values.size()); ++i) {
      visit(i / channels % size.x, i / channels / size.x, i % channels);
    }
  }

  template <class Value>
  static Picture of(ivec2 size, i32 channels, Value value) {
    Picture picture(size, channels);
    picture.for_each([&](i32 x, i32 y, i32 c) { picture.at(x, y, c) = static_cast<float>(value(x, y, c)); });
    return picture;
  }

  static Picture noise(ivec2 size, i32 channels, u32 seed, double low = 0, double high = 1) {
    Random random(seed);
    return of(size, channels, [&](i32, i32, i32) { return random.real(low, high); });
  }

  static Picture point(ivec2 size, ivec2 place, float light = 1, float background = 0) {
    Picture picture(size, 1, background);
    picture.at(place.x, place.y) = light;
    return picture;
  }

  double sum() const { return std::accumulate(values.begin(), values.end(), 0.0); }

  Array on(simt::Device& device) const {
    return {.meaning = Meaning::color,
            .size = uvec3(size, 1),
            .channels = static_cast<u32>(channels),
            .memory = device.upload(values).memory()};
  }
};

// One frame of a graph whose node "filter" reads the constant "image".
inline Scheduler run_filter(const std::shared_ptr<simt::Device>& device, const Picture& image, const std::string& pass,
                            Arguments arguments, Graph graph = {},
                            const std::vector<std::string>& outputs = {"filter"}) {
  graph.add_constant("image", image.on(*device));
  arguments.insert({"image", "@image"});
  graph.add("filter", pass, std::move(arguments));
  Scheduler scheduler(device, std::move(graph), outputs);
  scheduler.render();
  return scheduler;
}

}  // namespace warpline::test
