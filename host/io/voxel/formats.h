// Voxel files. Here a grid's memory is on the host.
#pragma once

#include <functional>
#include <iosfwd>
#include <utility>

#include "host/io/bytes.h"
#include "pipelines/voxel/voxels.h"

namespace warpline {

// The axis of the grid that points up. It matters for .vox, whose own is Z.
enum class Up : u8 { y, z };

// At four bytes each, they stay below the format's 2 GiB.
inline constexpr size_t max_vox_voxels = 500'000'000;

void write_npy(const Voxels& voxels, const std::filesystem::path& path);
void write_binvox(const Voxels& voxels, const std::filesystem::path& path);
void write_vox(const Voxels& voxels, const std::filesystem::path& path, Up up);
void write_nanovdb(const Voxels& voxels, const std::filesystem::path& path);
void write_schem(const Voxels& voxels, const std::filesystem::path& path);
// The faces between set and empty voxels.
void write_ply(const Voxels& voxels, const std::filesystem::path& path);
void write_obj(const Voxels& voxels, const std::filesystem::path& path);
void write_stl(const Voxels& voxels, const std::filesystem::path& path);

Voxels read_npy_voxels(std::string_view file);
Voxels read_binvox(std::string_view file);
Voxels read_vox(std::string_view file, Up up);

// Throws if any of it cannot be written.
void write_stream(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

}  // namespace warpline
