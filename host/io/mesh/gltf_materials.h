// glTF's materials and textures.
#pragma once

#include "host/io/mesh/gltf_accessor.h"
#include "pipelines/scene/scene.h"

namespace warpline::gltf {

// Which texture coordinates a material's maps use, and KHR_texture_transform's change to them.
struct UvMapping {
  int set = 0;
  glm::mat3x2 transform{1};
};

// The model's images must hold their encoded bytes.
std::vector<Material> read_materials(const tinygltf::Model& model, const std::filesystem::path& path);
UvMapping uv_mapping(const tinygltf::Material& material);

// A member of an extension, or a null value.
const tinygltf::Value& extension_value(const tinygltf::ExtensionMap& extensions, const std::string& name,
                                       const std::string& key);

}  // namespace warpline::gltf
