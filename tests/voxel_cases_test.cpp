// Cases with known answers, and the limits.
#include "host/io/mesh_files.h"
#include "tests/voxel_reference.h"

namespace warpline::test {
namespace {

WL_TEST_SUITE(VoxelCases);
WL_TEST_SUITE(LargeVoxelCases);

Scene scene_of(const Points& points) { return Scene::of(soup_of(points)); }

size_t count_fitted(const std::shared_ptr<simt::Device>& device, const Points& points, const char* mode,
                    int resolution) {
  return Voxelized(device, scene_of(points), {{"mode", mode}, {"resolution", resolution}}).count();
}

TEST_P(VoxelCases, AFittedCube) {
  const Points cube = box_of(dvec3(-0.3), dvec3(0.4));
  EXPECT_EQ(count_fitted(device, cube, "conservative", 8), 296);
  EXPECT_EQ(count_fitted(device, cube, "conservative", 64), 23816);
  EXPECT_EQ(count_fitted(device, cube, "thin", 64), 23816);
  for (const char* mode : {"parity", "solid", "carve"}) EXPECT_EQ(count_fitted(device, cube, mode, 8), 512) << mode;
}

TEST_P(LargeVoxelCases, AFittedCube) {
  const Points cube = box_of(dvec3(0), dvec3(1));
  EXPECT_EQ(count_fitted(device, cube, "conservative", scaled(2048, 256)), scaled(25141256, 390152));
  const size_t side = scaled(2048, 160);
  for (const char* mode : {"parity", "solid", "carve"}) {
    EXPECT_EQ(count_fitted(device, cube, mode, static_cast<int>(side)), side * side * side);
  }
}

TEST_P(VoxelCases, RaysThroughEdgesAndVertices) {
  Points octahedron;
  for (u32 face = 0; face < 8; ++face) {
    const dvec3 tip = Bounds{dvec3(-3.5), dvec3(3.5)}.corner(face), middle(4.5);
    const Points one{middle + dvec3(tip.x, 0, 0), middle + dvec3(0, tip.y, 0), middle + dvec3(0, 0, tip.z)};
    octahedron = joined(octahedron, tip.x * tip.y * tip.z > 0 ? one : turned_over(one));
  }
  for (const char* mode : {"parity", "solid", "carve"}) {
    EXPECT_EQ(Voxelized(device, octahedron, ivec3(9), {{"mode", mode}}).count(), 63);
  }
}

TEST_P(VoxelCases, ACavity) {
  const Points box = joined(box_of(dvec3(0), dvec3(8)), turned_over(box_of(dvec3(2), dvec3(6))));
  EXPECT_EQ(count_fitted(device, box, "solid", 8), 448);
  EXPECT_EQ(count_fitted(device, box, "carve", 8), 512);
}

TEST_P(VoxelCases, OverlappingBoxes) {
  const Points boxes = joined(box_of(dvec3(0), dvec3(4)), box_of(dvec3(2), dvec3(6)));
  EXPECT_EQ(count_fitted(device, boxes, "solid", 6), 120);
  EXPECT_EQ(count_fitted(device, boxes, "parity", 6), 112);
}

TEST_P(VoxelCases, ABoxWithoutItsLid) {
  const Volume expected =
      Volume::where(ivec3(40), [](ivec3 at) { return least(at.x, at.y, at.z) >= 3 && voxel::largest_of(at) < 9; });
  for (std::ptrdiff_t lid = 0; lid < 6; ++lid) {
    Points box = box_of(dvec3(3), dvec3(9));
    box.erase(box.begin() + 6 * lid, box.begin() + 6 * lid + 6);
    EXPECT_TRUE(same(Voxelized(device, box, ivec3(40), {{"mode", "solid"}}).volume().cells, expected.cells)) << lid;
  }
}

TEST_P(VoxelCases, AHoleComesIntoTheGrid) {
  Points box = box_of(dvec3(3), dvec3(39));
  box.resize(box.size() - 6);
  Voxelized frames(device, box, ivec3(40), {{"mode", "solid"}});
  for (const double low : {900.0, 0.0}) {
    frames.scheduler.set("grid.bounds", Numbers{low, 0, 0, low + 40, 40, 40});
    frames.scheduler.render();
    EXPECT_EQ(frames.count(), low == 0 ? 36 * 36 * 36 : 0);
  }
}

TEST_P(VoxelCases, FlippedFacesInASoup) {
  const Points clean = lumpy_ball(1, dvec3(20), 19, 12);
  Points damaged = clean;
  for (size_t i = 0; i < damaged.size(); i += 30) std::swap(damaged[i], damaged[i + 1]);
  const Volume expected = Voxelized(device, clean, ivec3(40), {{"mode", "parity"}}).volume();
  EXPECT_GT(expected.count(), 10000);
  for (const Points& points : {damaged, turned_over(damaged)}) {
    EXPECT_TRUE(same(Voxelized(device, points, ivec3(40), {{"mode", "solid"}}).volume().cells, expected.cells));
  }
}

TEST_P(VoxelCases, MirroredInstancesKeepTheirOutside) {
  Scene scene = scene_of(box_of(dvec3(0), dvec3(4)));
  scene.nodes.push_back({.translation = {6, 2, 2}, .scale = {-1, 1, 1}});
  scene.instances.push_back({.geometry = scene.instances[0].geometry, .node = 1});
  EXPECT_EQ(Voxelized(device, scene, {{"mode", "solid"}, {"resolution", 6}}).count(), 120);
}

TEST_P(VoxelCases, PiecesJoinAcrossMeshes) {
  // The lid is a mesh of its own, and faces the wrong way.
  const Points box = box_of(dvec3(100.25), dvec3(103.5));
  Scene scene = scene_of({box.begin() + 6, box.end()});
  scene.append(scene_of(turned_over({box.begin(), box.begin() + 6})));
  EXPECT_EQ(Voxelized(device, scene, {{"mode", "solid"}, {"resolution", 9}}).count(), 729);
}

TEST_P(VoxelCases, GridsOfAnyShape) {
  const auto size_of = [&](dvec3 high, Arguments arguments) {
    return Voxelized(device, scene_of(box_of(dvec3(0), high)), std::move(arguments)).get().grid.size;
  };
  EXPECT_EQ(size_of({1, 0, 0.5}, {{"resolution", 37}}), ivec3(37, 1, 19));
  EXPECT_EQ(size_of({0.1, 0.3, 30}, {{"resolution", 300}}), ivec3(1, 3, 300));
  EXPECT_EQ(size_of({1, 0.7, 0.21}, {{"voxel_size", 0.1}}), ivec3(10, 7, 3));
  EXPECT_EQ(size_of(dvec3(0), {}), ivec3(1));
  EXPECT_EQ(count_fitted(device, box_of(dvec3(0), {1, 0, 1}), "conservative", 37), 37 * 37);
}

TEST_P(VoxelCases, ScaleAndPlaceDoNotMatter) {
  const Points ball = lumpy_ball(1, dvec3(0), 16, 6);
  const Volume expected = Voxelized(device, scene_of(ball), {{"resolution", 32}}).volume();
  for (const auto& [scale, shift] : {std::pair{0x1p-26, 0.0}, {1.0, 1e6}}) {
    Scene scene = scene_of(ball);
    scene.nodes[0] = {.translation = dvec3(shift), .scale = dvec3(scale)};
    EXPECT_TRUE(same(Voxelized(device, scene, {{"resolution", 32}}).volume().cells, expected.cells));
  }
}

TEST_P(VoxelCases, GeometryOutsideTheBoundsCounts) {
  const Points around = box_of(dvec3(-5000), dvec3(7000));
  for (const char* mode : {"parity", "solid", "carve"}) {
    EXPECT_EQ(Voxelized(device, around, {5, 40, 7}, {{"mode", mode}}).count(), 1400);
  }
  EXPECT_EQ(Voxelized(device, around, {5, 40, 7}).count(), 0);
}

TEST_P(VoxelCases, BrokenTrianglesAreSkipped) {
  const Points broken{{1, 1, 1}, {NAN, 2, 3}, {4, 4, 1}, {1, 2, 1}, {2, 2, 3}, {4, INFINITY, 1}};
  const Points box = joined(broken, box_of(dvec3(0), dvec3(8)));
  EXPECT_EQ(count_fitted(device, box, "conservative", 8), 296);
  EXPECT_EQ(count_fitted(device, box, "solid", 8), 512);
  for (const char* mode : {"conservative", "thin", "parity", "solid", "carve"}) {
    EXPECT_EQ(Voxelized(device, {}, ivec3(40), {{"mode", mode}, {"path", "tiles"}}, {"output", "color"}).count(), 0);
  }
}

TEST_P(VoxelCases, AGridThatCannotFitIsRefused) {
  device->limit_memory(device->bytes_in_use() + (size_t{64} << 20));
  const Scene scene = scene_of({{0, 0, 0}, {1, 1, 1}, {1, 1, 0.999}});
  try {
    count_fitted(device, box_of(dvec3(0), dvec3(1)), "conservative", 1024);
    ADD_FAILURE();
  } catch (const simt::OutOfMemory& error) {
    EXPECT_NE(std::string(error.what()).find("128.0 MiB"), std::string::npos) << error.what();
  }
  EXPECT_GT(Voxelized(device, scene, {{"resolution", 1024}, {"sparse", true}}).count(), 1024);
  device->limit_memory(~size_t{0});
}

TEST_P(VoxelCases, QueuesFollowAChangingGrid) {
  const Points points = random_triangles(9, 300, ivec3(40));
  Voxelized frames(device, points, ivec3(2));
  for (const i32 side : {40, 40, 7, 40}) {
    frames.scheduler.set("grid.bounds", Numbers{0, 0, 0, 1.0 * side, 1.0 * side, 1.0 * side});
    frames.scheduler.render();
    EXPECT_TRUE(same(frames.volume().cells, touched_by(points, ivec3(side)).cells));
  }
  frames.scheduler.render();
  const size_t allocations = device->allocations_made(), replays = frames.scheduler.stream().replays();
  frames.scheduler.render();
  EXPECT_EQ(device->allocations_made(), allocations);
  EXPECT_EQ(frames.scheduler.stream().replays(), replays);
}

TEST(RealScenesAsVoxels, AreTheSameOnBothExecutors) {
  const auto gpu = open_gpu();
  if (outside_data().empty() || !gpu) GTEST_SKIP() << "needs WARPLINE_DATA and a GPU";
  for (const auto& [file, solid_side] : {std::pair{"sponza.glb", 48}, {"bunny.ply", 200}}) {
    const Scene scene = load_scene(outside_data() / "scenes" / file);
    for (const char* mode : {"conservative", "thin", "parity", "solid", "carve"}) {
      Arguments arguments{{"mode", mode}, {"resolution", mode == std::string_view("solid") ? solid_side : 400}};
      const Volume on_cpu = Voxelized(simt::open_cpu(), scene, arguments).volume();
      for (const char* path : {"direct", "tiles"}) {
        arguments["path"] = path;
        EXPECT_TRUE(same(Voxelized(gpu, scene, arguments).volume().cells, on_cpu.cells)) << file << " " << mode;
      }
    }
  }
}

}  // namespace
}  // namespace warpline::test
