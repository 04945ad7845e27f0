// Draco and meshopt, through their makers' decoders.
#include <draco/compression/decode.h>
#include <meshoptimizer.h>

#include "host/io/files.h"
#include "host/io/mesh/gltf_parser.h"

namespace warpline::gltf {
namespace {

class Decompressor {
 public:
  explicit Decompressor(tinygltf::Model& model) : model_(model) {}

  void decode_meshopt(tinygltf::BufferView& view, const tinygltf::Value& settings) {
    const auto number = [&](const char* key) { return whole_number(settings, key); };
    const auto text = [&](const char* key) { return settings.Get(key).Get<std::string>(); };
    const auto source =
        bytes_of(model_, static_cast<int>(number("buffer")), number("byteOffset"), number("byteLength"));
    const size_t count = number("count"), stride = number("byteStride");
    const std::string mode = text("mode"), filter = text("filter");

    // The decoders assert all of this. None packs more than 256 bytes into one.
    const bool are_vertices = mode == "ATTRIBUTES" && stride % 4 == 0 && stride >= 4 && stride <= 256;
    const bool are_indices =
        (mode == "INDICES" || (mode == "TRIANGLES" && count % 3 == 0)) && (stride == 2 || stride == 4);
    const bool filters = filter.empty() || filter == "NONE" ||
                         (are_vertices && (filter == "EXPONENTIAL" || (filter == "OCTAHEDRAL" && stride <= 8) ||
                                           (filter == "QUATERNION" && stride == 8)));
    if (!(are_vertices || are_indices) || !filters || count * stride / 256 > source.size()) {
      throw std::runtime_error("a meshopt view's mode, filter, stride and count do not agree");
    }
    std::vector<u8> bytes = allocate(count * stride);
    auto* decode = meshopt_decodeVertexBuffer;
    if (mode == "TRIANGLES") decode = meshopt_decodeIndexBuffer;
    if (mode == "INDICES") decode = meshopt_decodeIndexSequence;
    if (decode(bytes.data(), count, stride, source.data(), source.size()) != 0) {
      throw std::runtime_error("its meshopt data is damaged, or of a later version");
    }
    if (filter == "OCTAHEDRAL") meshopt_decodeFilterOct(bytes.data(), count, stride);
    if (filter == "QUATERNION") meshopt_decodeFilterQuat(bytes.data(), count, stride);
    if (filter == "EXPONENTIAL") meshopt_decodeFilterExp(bytes.data(), count, stride);
    point_at(view, std::move(bytes));
  }

  void decode_draco(tinygltf::Primitive& primitive, const tinygltf::Value& settings) {
    const auto source = bytes_of(model_, static_cast<int>(whole_number(settings, "bufferView")));
    draco::DecoderBuffer buffer;
    buffer.Init(reinterpret_cast<const char*>(source.data()), source.size());
    auto decoded = draco::Decoder().DecodeMeshFromBuffer(&buffer);
    if (!decoded.ok()) throw std::runtime_error("its Draco data is damaged: " + decoded.status().error_msg_string());
    const draco::Mesh& mesh = *decoded.value();

    std::vector<u8> indices = allocate(size_t{mesh.num_faces()} * sizeof(uvec3));
    for (draco::FaceIndex face(0); face < mesh.num_faces(); ++face) {
      const auto& [a, b, c] = mesh.face(face);
      const uvec3 corners(a.value(), b.value(), c.value());
      std::memcpy(&indices[face.value() * sizeof(corners)], &corners, sizeof(corners));
    }
    tinygltf::Accessor list;
    list.type = TINYGLTF_TYPE_SCALAR;
    list.componentType = TINYGLTF_COMPONENT_TYPE_UNSIGNED_INT;
    primitive.mode = TINYGLTF_MODE_TRIANGLES;
    primitive.indices = add_accessor(list, size_t{3} * mesh.num_faces(), std::move(indices));

    const tinygltf::Value& ids = settings.Get("attributes");
    for (auto& [name, index] : primitive.attributes) {
      if (!ids.Has(name)) continue;
      const draco::PointAttribute* attribute = mesh.GetAttributeByUniqueId(whole_number(ids, name));
      const tinygltf::Accessor accessor = item(model_.accessors, index, "accessor");
      if (attribute == nullptr || component_type(attribute->data_type()) != accessor.componentType ||
          attribute->num_components() != accessor_components(model_, index)) {
        throw std::runtime_error(fmt::format("its Draco data has no {} of the accessor's type", name));
      }
      const auto size = static_cast<size_t>(attribute->byte_stride());
      std::vector<u8> values = allocate(size * mesh.num_points());
      for (draco::PointIndex point(0); point < mesh.num_points(); ++point) {
        if (attribute->mapped_index(point) >= static_cast<u32>(attribute->size())) {
          throw std::runtime_error("its Draco data is damaged");
        }
        attribute->GetMappedValue(point, &values[size * point.value()]);
      }
      index = add_accessor(accessor, mesh.num_points(), std::move(values));
    }
  }

 private:
  static size_t whole_number(const tinygltf::Value& object, const std::string& key) {
    const double value = object.Has(key) ? object.Get(key).GetNumberAsDouble() : 0;
    if (!(value >= 0 && value < 0x1p32)) {
      throw std::runtime_error(fmt::format("its compression's '{}' is out of range", key));
    }
    return static_cast<size_t>(value);
  }

  // Both number their signed and unsigned bytes, shorts and ints in one order.
  static int component_type(draco::DataType type) {
    if (type == draco::DT_FLOAT32) return TINYGLTF_COMPONENT_TYPE_FLOAT;
    return type <= draco::DT_UINT32 ? TINYGLTF_COMPONENT_TYPE_BYTE + (type - draco::DT_INT8) : -1;
  }

  std::vector<u8> allocate(size_t bytes) {
    total_ += bytes;
    if (total_ > max_file_bytes) {
      throw std::runtime_error(fmt::format("it holds more than {} MiB", max_file_bytes >> 20));
    }
    return std::vector<u8>(bytes);
  }

  void point_at(tinygltf::BufferView& view, std::vector<u8> bytes) {
    view.buffer = static_cast<int>(model_.buffers.size());
    view.byteOffset = 0;
    view.byteLength = bytes.size();
    model_.buffers.emplace_back().data = std::move(bytes);
  }

  int add_accessor(tinygltf::Accessor accessor, size_t count, std::vector<u8> bytes) {
    accessor.bufferView = static_cast<int>(model_.bufferViews.size());
    accessor.byteOffset = 0;
    accessor.count = count;
    point_at(model_.bufferViews.emplace_back(), std::move(bytes));
    model_.accessors.push_back(std::move(accessor));
    return static_cast<int>(model_.accessors.size() - 1);
  }

  tinygltf::Model& model_;
  size_t total_ = 0;
};

}  // namespace

void decompress(tinygltf::Model& model) {
  Decompressor decompressor(model);
  for (tinygltf::BufferView& view : model.bufferViews) {
    const auto found = view.extensions.find(meshopt_extension);
    if (found != view.extensions.end()) decompressor.decode_meshopt(view, found->second);
  }
  for (tinygltf::Mesh& mesh : model.meshes) {
    for (tinygltf::Primitive& primitive : mesh.primitives) {
      const auto found = primitive.extensions.find(draco_extension);
      if (found != primitive.extensions.end()) decompressor.decode_draco(primitive, found->second);
    }
  }
}

}  // namespace warpline::gltf
