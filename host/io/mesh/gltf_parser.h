// A glTF file as tinygltf's model, with its images still encoded and its geometry no longer compressed.
#pragma once

#include <filesystem>

#include "host/io/mesh/gltf_accessor.h"

namespace warpline::gltf {

inline constexpr const char* draco_extension = "KHR_draco_mesh_compression";
inline constexpr const char* meshopt_extension = "EXT_meshopt_compression";

tinygltf::Model parse(std::string_view bytes, const std::filesystem::path& path);

// Points the views and accessors of either extension at new buffers.
void decompress(tinygltf::Model& model);

}  // namespace warpline::gltf
