// Bounds-checked access to a glTF model's arrays.
#pragma once

#include <fmt/format.h>
#include <tiny_gltf.h>

#include <span>

#include "pipelines/scene/geometry.h"

namespace warpline::gltf {

template <class T>
const T& item(const std::vector<T>& list, int index, std::string_view kind) {
  if (index < 0 || static_cast<size_t>(index) >= list.size()) {
    throw std::runtime_error(fmt::format("there is no {} {}", kind, index));
  }
  return list[index];
}

// Both throw if the bytes reach past their buffer.
std::span<const u8> bytes_of(const tinygltf::Model& model, int buffer, size_t offset, size_t length);
std::span<const u8> bytes_of(const tinygltf::Model& model, int view);

// The elements to read.
struct Window {
  size_t first = 0, count = ~size_t{0};
};

// Any component type, normalised or not, sparse or not. Components that the accessor lacks come from `fill`.
template <class Vector>
std::vector<Vector> read_accessor(const tinygltf::Model& model, int index, Vector fill = Vector(0), Window window = {});

u32 accessor_components(const tinygltf::Model& model, int index);

}  // namespace warpline::gltf
