// A material as kernels read it.
#pragma once

#include "pipelines/scene/residency.h"

namespace warpline {

// Each takes in those before it.
enum class Maps : u8 { none, base_color, all_but_normals, all };

// Uploads `maps`, and leaves the others null. They stay on the device while `held` holds them.
inline shading::Material device_material(Residency& residency, const Material& material, Maps maps,
                                         std::vector<std::shared_ptr<const void>>& held) {
  const auto map = [&](const std::shared_ptr<const TextureImage>& image, Maps first) -> const shading::Texture* {
    if (!image || maps < first) return nullptr;
    const auto texture = residency.texture(image);
    held.push_back(texture);
    return texture->view;
  };
  return {{material},
          map(material.base_color_map, Maps::base_color),
          map(material.metallic_roughness_map, Maps::all_but_normals),
          map(material.emissive_map, Maps::all_but_normals),
          map(material.normal_map, Maps::all)};
}

}  // namespace warpline
