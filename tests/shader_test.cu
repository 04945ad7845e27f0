// A user's own shaders, from C++.
#include "pipelines/raster/draw_list.h"
#include "pipelines/raster/rasterizer.h"
#include "tests/reference.h"

namespace warpline::test {
namespace {

WL_TEST_SUITE(UserShaders);

constexpr ivec2 size(50, 40);

struct Shift {
  struct Varyings {
    float squared_x;
    vec2 source;
  };
  float pixels;

  WL_DEVICE vec4 operator()(const raster::Vertex& vertex, Varyings& out) const {
    out = {vertex.position.x * vertex.position.x, vec2(vertex.position)};
    return transform_point(vertex.draw->clip_from_object, vertex.position + vec3(pixels, 0, 0));
  }
};

struct Pixel {
  u32 history;
  vec4 probe;
};

struct Stripes {
  WL_DEVICE Pixel operator()(raster::Fragment<Shift::Varyings>& fragment) const {
    if (fragment.pixel.y % 3 == 0) fragment.discard();
    return {fragment.id, {fragment.in.source, fragment.ddx.source.x, fragment.ddy.source.y}};
  }
};

// A hash of the ids in the order that they came.
struct Remember {
  WL_DEVICE void operator()(Pixel& target, const Pixel& source) const {
    target = {target.history * 31 + source.history + 1, source.probe};
  }
};

struct TwoTargets {
  using Value = Pixel;
  u32* histories;
  vec4* probes;

  WL_DEVICE Pixel load(size_t i, bool resumes) const {
    return resumes ? Pixel{histories[i], probes[i]} : Pixel{0, vec4(0)};
  }
  WL_DEVICE void store(size_t i, const Pixel& pixel) const {
    histories[i] = pixel.history;
    probes[i] = pixel.probe;
  }
};

TEST_P(UserShaders, MoveVerticesDiscardAndBlendIntoSeveralTargets) {
  // The stored mesh is wholly off screen, so culling by its bounds would be wrong.
  const ScreenTriangles triangles = random_triangles(1, 400, size);
  ScreenTriangles stored = triangles;
  for (ScreenTriangle& triangle : stored) {
    for (ivec2& corner : triangle.corners) corner.x -= 400 * 256;
  }
  const Shot shot = screen_shot(stored, size);
  const vec2 origin(shot.scene.instances[0].geometry->origin);
  std::vector<u32> histories(static_cast<size_t>(size.x) * size.y);
  std::vector<vec4> probes(histories.size(), vec4(0));
  for_each_fragment(triangles, size, {}, [&](size_t id, size_t pixel) {
    const vec2 centre = vec2(pixel % size.x, pixel / size.x) + 0.5F;
    if (pixel / size.x % 3 == 0) return;
    histories[pixel] = histories[pixel] * 31 + id + 1;
    probes[pixel] = {vec2(centre.x - 400, -centre.y) - origin, 1, -1};
  });

  Residency residency(device);
  const DrawList list(residency, shot.scene, shot.cameras, {.size = {50, 40}});
  const auto history_target = device->allocate<u32>(histories.size());
  const auto probe_target = device->allocate<vec4>(probes.size());
  const auto keys = device->allocate<raster::DepthKey>(probes.size());
  Rasterizer forward, opaque;
  simt::Stream stream(device);
  stream.run([&] {
    const raster::Frame frame = list.frame(stream);
    forward.draw(
        stream, frame,
        raster::Program<Shift, Stripes, Remember, TwoTargets>{
            {400}, {}, {}, {history_target.data(), probe_target.data()}, {.depth_test = raster::Compare::always}});
    opaque.draw_visibility(stream, frame, list.primitives(), Order::any, keys.data(), Shift{400});
  });
  EXPECT_TRUE(same(device->download(history_target), histories));
  EXPECT_TRUE(same(device->download(probe_target), probes, Within{2e-2F}));
  std::vector<i32> ids;
  for (const raster::DepthKey key : device->download(keys)) ids.push_back(raster::id_of(key));
  EXPECT_TRUE(same(ids, reference_ids(triangles, size)));
}

}  // namespace
}  // namespace warpline::test
