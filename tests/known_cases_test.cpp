// Faults that users have met in other rasterizers. Each has a known answer, under default settings.
#include <algorithm>
#include <glm/gtc/matrix_transform.hpp>

#include "pipelines/scene/shapes.h"
#include "tests/reference.h"

namespace warpline::test {
namespace {

WL_TEST_SUITE(KnownCases);
WL_TEST_SUITE(LargeCases);

// A grid of quads from the frame's corner, in pixels.
Geometry screen_grid(ivec2 quads, glm::dvec2 pixels) {
  return parametric_surface(quads, [&](double u, double v) { return dvec3(u * pixels.x, -v * pixels.y, -1); });
}

TEST_P(LargeCases, AHundredThousandTrianglesOnOnePixel) {
  ScreenTriangles triangles(100000, {{{1290, 1290}, {1300, 1530}, {1530, 1400}}, 9});
  for (size_t i = 0; i < triangles.size(); ++i) triangles[i].distance += static_cast<double>(i * 7919 % 1000) / 8;
  triangles[77777].distance = 8;
  std::vector<i32> expected(size_t{16} * 16, -1);
  expected[5 * 16 + 5] = 77777;
  for (const char* order : {"any", "input"}) {
    EXPECT_TRUE(same(Rendered(device, screen_shot(triangles, {16, 16}), {"ids"}, {{"order", order}}).ids(), expected));
  }
}

TEST_P(LargeCases, OrderHoldsWhenOneBinHasVeryManyRuns) {
  // The last to be drawn stays, so each pixel shows whether its triangles came in order.
  const ivec2 size(64, 64);
  Random random(1);
  ScreenTriangles triangles(170000);
  std::vector<vec4> colors;
  for (size_t i = 0; i < triangles.size(); ++i) {
    const ivec2 corner = ivec2{random.between(0, 63), random.between(0, 63)} * 256;
    triangles[i] =
        i % 16 == 0 ? ScreenTriangle{{corner, corner + ivec2(0, 500), corner + ivec2(500, 0)}} : ScreenTriangle{};
    colors.emplace_back(i, 0, 0, 1);
  }
  std::vector<vec4> expected(size_t{64} * 64, vec4(0));
  for_each_fragment(triangles, size, {}, [&](size_t id, size_t pixel) { expected[pixel] = colors[id]; });
  const Rendered rendered(device, screen_shot(triangles, size), {"color"}, {{"depth_test", "always"}}, colors);
  EXPECT_TRUE(same(rendered.get<vec4>("color"), expected));
}

TEST_P(LargeCases, AGridCoversEveryPixelExactlyOnce) {
  const ivec2 size(scaled(4096, 512));
  const Shot shot{Scene::of(screen_grid(ivec2(scaled(500, 63)), size)), screen_camera(size), size};
  const Rendered rendered(device, shot, {"overdraw", "ids"});
  EXPECT_TRUE(same(rendered.get<i32>("overdraw"), std::vector<i32>(static_cast<size_t>(size.x) * size.y, 1)));
  EXPECT_GE(std::ranges::min(rendered.ids()), 0);
}

TEST_P(KnownCases, ATranslucentQuadHasNoSeam) {
  for (const int samples : {1, 4}) {
    const Rendered rendered(device, screen_shot(screen_quad({0, 0}, {48, 48}), {48, 48}), {"color"},
                            {{"alpha", 0.5}, {"depth_test", "always"}, {"samples", samples}}, {vec4(1), vec4(1)});
    EXPECT_TRUE(same(rendered.get<vec4>("color"), std::vector(size_t{48} * 48, vec4(0.5F))));
  }
}

// Instances of one grid with a quad for each pixel, each nearer than the last.
void expect_last_of_many_layers(const std::shared_ptr<simt::Device>& device, i32 side, i32 layers,
                                bool only_last_in_view) {
  const ivec2 size(side);
  Graph graph = graph_of({Scene::of(screen_grid(size, size)), screen_camera(size), size});
  const double step = only_last_in_view ? 2 * side : 0;
  graph.add("layers", "place",
            {{"mesh", "@scene"},
             {"copies", Numbers{1, 1, 1.0 * layers}},
             {"spacing", Numbers{0, 0, only_last_in_view ? step : 0.25}},
             {"translate", Numbers{0, 0, -(layers - 1) * (only_last_in_view ? step : 0.25)}}});
  add_pass(graph, "draw", "rasterize", {.size = size}, {{"mesh", "@layers"}});
  // A pixel's centre is on its quad's diagonal, which is the left edge of the second triangle.
  std::vector<i32> expected(static_cast<size_t>(side) * side);
  for (i32 pixel = 0; pixel < side * side; ++pixel) expected[pixel] = 2 * ((layers - 1) * side * side + pixel) + 1;
  EXPECT_TRUE(same(Rendered(device, std::move(graph), {"ids"}).ids(), expected));
}

TEST_P(LargeCases, IdsPastTwoToTheTwentyFourStayExact) {
  expect_last_of_many_layers(device, 256, 130, !device->is_gpu());
}

TEST_P(LargeCases, FiveHundredMillionInstancedTriangles) {
  expect_last_of_many_layers(device, scaled(512, 64), scaled(960, 30), false);
}

TEST_P(LargeCases, TheLargestFrames) {
  for (const ivec2 size : {scaled(ivec2(16384), ivec2(1024)), {32768, 9}, {9, 32768}}) {
    // A few small triangles in the far corner, over one that the guard band has to clip.
    ScreenTriangles small = random_triangles(1, 50, {8, 8});
    const std::vector<i32> corner = reference_ids(small, {8, 8});
    for (ScreenTriangle& triangle : small) {
      for (ivec2& point : triangle.corners) point += (size - 8) * 256;
    }
    small.push_back({{{-256, -256}, {-256, 1 << 28}, {1 << 28, -256}}, 100});
    const std::vector<i32> ids = Rendered(device, screen_shot(small, size), {"ids"}).ids();
    EXPECT_EQ(std::ranges::count(ids, -1), 0);
    EXPECT_EQ(ids[0], 50);
    size_t agreeing = 0;
    for (size_t i = 0; i < corner.size(); ++i) {
      agreeing += static_cast<size_t>(ids[(size.y - 8 + i / 8) * size.x + size.x - 8 + i % 8] ==
                                      (corner[i] < 0 ? 50 : corner[i]));
    }
    // At this distance from the centre, a float's last place is a good part of a subpixel.
    EXPECT_GE(agreeing, corner.size() - 2);
  }
}

TEST_P(KnownCases, ACameraInsideAClosedMeshSeesNoBackground) {
  Random random(2);
  for (const Geometry& geometry : {make_box(1), make_box(7), make_sphere(9)}) {
    Shot shot{Scene::of(geometry), {}, {67, 41}};
    for (int view = 0; view < scaled(400, 16); ++view) {
      const dvec3 eye = random.point(0.55);
      shot.cameras.views.push_back(
          perspective_camera(eye, eye + random.point(1), random.real(2, 150), {1e-3, 10}).views[0]);
    }
    const Rendered rendered(device, shot, {"ids", "overdraw"});
    EXPECT_GE(std::ranges::min(rendered.ids()), 0);
    EXPECT_EQ(std::ranges::min(rendered.get<i32>("overdraw")), 1);
  }
}

TEST_P(KnownCases, AFloorThatPassesBehindTheCamera) {
  const ivec2 size(96, 64);
  const dvec3 eye(3, 1.5, 2), target(1, 0.8, -9);
  Shot shot{Scene::of(make_plane(1)), perspective_camera(eye, target, 60, {0.1, 500}), size};
  shot.scene.nodes[0].scale = dvec3(50);
  const Rendered rendered(device, shot, {"depth", "uv"});
  const auto depths = rendered.get<float>("depth");
  const auto uvs = rendered.get<vec2>("uv");
  const auto hits = cast_rays({{-50, 0, -50}, {-50, 0, 50}, {50, 0, 50}, {-50, 0, -50}, {50, 0, 50}, {50, 0, -50}}, eye,
                              target, 60, {0.1, 500}, size);
  ASSERT_GE(hits.back().id, 0);
  for (size_t i = 0; i < hits.size(); ++i) {
    if (hits[i].doubtful) continue;
    // Snapping moves the far edge by up to 1/512 pixel, and the error in depth grows with the square of distance.
    ASSERT_NEAR(depths[i], hits[i].distance, 3e-5 * hits[i].distance * hits[i].distance + 1e-5) << i;
    const vec2 uv = hits[i].id < 0 ? vec2(0) : vec2(hits[i].position.x, hits[i].position.z) / 100.0F + 0.5F;
    ASSERT_TRUE(Within{2e-5F}(uvs[i], uv)) << i;
  }
}

TEST_P(KnownCases, BadTrianglesAreSkippedAndCounted) {
  const ivec2 size(64, 48);
  ScreenTriangles triangles = random_triangles(3, 400, size);
  Geometry geometry = *screen_shot(triangles, size).scene.instances[0].geometry;
  const float infinity = std::numeric_limits<float>::infinity();
  const std::array bad{std::nanf(""), infinity, -infinity};
  for (size_t i = 0; i < 90; ++i) {
    geometry.positions[12 * i + i / 9 % 3][static_cast<int>(i % 3)] = bad[i / 3 % 3];
    std::fill_n(&geometry.positions[12 * i + 3], 3, vec3(9, -9, -2));
    triangles[4 * i] = triangles[4 * i + 1] = {};
  }
  for (const char* order : {"any", "input"}) {
    const Rendered rendered(device, {Scene::of(geometry), screen_camera(size), size}, {"ids", "counters"},
                            {{"order", order}});
    EXPECT_TRUE(same(rendered.ids(), reference_ids(triangles, size)));
    EXPECT_EQ(rendered.counter("not_finite"), 90);
    EXPECT_GE(rendered.counter("zero_area"), 90);
  }
}

TEST_P(KnownCases, AnEmptyOrOffScreenMeshGivesTheBackground) {
  const ivec2 size(33, 17);
  const std::vector<Shot> shots{{Scene{}, {}, size},
                                {Scene::of({}), {}, size},
                                screen_shot(screen_quad({40, 0}, {90, 9}), size),
                                screen_shot(screen_quad({0, 0}, {9, 9}, -5), size),
                                screen_shot(screen_quad({0, 0}, {9, 9}, 2000), size)};
  for (const Shot& shot : shots) {
    const Rendered rendered(device, shot, {"ids", "depth", "color"}, {{"background", Numbers{1, 2, 3}}});
    EXPECT_TRUE(same(rendered.ids(), std::vector(size_t{33} * 17, -1)));
    EXPECT_TRUE(same(rendered.get<float>("depth"), std::vector(size_t{33} * 17, 0.0F)));
    EXPECT_TRUE(same(rendered.get<vec4>("color"), std::vector(size_t{33} * 17, vec4(1, 2, 3, 1))));
  }
}

TEST_P(KnownCases, TinyAndFarOffMeshesGiveTheSamePicture) {
  Geometry unit = make_knot(2);
  unit.normals.clear();
  const auto stored = [&](double scale, dvec3 offset) {
    std::vector<dvec3> points;
    points.reserve(unit.positions.size());
    for (const vec3& position : unit.positions) points.push_back(dvec3(position) * scale + offset);
    Geometry moved = unit;
    moved.set_positions(points);
    return Scene::of(moved);
  };
  Scene placed = Scene::of(unit);
  placed.nodes[0].translation = {1e6, -1e6, 1e6};
  const auto picture = [&](const Scene& scene) {
    return Rendered(device, {scene, {}, {96, 96}}, {"color"}).get<vec4>("color");
  };
  const std::vector<vec4> expected = picture(Scene::of(unit));
  ASSERT_GT(std::ranges::count(expected, 1, &vec4::a), 1000);
  for (const Scene& scene : {stored(1e-6, dvec3(0)), stored(1, {1e6, -1e6, 1e6}), stored(1e6, dvec3(0)), placed}) {
    EXPECT_TRUE(same(picture(scene), expected, Within{2e-3F}));
  }
}

TEST_P(KnownCases, OpenCvIntrinsicsPutAPointOnItsPixel) {
  const Numbers intrinsics{90, 3, 21.25, 0, 110, 30.5, 0, 0, 1};
  const dmat4 extrinsics = glm::rotate(glm::translate(dmat4(1), {0.3, -0.2, 4}), 0.7, {1, 2, 3});
  const dmat4 by_rows = glm::transpose(extrinsics);
  const std::vector<ivec2> pixels{{0, 0}, {63, 47}, {10, 40}, {50, 3}};
  std::vector<dvec3> points;
  std::vector<i32> expected(size_t{64} * 48, -1);
  for (const ivec2 pixel : pixels) {
    const double y = (pixel.y - 30.5) / 110, x = (pixel.x - 21.25 - 3 * y) / 90;
    expected[pixel.y * 64 + pixel.x] = static_cast<i32>(points.size());
    points.emplace_back(glm::inverse(extrinsics) * dvec4(3 * x, 3 * y, 3, 1));
  }
  Geometry dots = soup_of(points);
  dots.topology = raster::Topology::points;
  Graph graph = graph_of({Scene::of(dots)});
  graph.add(
      "cv", "camera",
      {{"mesh", "@scene"}, {"intrinsics", intrinsics}, {"extrinsics", Numbers(&by_rows[0][0], &by_rows[0][0] + 12)}});
  // So small that it covers a centre only if it is on it.
  add_pass(graph, "draw", "rasterize", {.size = {64, 48}}, {{"camera", "@cv"}, {"point_size", 0.02}});
  const Rendered rendered(device, std::move(graph), {"ids", "depth"});
  EXPECT_TRUE(same(rendered.ids(), expected));
  EXPECT_NEAR(rendered.get<float>("depth")[0], 3, 1e-5);
}

TEST_P(KnownCases, ABatchEqualsEachMeshAlone) {
  const ivec2 frame(90, 70);
  const std::vector<Scene> meshes{Scene::of(make_knot(3)), Scene::of(make_box(1)), Scene::of({}),
                                  Scene::of(make_sphere(20))};
  const std::vector<Size> sizes{{90, 70}, {33, 65}, {5, 5}, {71, 9}};
  Cameras cameras;
  for (size_t i = 0; i < meshes.size(); ++i) {
    cameras.views.push_back(perspective_camera({i, 1, 3}, dvec3(0), 50).views[0]);
    cameras.views[i].size = sizes[i];
  }
  for (const char* order : {"any", "input"}) {
    Graph graph = graph_of({.cameras = cameras});
    Argument edges;
    for (const Scene& mesh : meshes) {
      graph.add_constant(edges.edges.emplace_back(std::to_string(edges.edges.size())), mesh);
    }
    graph.add("batch", "merge", {{"meshes", edges}});
    add_pass(graph, "draw", "rasterize", {.size = frame}, {{"mesh", "@batch"}, {"pair", "each"}, {"order", order}});

    std::vector<i64> expected(meshes.size() * frame.x * frame.y);
    for (size_t i = 0; i < meshes.size(); ++i) {
      const ivec2 size(sizes[i].width, sizes[i].height);
      const auto alone = Rendered(device, {meshes[i], {{cameras.views[i]}}, size}, {"keys"}).get<i64>("keys");
      for (size_t pixel = 0; pixel < alone.size(); ++pixel) {
        expected[(i * frame.y + pixel / size.x) * frame.x + pixel % size.x] = alone[pixel];
      }
    }
    EXPECT_TRUE(same(Rendered(device, std::move(graph), {"keys"}).get<i64>("keys"), expected)) << order;
  }
}

TEST_P(KnownCases, AMemoryCapSplitsTheFrameAndChangesNothing) {
  const ivec2 size(130, 70);
  const Shot shot = screen_shot(random_triangles(4, 12000, size), size);
  Random random(5);
  std::vector<vec4> colors(12000);
  for (vec4& color : colors) color = {glm::abs(random.point(1)), 0.4};

  for (const bool blends : {false, true}) {
    const auto frame = [&] {
      return blends ? Rendered(device, shot, {"color"}, {{"depth_test", "less_equal"}}, colors)
                    : Rendered(device, shot, {"color"}, {{"order", "input"}});
    };
    device->limit_memory(~size_t{0});
    std::vector<vec4> expected;
    size_t needed = 0, launches = 0;
    {
      Rendered whole = frame();
      expected = whole.get<vec4>("color");
      needed = device->bytes_in_use();
      launches = whole.scheduler.stream().launches().size();
    }
    device->limit_memory(needed - 100000);
    {
      Rendered split = frame();
      EXPECT_TRUE(same(split.get<vec4>("color"), expected));
      EXPECT_GT(split.scheduler.stream().launches().size(), launches);
    }
    device->limit_memory(needed / 4);
    EXPECT_THROW(frame(), simt::OutOfMemory);
  }
}

}  // namespace
}  // namespace warpline::test
