// Mesh readers. Each keeps the order of the file's faces, and throws for anything that it cannot read rightly.
#pragma once

#include <filesystem>

#include "pipelines/scene/scene.h"

namespace warpline {

// By extension. `animation` is the index of the glTF animation to play, or -1 for none.
Scene load_scene(const std::filesystem::path& path, int animation = -1);

Scene read_ply(std::string_view bytes);
Scene read_gltf(std::string_view bytes, const std::filesystem::path& path, int animation);

// PNG or JPEG.
Bitmap decode_bitmap(std::string_view bytes);

// Appends n - 2 triangles that cover a simple polygon, concave or not.
void triangulate(std::span<const u32> polygon, const std::vector<vec3>& positions, std::vector<u32>& indices);

}  // namespace warpline
