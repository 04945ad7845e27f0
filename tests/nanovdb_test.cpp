// .nvdb files, read by NanoVDB's own reader.
#include <nanovdb/util/IO.h>
// It needs the header above.
#include <nanovdb/util/GridValidator.h>
#include <unistd.h>

#include "host/io/voxel/formats.h"
#include "tests/voxel_reference.h"

namespace warpline::test {
namespace {

TEST(NanoVdb, KeepsVoxelsPositionAndScale) {
  const Points shape = joined(box_of({1, 2, 3}, {9, 4, 6}), box_of({1, 4, 3}, {3, 7, 4}));
  Graph graph;
  graph.add_constant("scene", Scene::of(soup_of(shape)));
  graph.add("grid", "voxelize", {{"mesh", "@scene"}, {"voxel_size", 0.25}, {"mode", "solid"}});
  graph.add("field", "distance_field", {{"voxels", "@grid"}});
  Scheduler scheduler(simt::open_cpu(), std::move(graph), {"grid", "field"});
  scheduler.render();
  const auto read_back = [&](const char* edge) {
    const std::string path = testing::TempDir() + "warpline-" + std::to_string(getpid()) + ".nvdb";
    write_nanovdb(scheduler.output<Voxels>(edge), path);
    auto handle = nanovdb::io::readGrid(path);
    std::filesystem::remove(path);
    return handle;
  };
  const auto fog_file = read_back("grid"), level_set_file = read_back("field");
  const nanovdb::FloatGrid &fog = *fog_file.grid<float>(), &level_set = *level_set_file.grid<float>();
  EXPECT_TRUE(nanovdb::isValid(fog) && fog.isFogVolume());
  EXPECT_TRUE(nanovdb::isValid(level_set) && level_set.isLevelSet());
  EXPECT_EQ(fog.activeVoxelCount(), (48 + 6) * 64);

  const auto value = [](const nanovdb::FloatGrid& grid, dvec3 at) {
    return grid.tree().getValue(grid.worldToIndex(nanovdb::Vec3d(at.x, at.y, at.z)).round());
  };
  Random random(1);
  for (u32 i = 0; i < 4000; ++i) {
    const dvec3 at = random.point(5) + 5.0;
    const bool inside = winding_number(shape, at) > 0.5;
    ASSERT_EQ(value(fog, at), inside ? 1 : 0);
    ASSERT_EQ(value(level_set, at) < 0, inside);
  }
  EXPECT_FLOAT_EQ(value(level_set, {9.3, 3.1, 4.4}), 0.375F);
  EXPECT_FLOAT_EQ(value(level_set, {6.1, 2.3, 4.4}), -0.375F);
}

}  // namespace
}  // namespace warpline::test
