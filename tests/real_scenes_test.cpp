// The standard scenes, where WARPLINE_DATA has them.
#include "host/io/camera_file.h"
#include "host/io/mesh_files.h"
#include "tests/support.h"

namespace warpline::test {
namespace {

class RealScenes : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, RealScenes, testing::Values("sponza.glb", "bunny.ply", "dragon.ply.gz", "armadillo.ply"));

TEST_P(RealScenes, TheGpuGivesTheCpusBits) {
  const auto gpu = open_gpu();
  if (!gpu || outside_data().empty()) GTEST_SKIP() << "needs a GPU and WARPLINE_DATA";
  const Scene scene = load_scene(outside_data() / "scenes" / GetParam());
  const Shot shot{scene, load_cameras(outside_data() / "scenes/cameras.json", &scene), {1920, 1080}};
  const std::vector<Arguments> states{
      {{"alpha_masks", false}}, {{"order", "input"}}, {{"samples", 4}, {"alpha_to_coverage", true}}};
  for (const Arguments& state : states) {
    const Rendered found(gpu, shot, {"keys", "depth", "color"}, state);
    const Rendered expected(simt::open_cpu(), shot, {"keys", "depth", "color"}, state);
    EXPECT_TRUE(same(found.get<i64>("keys"), expected.get<i64>("keys")));
    EXPECT_TRUE(same(found.get<float>("depth"), expected.get<float>("depth")));
    EXPECT_TRUE(same(found.get<vec4>("color"), expected.get<vec4>("color"), Within{1e-4F}));
  }
}

}  // namespace
}  // namespace warpline::test
