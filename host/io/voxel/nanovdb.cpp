// NanoVDB: a fog volume of density 1, or a distance field's narrow band as a level set.
#include <nanovdb/util/GridBuilder.h>
#include <nanovdb/util/IO.h>

#include "host/io/voxel/formats.h"
#include "host/io/voxel/host_grid.h"

namespace warpline {

void write_nanovdb(const Voxels& voxels, const std::filesystem::path& path) {
  const Grid& grid = voxels.grid;
  const bool is_distance = voxels.values.meaning == Meaning::distance;
  constexpr i32 band_voxels = 3;
  const auto band = static_cast<float>(band_voxels * grid.voxel_size);
  nanovdb::GridBuilder<float> builder(is_distance ? band : 0,
                                      is_distance ? nanovdb::GridClass::LevelSet : nanovdb::GridClass::FogVolume);
  auto cells = builder.getAccessor();
  if (is_distance) {
    // The band goes on past the grid's sides, or the level set would be open there.
    for (ivec3 at(-band_voxels); at.x < grid.size.x + band_voxels; ++at.x) {
      for (at.y = -band_voxels; at.y < grid.size.y + band_voxels; ++at.y) {
        for (at.z = -band_voxels; at.z < grid.size.z + band_voxels; ++at.z) {
          const ivec3 inside = glm::clamp(at, ivec3(0), grid.size - 1);
          float distance =
              voxels.values.data<float>()[(size_t{1} * inside.x * grid.size.y + inside.y) * grid.size.z + inside.z];
          if (at != inside) {
            const double between_centres =
                glm::length(dvec4(at - inside, distance > 0 ? distance / grid.voxel_size + 0.5 : 0));
            distance = static_cast<float>((between_centres - 0.5) * grid.voxel_size);
          }
          if (std::abs(distance) < band) cells.setValue({at.x, at.y, at.z}, distance);
        }
      }
    }
    builder.sdfToLevelSet();
  } else {
    for_each_set(voxels.bits.view(), [&](ivec3 at) { cells.setValue({at.x, at.y, at.z}, 1); });
  }
  // Its whole coordinates are centres.
  const dvec3 first = grid.origin + grid.voxel_size / 2;
  const auto handle =
      builder.getHandle(grid.voxel_size, {first.x, first.y, first.z}, is_distance ? "surface" : "density");
  write_stream(path, [&](std::ostream& out) { nanovdb::io::writeGrid(out, handle); });
}

}  // namespace warpline
