#include "host/compare/voxel_overlap.h"

#include <fmt/format.h>

#include "host/schedule/scheduler.h"
#include "pipelines/voxel/voxels.h"

namespace warpline {

VoxelOverlap compare_voxels(const std::filesystem::path& first, const std::filesystem::path& second) {
  Graph graph;
  graph.add("first", "load_voxels", {{"path", Setting(first.string())}});
  graph.add("second", "load_voxels", {{"path", Setting(second.string())}});
  Scheduler scheduler(simt::open_cpu(), std::move(graph), {"first", "second"});
  scheduler.render();
  const voxel::Bits a = scheduler.output<Voxels>("first").bits.view(),
                    b = scheduler.output<Voxels>("second").bits.view();
  if (a.size() != b.size()) {
    const auto shown = [](ivec3 size) { return fmt::format("{}x{}x{}", size.x, size.y, size.z); };
    throw std::runtime_error(
        fmt::format("{}: the sizes differ: {} and {}", second.string(), shown(a.size()), shown(b.size())));
  }
  VoxelOverlap overlap;
  for (u32 brick = 0; brick < a.brick_count(); ++brick) {
    if (a.has_no_words(brick) && b.has_no_words(brick)) continue;
    const u32 *x = a.words + a.first_slot(brick), *y = b.words + b.first_slot(brick);
    for (u32 place = 0; place < voxel::brick_words; ++place) {
      overlap.in_first += popcount(x[place]);
      overlap.in_second += popcount(y[place]);
      overlap.in_both += popcount(x[place] & y[place]);
    }
  }
  return overlap;
}

}  // namespace warpline
