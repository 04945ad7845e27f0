// The Stanford polygon format, as text or in either byte order.
#include <oneapi/tbb/parallel_for_each.h>

#include "host/io/large_memory.h"
#include "host/io/mesh/ply_reader.h"
#include "host/io/mesh_files.h"
#include "pipelines/ports.h"
#include "pipelines/srgb.h"

namespace warpline {
namespace {

using ply::Element, ply::Property, ply::Reader, ply::Type;

// The scalar properties of all vertices, in rows: the file's own where the machine can read those, or else doubles.
class Vertices {
 public:
  Vertices(Reader& reader, const Element& element) : count_(element.count) {
    const bool in_place = reader.is_native() && std::ranges::none_of(element.properties, [](const Property& one) {
                            return one.length_type.has_value();
                          });
    for (const Property& property : element.properties) {
      if (property.length_type) continue;
      columns_.push_back({property.name, property.type, in_place ? property.type : Type::f64, stride_});
      stride_ += size_of(columns_.back().stored);
    }
    reader.expect(count_ * element.properties.size());
    if (in_place) {
      rows_ = reader.take(count_ * stride_).data();
      return;
    }
    reserve_large(converted_, count_ * columns_.size());
    for (size_t row = 0; row < count_; ++row, reader.end_row()) {
      for (const Property& property : element.properties) {
        property.length_type ? reader.skip(property) : converted_.push_back(reader.value(property.type));
      }
    }
    rows_ = reinterpret_cast<const char*>(converted_.data());
  }

  void fill(Geometry& geometry) const {
    const auto is_float = [&](const char* name) {
      return find_named(columns_, name) != nullptr && find_named(columns_, name)->stored == Type::f32;
    };
    if (is_float("x") && is_float("y") && is_float("z")) {
      geometry.positions = gather<vec3>({"x", "y", "z"});
    } else {
      geometry.set_positions(gather<dvec3>({"x", "y", "z"}));
    }
    if (geometry.positions.size() != count_) throw std::runtime_error("its vertices have no x, y and z");
    geometry.normals = gather<vec3>({"nx", "ny", "nz"});
    for (const auto& [u, v] : {std::pair{"s", "t"}, {"u", "v"}, {"texture_u", "texture_v"}}) {
      if (geometry.uvs.empty()) geometry.uvs = gather<vec2>({u, v});
    }
    for (vec2& uv : geometry.uvs) uv.y = 1 - uv.y;
    geometry.colors = gather<vec4>({"red", "green", "blue"});
    if (!geometry.colors.empty()) make_linear(geometry.colors, find_named(columns_, "red")->type);

    std::vector<std::pair<const Column*, std::vector<vec4>*>> others;
    for (const Column& column : columns_) {
      if (count_ == 0 || column.name == "x" || column.name == "y" || column.name == "z") continue;
      if (const auto [place, is_new] = geometry.attributes.try_emplace(column.name); is_new) {
        others.emplace_back(&column, &place->second.values);
      }
    }
    tbb::parallel_for_each(others, [&](const auto& other) {
      reserve_large(*other.second, count_);
      for_each_value(*other.first, [&](size_t /*row*/, auto value) { other.second->emplace_back(value); });
    });
  }

 private:
  struct Column {
    std::string name;
    Type type, stored;
    size_t offset;
  };

  template <class Visit>
  void for_each_value(const Column& column, const Visit& visit) const {
    with_type(column.stored, [&]<class T>(T) {
      for (size_t row = 0; row < count_; ++row) visit(row, ply::load<T>(rows_ + row * stride_ + column.offset));
    });
  }

  // Empty unless all are there. Further components are 1.
  template <class Vector>
  std::vector<Vector> gather(std::initializer_list<std::string_view> names) const {
    if (!std::ranges::all_of(names, [&](std::string_view name) { return find_named(columns_, name) != nullptr; })) {
      return {};
    }
    auto values = make_large<std::vector<Vector>>(count_, Vector(1));
    int axis = 0;
    for (const std::string_view name : names) {
      for_each_value(*find_named(columns_, name), [&](size_t row, auto value) {
        values[row][axis] = static_cast<typename Vector::value_type>(value);
      });
      ++axis;
    }
    return values;
  }

  static void make_linear(std::vector<vec4>& colors, Type type) {
    const double white = type == Type::u16 ? 65535 : 255;
    std::array<float, 256> of_byte{};
    for (u32 i = 0; i < of_byte.size(); ++i) of_byte[i] = static_cast<float>(srgb_to_linear(i / 255.0));
    for (vec4& color : colors) {
      for (int i = 0; i < 3; ++i) {
        color[i] = type == Type::u8
                       ? of_byte[round_to_int(saturate(color[i] / 255) * 255)]
                       : static_cast<float>(srgb_to_linear(type < Type::f32 ? color[i] / white : color[i]));
      }
    }
  }

  size_t count_, stride_ = 0;
  std::vector<Column> columns_;
  std::vector<double> converted_;
  const char* rows_ = nullptr;
};

bool lists_corners(const Property& property) {
  return property.length_type && (property.name == "vertex_indices" || property.name == "vertex_index");
}

}  // namespace

Scene read_ply(std::string_view bytes) {
  Reader reader(bytes);
  const Element* vertices = find_named(reader.elements, "vertex");
  if (vertices == nullptr) throw std::runtime_error("it has no 'vertex' element");
  Geometry geometry;
  Polygons faces;
  std::vector<u32> edges;
  for (const Element& element : reader.elements) {
    reader.expect(element.count);
    if (&element == vertices) {
      Vertices(reader, element).fill(geometry);
      continue;
    }
    const auto corners = std::ranges::find_if(element.properties, lists_corners);
    const bool are_faces = element.name == "face" && element.count != 0, are_edges = element.name == "edge";
    if (element.name == "tristrips" || (are_faces && corners == element.properties.end())) {
      throw std::runtime_error("its faces must be a 'face' element with a list named 'vertex_indices'");
    }
    if (are_faces && faces.count == 0) reserve_large(faces.corners, 3 * element.count);
    for (size_t row = 0; row < element.count; ++row, reader.end_row()) {
      for (const Property& property : element.properties) {
        if (are_faces && &property == &*corners) {
          reader.read_face(property, vertices->count, faces);
        } else if (are_edges && (property.name == "vertex1" || property.name == "vertex2")) {
          edges.push_back(reader.index(property.type, vertices->count));
        } else {
          reader.skip(property);
        }
      }
    }
  }
  reader.end_file();

  if (faces.count != 0) {
    geometry.indices = std::move(faces).triangles(geometry.positions);
  } else if (!edges.empty()) {
    geometry.topology = raster::Topology::lines;
    geometry.indices = std::move(edges);
  }
  return scene_of_plain_mesh(std::move(geometry));
}

}  // namespace warpline
