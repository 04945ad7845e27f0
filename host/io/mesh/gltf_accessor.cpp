#include "host/io/mesh/gltf_accessor.h"

#include "host/io/large_memory.h"

namespace warpline::gltf {
namespace {

struct Layout {
  int view;
  size_t offset, count;
  int component_type;
  u32 components;
  bool normalized;
  Window window;
};

template <class Component, class Store>
void read_as(const tinygltf::Model& model, const Layout& layout, const Store& store) {
  const auto& view = item(model.bufferViews, layout.view, "buffer view");
  const std::span bytes = bytes_of(model, layout.view);
  const size_t size = layout.components * sizeof(Component);
  const size_t stride = view.byteStride != 0 ? view.byteStride : size;
  if (layout.count == 0) return;
  if (layout.offset > bytes.size() || (layout.count - 1) * stride + size > bytes.size() - layout.offset) {
    throw std::runtime_error(fmt::format("an accessor reaches past the end of buffer view {}", layout.view));
  }
  const bool scaled = layout.normalized && std::is_integral_v<Component>;
  const u8* const first = bytes.data() + layout.offset + layout.window.first * stride;
  for (size_t i = 0; i < least(layout.count, layout.window.count); ++i) {
    for (u32 component = 0; component < layout.components; ++component) {
      Component raw;
      std::memcpy(&raw, first + i * stride + component * sizeof raw, sizeof raw);
      const auto value = static_cast<double>(raw);
      store(i, component, scaled ? std::max(value / std::numeric_limits<Component>::max(), -1.0) : value);
    }
  }
}

template <class Store>
void read(const tinygltf::Model& model, const Layout& layout, const Store& store) {
  switch (layout.component_type) {
    case TINYGLTF_COMPONENT_TYPE_BYTE: return read_as<std::int8_t>(model, layout, store);
    case TINYGLTF_COMPONENT_TYPE_UNSIGNED_BYTE: return read_as<u8>(model, layout, store);
    case TINYGLTF_COMPONENT_TYPE_SHORT: return read_as<std::int16_t>(model, layout, store);
    case TINYGLTF_COMPONENT_TYPE_UNSIGNED_SHORT: return read_as<u16>(model, layout, store);
    case TINYGLTF_COMPONENT_TYPE_UNSIGNED_INT: return read_as<u32>(model, layout, store);
    case TINYGLTF_COMPONENT_TYPE_FLOAT: return read_as<float>(model, layout, store);
    default: throw std::runtime_error(fmt::format("{} is not a component type", layout.component_type));
  }
}

template <class Vector>
void set_component(Vector& vector, u32 component, double value) {
  if constexpr (std::is_same_v<Vector, u32>) {
    vector = value >= 0 && value <= ~0U ? static_cast<u32>(value) : ~0U;
  } else if (component < static_cast<u32>(Vector::length())) {
    vector[static_cast<int>(component)] = static_cast<typename Vector::value_type>(value);
  }
}

}  // namespace

std::span<const u8> bytes_of(const tinygltf::Model& model, int buffer, size_t offset, size_t length) {
  const std::span bytes(item(model.buffers, buffer, "buffer").data);
  if (offset > bytes.size() || length > bytes.size() - offset) {
    throw std::runtime_error(fmt::format("a view reaches past the end of buffer {}", buffer));
  }
  return bytes.subspan(offset, length);
}

std::span<const u8> bytes_of(const tinygltf::Model& model, int view) {
  const auto& own = item(model.bufferViews, view, "buffer view");
  return bytes_of(model, own.buffer, own.byteOffset, own.byteLength);
}

u32 accessor_components(const tinygltf::Model& model, int index) {
  return std::max(tinygltf::GetNumComponentsInType(item(model.accessors, index, "accessor").type), 0);
}

template <class Vector>
std::vector<Vector> read_accessor(const tinygltf::Model& model, int index, Vector fill, Window window) {
  const auto& accessor = item(model.accessors, index, "accessor");
  // Without a view, nothing in the file bounds the count.
  const size_t most = accessor.bufferView < 0 ? size_t{1} << 26 : bytes_of(model, accessor.bufferView).size();
  if (accessor.count > most) throw std::runtime_error(fmt::format("accessor {} is longer than its buffer", index));
  auto values = make_large<std::vector<Vector>>(least(accessor.count, window.count), fill);
  Layout layout{accessor.bufferView,
                accessor.byteOffset,
                accessor.count,
                accessor.componentType,
                accessor_components(model, index),
                accessor.normalized,
                window};
  if (layout.view >= 0) {
    read(model, layout, [&](size_t i, u32 component, double value) { set_component(values[i], component, value); });
  }
  if (!accessor.sparse.isSparse) return values;

  const auto& sparse = accessor.sparse;
  layout.view = sparse.values.bufferView;
  layout.offset = sparse.values.byteOffset;
  layout.count = static_cast<u32>(sparse.count);
  layout.window = {};
  std::vector<u32> places;
  read(model,
       {sparse.indices.bufferView, static_cast<size_t>(sparse.indices.byteOffset), layout.count,
        sparse.indices.componentType, 1, false},
       [&](size_t, u32, double place) { set_component(places.emplace_back(), 0, place); });
  read(model, layout, [&](size_t i, u32 component, double value) {
    if (places[i] >= accessor.count) {
      throw std::runtime_error(fmt::format("accessor {} has a sparse index out of range", index));
    }
    if (const size_t place = places[i] - window.first; place < values.size()) {
      set_component(values[place], component, value);
    }
  });
  return values;
}

template std::vector<u32> read_accessor(const tinygltf::Model&, int, u32, Window);
template std::vector<vec2> read_accessor(const tinygltf::Model&, int, vec2, Window);
template std::vector<vec3> read_accessor(const tinygltf::Model&, int, vec3, Window);
template std::vector<vec4> read_accessor(const tinygltf::Model&, int, vec4, Window);

}  // namespace warpline::gltf
