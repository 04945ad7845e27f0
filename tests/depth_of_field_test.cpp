#include <numbers>

#include "pipelines/scene/scene.h"
#include "tests/pictures.h"

namespace warpline::test {
namespace {

WL_TEST_SUITE(DepthOfField);

using Device = std::shared_ptr<simt::Device>;

constexpr std::array all_methods{"gather", "scatter", "layered", "diffusion"};
constexpr std::array aperture_methods{"gather", "scatter", "layered"};

// A 50 mm lens at f/1 on a sensor whose pixels are 0.025 mm, focused at 2 m. This is the textbook's formula.
double circle_at(double metres) {
  constexpr double focal_length = 50, focus = 2000, pixel = 0.025;
  const double depth = 1000 * metres;
  return focal_length * focal_length * (depth - focus) / (depth * (focus - focal_length)) / 2 / pixel;
}
float depth_of(double circle) { return static_cast<float>(2 / (1 - circle / circle_at(1e15))); }

Arguments lens_for(ivec2 size, Arguments more = {}) {
  more.insert({{"focal_length", 50}, {"f_number", 1}, {"sensor_width", 0.025 * size.x}});
  if (!more.contains("focus_pixel")) more.insert({"focus", 2});
  return more;
}

Picture defocus(const Device& device, const Picture& image, const Picture& depth, const char* method,
                const Arguments& lens = {}, const std::string& output = "filter") {
  Graph graph;
  graph.add_constant("depth", depth.on(*device));
  graph.add("lens", "lens", lens_for(image.size, lens));
  const Arguments arguments{{"depth", "@depth"}, {"lens", "@lens"}, {"method", method}, {"max_radius", 24}};
  return {run_filter(device, image, "depth_of_field", arguments, std::move(graph), {output}), output};
}

// Sloping patches at all depths.
Picture patchwork(ivec2 size, u32 seed) {
  const Picture patches = Picture::noise(size / 11 + 1, 1, seed, -9, 9);
  return Picture::of(
      size, 1, [&](i32 x, i32 y, i32) { return depth_of(patches.at(x / 13, y / 11) + 0.07 * (x % 13 + y % 11)); });
}

// The left half is `left`, and the right half `right`.
Picture halves(float left, float right) {
  return Picture::of({80, 24}, 1, [&](i32 x, i32, i32) { return x < 40 ? left : right; });
}

TEST_P(DepthOfField, CirclesFollowTheThinLens) {
  const Picture depth = Picture::of({40, 3}, 1, [](i32 x, i32, i32) { return 1.25 + 0.25 * x; });
  for (const Arguments& lens : {Arguments{}, Arguments{{"focus_pixel", Numbers{3, 1}}}}) {
    const Picture circles = defocus(device, depth, depth, "gather", lens, "filter.circles");
    for (i32 x = 0; x < 40; ++x) EXPECT_NEAR(circles.at(x, 0), circle_at(depth.at(x, 0)), 1e-4) << x;
  }
  EXPECT_THROW(defocus(device, depth, depth, "gather", {{"focus", 0.04}}), std::runtime_error);
  EXPECT_THROW(defocus(device, depth, depth, "gather", {{"focus_pixel", Numbers{40, 1}}}), std::runtime_error);
}

TEST_P(DepthOfField, AConstantColourStaysWithAnyDepth) {
  u32 seed = 0;
  for (const ivec2 size : {ivec2(67, 41), ivec2(4, 1), ivec2(5, 50), ivec2(33, 16)}) {
    ++seed;
    const Picture image = Picture::of(size, static_cast<i32>(seed), [](i32, i32, i32 c) { return 0.2 + 0.2 * c; });
    const Picture depth = seed % 2 == 0 ? Picture::noise(size, 1, seed, -0.5, 4) : patchwork(size, seed);
    for (const char* method : all_methods) {
      EXPECT_TRUE(same(defocus(device, image, depth, method).values, image.values, Within{2e-5F})) << method << seed;
    }
  }
}

TEST_P(DepthOfField, WhatIsInFocusStaysSharp) {
  const Picture image = Picture::noise({37, 29}, 4, 1);
  for (const char* method : all_methods) {
    EXPECT_TRUE(same(defocus(device, image, Picture(image.size, 1, 2), method).values, image.values, Within{1e-6F}))
        << method;
  }
}

TEST_P(DepthOfField, OneBrightPixelShowsTheApertureWhichTurnsOverInFront) {
  const Picture image = Picture::point({51, 51}, {25, 25}, 1e5F, 0.01F);
  const Arguments triangle{{"aperture", "polygon"}, {"blades", 3}, {"rotation_deg", 90}};
  for (const char* method : aperture_methods) {
    for (const i32 sign : {1, -1}) {
      const Picture found = defocus(device, image, Picture(image.size, 1, depth_of(sign * 15.3)), method, triangle);
      EXPECT_NEAR(found.sum(), image.sum(), 10) << method;
      const double level = 1e5 / (0.75 * std::numbers::sqrt3 * 15.3 * 15.3);
      found.for_each([&](i32 x, i32 y, i32) {
        const double up = sign * (25 - y), radius = std::max(-2 * up, up + std::numbers::sqrt3 * std::abs(x - 25));
        if (std::abs(radius - 15.3) < 1.5) return;
        const double expected = radius < 15.3 ? level : 0.01;
        ASSERT_NEAR(found.at(x, y), expected, (radius < 15.3 ? 0.1 : 1e-5) * expected)
            << method << " " << x << "," << y;
      });
    }
  }
}

TEST_P(DepthOfField, ASharpObjectAndABlurredBackgroundDoNotMix) {
  const Picture image = halves(1, 0);
  for (const char* method : all_methods) {
    for (const double circle : {1.5, 12.0}) {
      EXPECT_TRUE(same(defocus(device, image, halves(2, depth_of(circle)), method).values, image.values, Within{1e-6F}))
          << method;
    }
  }
}

TEST_P(DepthOfField, ABlurredObjectFadesOnBothSidesOfItsEdge) {
  for (const char* method : all_methods) {
    const Picture found = defocus(device, halves(1, 0), halves(depth_of(-12), 2), method);
    for (i32 x = 20; x < 60; ++x) {
      // The share of a disc on one side of a chord.
      const double chord = std::clamp((x - 39.5) / 12, -1.0, 1.0);
      const double covered = (std::acos(chord) - chord * std::sqrt(1 - chord * chord)) / std::numbers::pi;
      EXPECT_NEAR(found.at(x, 12), covered, method == std::string("diffusion") ? 0.22 : 0.03) << method << " " << x;
    }
    EXPECT_LT(found.at(36, 12), 0.9) << method;
    EXPECT_GT(found.at(43, 12), 0.1) << method;
  }
}

TEST_P(DepthOfField, UnknownDepthsAndBadPixelsLeaveNoMarks) {
  const Picture image = Picture::noise({60, 40}, 3, 2);
  const Picture depth(image.size, 1, depth_of(6));
  Picture holed = depth, spoilt = image;
  holed.for_each([&](i32 x, i32 y, i32) {
    if ((x > 9 && x < 35 && y > 15) || (x * 7 + y) % 13 == 0) holed.at(x, y) = x % 5 == 0 ? std::nanf("") : 0;
  });
  spoilt.at(10, 10, 0) = std::nanf("");
  spoilt.at(40, 20, 1) = std::numeric_limits<float>::infinity();
  for (const char* method : all_methods) {
    const Picture clean = defocus(device, image, depth, method);
    EXPECT_EQ(defocus(device, image, holed, method).values, clean.values) << method;
    EXPECT_TRUE(same(defocus(device, spoilt, depth, method).values, clean.values, Within{0.05F})) << method;
  }
}

TEST_P(DepthOfField, AnUnknownSilhouetteIsNotLeftSharp) {
  for (const double circle : {-8.0, 8.0}) {
    Picture depth = halves(depth_of(circle), 2);
    for (i32 y = 0; y < depth.size.y; ++y) depth.at(40, y) = 0;
    depth.at(60, 5) = 0;
    const Picture circles =
        defocus(device, depth, depth, "gather", {{"focus_pixel", Numbers{60, 5}}}, "filter.circles");
    EXPECT_NEAR(circles.at(40, 12), circle, 1e-3);
    EXPECT_NEAR(circles.at(60, 5), 0, 1e-3);
  }
}

TEST_P(DepthOfField, GatherEqualsItsDefinition) {
  const Picture image = Picture::noise({70, 45}, 4, 3), depth = patchwork(image.size, 4);
  const Picture circles = defocus(device, image, depth, "gather", {}, "filter.circles");
  const Picture expected = Picture::of(image.size, 4, [&](i32 x, i32 y, i32 channel) {
    const float own = circles.at(x, y);
    glm::dvec2 front(0), rest(0);
    for (i32 i = 0; i < 25 * 25; ++i) {
      const ivec2 offset(i % 25 - 12, i / 25 - 12), source = ivec2(x, y) + offset;
      const float other = circles.at(source.x, source.y);
      const bool in_front = other < own - std::fma(0.125F, std::abs(own), 0.5F);
      const double radius = std::max(std::abs(in_front ? other : own), 0.5F);
      const double covered = std::clamp(radius + 0.5 - glm::length(glm::dvec2(offset)), 0.0, 1.0);
      (in_front ? front : rest) += glm::dvec2(image.at(source.x, source.y, channel), 1) * covered /
                                   (std::numbers::pi * (radius * radius + 1.0 / 12));
    }
    return front.y >= 1 ? front.x / front.y : front.x + (1 - front.y) * rest.x / rest.y;
  });
  EXPECT_TRUE(same(defocus(device, image, depth, "gather").values, expected.values, Within{1e-4F}));
}

// The Thomas algorithm in doubles, along rows, with the result transposed.
Picture diffuse_rows(const Picture& image, const Picture& circles) {
  Picture turned({image.size.y, image.size.x}, image.channels);
  const i32 count = image.size.x;
  for (i32 line = 0; line < image.size.y * image.channels; ++line) {
    const i32 y = line / image.channels, channel = line % image.channels;
    std::vector<double> links(count + 1), upper(count + 1), values(count + 2);
    for (i32 x = 1; x < count; ++x) {
      double radius = std::min(std::abs(circles.at(x - 1, y)), std::abs(circles.at(x, y)));
      for (i32 near = std::max(x - 30, 0); near < std::min(x + 30, count); ++near) {
        radius = std::max<double>(radius, -circles.at(near, y) - std::max(near - x, x - 1 - near));
      }
      links[x] = std::max(radius * radius - 0.25, 0.0) / 8;
    }
    for (i32 x = 0; x < count; ++x) {
      const double pivot = 1 + links[x] + links[x + 1] + links[x] * upper[x];
      upper[x + 1] = -links[x + 1] / pivot;
      values[x + 1] = (image.at(x, y, channel) + links[x] * values[x]) / pivot;
    }
    for (i32 x = count; x > 0; --x) {
      turned.at(y, x - 1, channel) = static_cast<float>(values[x] -= upper[x] * values[x + 1]);
    }
  }
  return turned;
}

TEST_P(DepthOfField, DiffusionSolvesItsSystems) {
  for (const ivec2 size : {scaled(ivec2(1600, 1200), ivec2(350, 37)), ivec2(16, 400)}) {
    const Picture image = Picture::noise(size, 3, 5), depth = patchwork(size, 6);
    const Picture circles = defocus(device, image, depth, "diffusion", {}, "filter.circles");
    const Picture turned = Picture::of({size.y, size.x}, 1, [&](i32 x, i32 y, i32) { return circles.at(y, x); });
    const Picture found = defocus(device, image, depth, "diffusion");
    EXPECT_TRUE(same(found.values, diffuse_rows(diffuse_rows(image, circles), turned).values, Within{4e-3F}));
    EXPECT_NEAR(found.sum() / image.sum(), 1, 1e-5);
  }
}

// White squares that face the camera, 8 pixels wide in a frame of 120 by 64, at these circles of confusion.
Scheduler photograph(const Device& device, const std::vector<double>& circles, const Arguments& lens) {
  const ivec2 size(120, 64);
  std::vector<dvec3> corners;
  for (size_t i = 0; i < circles.size(); ++i) {
    for (const ivec2 corner : {ivec2(-1, -1), ivec2(1, -1), ivec2(1, 1), ivec2(-1, -1), ivec2(1, 1), ivec2(-1, 1)}) {
      const dvec3 pixel(4 * corner.x + 40 * (static_cast<i32>(i) - 1), 4 * corner.y, -2000);
      corners.push_back(pixel / 2000.0 * double{depth_of(circles[i])});
    }
  }
  const double fov = glm::degrees(2 * std::atan(size.y / 4000.0));
  const Shot shot{Scene::of(soup_of(corners)), perspective_camera(dvec3(0), {0, 0, -1}, fov), size};
  Graph graph = graph_of(shot);
  graph.add("lens", "lens", lens_for(size, lens));
  add_pass(graph, "truth", "accumulate_lens", shot, {{"lens", "@lens"}, {"lit", false}, {"views", 200}});
  add_pass(graph, "draw", "rasterize", shot, {{"lit", false}});
  std::vector<std::string> outputs{"truth", "draw"};
  for (const char* method : all_methods) {
    graph.add(
        method, "depth_of_field",
        {{"image", "@draw"}, {"depth", "@draw.depth"}, {"lens", "@lens"}, {"method", method}, {"max_radius", 12}});
    outputs.emplace_back(method);
  }
  Scheduler scheduler(device, std::move(graph), outputs);
  scheduler.render();
  return scheduler;
}

TEST_P(DepthOfField, TheAccumulationBufferIsALensAndTheMethodsApproachIt) {
  const Scheduler shot =
      photograph(device, {-10, 0, 10}, {{"aperture", "polygon"}, {"blades", 3}, {"rotation_deg", 90}});
  const Picture truth(shot, "truth"), sharp(shot, "draw");
  // The squares' coverage, from rays through a fine grid on the aperture.
  const Picture traced = Picture::of(truth.size, 1, [&](i32 x, i32 y, i32) {
    const double circle = 10 * (std::floor(x / 40.0) - 1);
    glm::dvec2 hits(0);
    for (i32 i = 0; i < 40 * 40; ++i) {
      const glm::dvec2 point = (glm::dvec2(ivec2(i % 40, i / 40)) - 19.5) / 20.0;
      if (std::max(2 * point.y, std::numbers::sqrt3 * std::abs(point.x) - point.y) > 1) continue;
      const glm::dvec2 seen = glm::abs(glm::dvec2(x % 40 - 19.5, y - 31.5) - circle * point);
      hits += glm::dvec2(std::max(seen.x, seen.y) < 4 ? 1 : 0, 1);
    }
    return hits.x / hits.y;
  });
  const auto error_of = [&](const Picture& found) {
    double squares = 0;
    traced.for_each([&](i32 x, i32 y, i32) { squares += std::pow(found.at(x, y, 3) - traced.at(x, y), 2); });
    return std::sqrt(squares / static_cast<double>(traced.values.size()));
  };
  EXPECT_LT(error_of(truth), 0.04 * error_of(sharp));
  for (const char* method : aperture_methods) EXPECT_LT(error_of({shot, method}), 0.1 * error_of(sharp)) << method;
  EXPECT_LT(error_of({shot, "diffusion"}), 0.5 * error_of(sharp));
}

TEST_P(DepthOfField, NeedsLessThanThreeImagesOfMemory) {
  if (!device->is_gpu()) GTEST_SKIP() << "needs a full-sized image";
  const Picture image({1920, 1080}, 3), depth = patchwork(image.size, 7);
  for (const char* method : all_methods) {
    Graph graph;
    graph.add_constant("depth", depth.on(*device));
    graph.add("lens", "lens", lens_for(image.size));
    Scheduler run = run_filter(device, image, "depth_of_field",
                               {{"depth", "@depth"}, {"lens", "@lens"}, {"method", method}}, std::move(graph));
    EXPECT_LE(run.stream().scratch_bytes(), 3 * sizeof(float) * image.values.size()) << method;
  }
}

}  // namespace
}  // namespace warpline::test
