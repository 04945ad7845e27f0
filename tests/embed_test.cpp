// Calls on the caller's own device memory, against the same meshes loaded as a scene.
#include "host/embed/function.h"
#include "tests/support.h"

namespace warpline::test {
namespace {

WL_TEST_SUITE(Embedding);

struct Soup {
  std::vector<vec3> vertices;
  std::vector<u32> faces;

  Soup(u32 seed, u32 triangles, double reach) {
    Random random(seed);
    for (u32 i = 0; i < triangles + 2; ++i) vertices.emplace_back(random.point(reach));
    for (u32 i = 0; i < 3 * triangles; ++i) faces.push_back(random.between(0, static_cast<i32>(triangles) + 1));
  }

  Value as_scene() const { return std::make_shared<const Scene>(Scene::of({.indices = faces, .positions = vertices})); }

  Value on(simt::Device& device) const {
    const auto points = device.upload(vertices);
    const auto corners = device.upload(faces);
    return MeshTensors{{Scalar::f32, {vertices.size(), 3}, points.data(), false, points.memory()},
                       {Scalar::u32, {faces.size() / 3, 3}, corners.data(), false, corners.memory()}};
  }
};

std::vector<u8> bytes_of(simt::Device& device, const Tensor& tensor) {
  return device.download(simt::Buffer<u8>(tensor.owner, tensor.bytes()));
}

const CameraKeys camera{{{"eye", Numbers{0, 0, 3}}, {"target", Numbers{0, 0, 0}}, {"near", 0.5}, {"far", 50.0}}};

// The sizes make the guessed box right, wrong, and far too large in turn. The largest mesh passes the camera.
void expect_same_as_scenes(const std::shared_ptr<simt::Device>& device, const Callee& callee, Values values) {
  Function fed(device, callee), loaded(device, callee);
  values.emplace_back("mesh", Setting());
  u32 seed = 0;
  for (const auto& [triangles, reach] :
       {std::pair{70U, 0.5}, {70, 0.5}, {64, 0.52}, {1, 0.5}, {600, 0.2}, {33, 40}, {33, 0.5}, {0, 1}, {5, 1}}) {
    Soup soup(++seed, triangles, reach);
    if (seed == 7) soup.vertices[soup.faces[0]].y = std::numeric_limits<float>::quiet_NaN();
    values.back().second = soup.on(*device);
    const std::vector<Tensor> found = fed(values);
    values.back().second = soup.as_scene();
    const std::vector<Tensor> expected = loaded(values);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(found[i].shape, expected[i].shape);
      EXPECT_TRUE(same(bytes_of(*device, found[i]), bytes_of(*device, expected[i]))) << "mesh " << seed;
    }
  }
}

TEST_P(Embedding, ChangingMeshesDrawAsLoadedOnesDo) {
  const Callee callee{Callee::Kind::pass, "rasterize", {"ids", "depth"}};
  expect_same_as_scenes(device, callee, {{"camera", camera}, {"size", Setting("48x40")}});
  expect_same_as_scenes(device, callee, {{"size", Setting("48x40")}, {"order", Setting("input")}});
}

TEST_P(Embedding, ChangingMeshesVoxelizeAsLoadedOnesDo) {
  for (const char* mode : {"conservative", "solid"}) {
    expect_same_as_scenes(
        device, {Callee::Kind::pass, "voxelize", {"output"}},
        {{"bounds", Setting(Numbers{-1, -1, -0.7, 1, 1, 0.7})}, {"resolution", Setting(9)}, {"mode", Setting(mode)}});
  }
}

TEST_P(Embedding, AnIndexOutOfRangeIsAnErrorAlsoAfterGoodCalls) {
  Function draw(device, {Callee::Kind::pass, "rasterize", {"normal"}});
  Soup soup(1, 40, 0.5);
  const auto call = [&] { return draw({{"mesh", soup.on(*device)}, {"camera", camera}, {"size", Setting("16x16")}}); };
  const std::vector<u8> first = bytes_of(*device, call()[0]);
  const u32 index = std::exchange(soup.faces[100], 1U << 31);
  EXPECT_THROW(call(), std::invalid_argument);
  soup.faces[100] = index;
  EXPECT_TRUE(same(bytes_of(*device, call()[0]), first));
}

TEST_P(Embedding, ResultsOutliveCallsAndASteadyLoopAllocatesNothing) {
  auto draw = std::make_unique<Function>(device, Callee{Callee::Kind::pass, "rasterize", {"depth"}});
  const Value meshes[] = {Soup(1, 50, 0.5).on(*device), Soup(2, 50, 0.5).on(*device)};
  const auto call = [&](u32 i) {
    return (*draw)({{"mesh", meshes[i % 2]}, {"camera", camera}, {"size", Setting("32x32")}})[0];
  };
  const Tensor kept = call(0);
  const std::vector<u8> before = bytes_of(*device, kept);
  Tensor last;
  for (u32 i = 0; i < 6; ++i) last = call(i);
  const size_t allocations = device->allocations_made();
  for (u32 i = 0; i < 6; ++i) last = call(i);
  EXPECT_EQ(device->allocations_made(), allocations);
  draw.reset();
  EXPECT_TRUE(same(bytes_of(*device, kept), before));
  EXPECT_FALSE(same(bytes_of(*device, last), before));
}

}  // namespace
}  // namespace warpline::test
