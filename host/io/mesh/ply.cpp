// The Stanford polygon format, as text or in either byte order.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "host/io/mesh/polygons.h"
#include "host/io/mesh/text.h"
#include "host/io/mesh_files.h"
#include "pipelines/ports.h"
#include "pipelines/srgb.h"

namespace warpline {
namespace {

enum class Type : u8 { i8, u8, i16, u16, i32, u32, f32, f64 };
enum class Encoding : u8 { text, little_endian, big_endian };

struct Property {
  std::string name;
  Type type = Type::f32;
  std::optional<Type> length_type;  // of a list
};

struct Element {
  std::string name;
  size_t count = 0;
  std::vector<Property> properties;
};

constexpr std::string_view blanks = " \t\r\n";

std::string_view take_word(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(blanks));
  text.remove_prefix(word.size());
  return word;
}

template <class T>
T parse(std::string_view word) {
  if (const std::optional<T> value = parse_number<T>(word)) return *value;
  throw std::runtime_error(fmt::format("expected a number, found '{}'", word.substr(0, 40)));
}

Type type_named(const std::string& name) {
  constexpr std::array<std::string_view, 16> names{"char",   "int8",    "uchar",  "uint8",  "short", "int16",
                                                   "ushort", "uint16",  "int",    "int32",  "uint",  "uint32",
                                                   "float",  "float32", "double", "float64"};
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) throw std::runtime_error(fmt::format("unknown property type '{}'", name));
  return static_cast<Type>((found - names.begin()) / 2);
}

class Reader {
 public:
  std::vector<Element> elements;

  explicit Reader(std::string_view bytes) : rest_(without_byte_order_mark(bytes)) {
    if (lowercase(take_word(rest_)) != "ply") {
      throw std::runtime_error("it does not start with 'ply' in ASCII or UTF-8");
    }
    while (read_header_line()) {
    }
    if (!encoding_) throw std::runtime_error("its header has no 'format'");
  }

  // Refuses a count before any memory is spent on it.
  void expect(size_t values) const {
    if (values > rest_.size()) throw cut_short();
  }

  double value(Type type) {
    if (encoding_ == Encoding::text) {
      const std::string_view word = take_word(rest_);
      if (word.empty()) throw cut_short();
      return parse<double>(word);
    }
    switch (type) {
      case Type::i8: return binary<std::int8_t>();
      case Type::u8: return binary<u8>();
      case Type::i16: return binary<std::int16_t>();
      case Type::u16: return binary<u16>();
      case Type::i32: return binary<i32>();
      case Type::u32: return binary<u32>();
      case Type::f32: return binary<float>();
      default: return binary<double>();
    }
  }

  u32 index(Type type, size_t limit) {
    const double read = value(type);
    if (!(read >= 0 && read < static_cast<double>(limit)) || read != static_cast<u32>(read)) {
      throw std::runtime_error(fmt::format("the index or length {} is out of range", read));
    }
    return static_cast<u32>(read);
  }

  u32 length(const Property& property) { return property.length_type ? index(*property.length_type, ~0U) : 1; }

  void skip(const Property& property) {
    for (u32 left = length(property); left > 0; --left) value(property.type);
  }

  // In text, a value too many or too few would silently shift all that follow.
  void end_row() {
    if (encoding_ != Encoding::text) return;
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    if (!rest_.empty() && rest_[0] != '\r' && rest_[0] != '\n') {
      throw std::runtime_error(fmt::format("a row does not have the values that the header lists, near '{}'",
                                           rest_.substr(0, std::min<size_t>(rest_.find_first_of("\r\n"), 40))));
    }
  }

  void end_file() {
    if (encoding_ == Encoding::text && rest_.find_first_of("0123456789") != std::string_view::npos) {
      throw std::runtime_error("it has more rows than its header lists");
    }
  }

 private:
  static std::runtime_error cut_short() { return std::runtime_error("it ends before all that its header lists"); }

  template <class T>
  T binary() {
    std::array<char, sizeof(T)> bytes{};
    expect(sizeof(T));
    std::copy_n(rest_.begin(), sizeof(T), bytes.begin());
    rest_.remove_prefix(sizeof(T));
    if (encoding_ == Encoding::big_endian) std::ranges::reverse(bytes);
    return bit_cast<T>(bytes);
  }

  bool read_header_line() {
    if (rest_.empty()) throw std::runtime_error("its header has no 'end_header'");
    std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(line.size());
    // Binary data may begin with a line feed, so the header's last line ends as its first did.
    if (line_end_ == 0) line_end_ = rest_.starts_with("\r\n") ? 2 : 1;
    rest_.remove_prefix(std::min<size_t>(rest_.starts_with("\r\n") ? line_end_ : 1, rest_.size()));

    const auto word = [&] { return lowercase(take_word(line)); };
    const std::string keyword = word();
    if (keyword == "format") {
      constexpr std::array<std::string_view, 3> names{"ascii", "binary_little_endian", "binary_big_endian"};
      encoding_ = static_cast<Encoding>(Setting(word()).as_choice(names));
    } else if (keyword == "element") {
      elements.push_back({word(), parse<size_t>(take_word(line)), {}});
    } else if (keyword == "property") {
      if (elements.empty()) throw std::runtime_error("its header has a property before any element");
      Property& property = elements.back().properties.emplace_back();
      std::string type = word();
      if (type == "list") {
        property.length_type = type_named(word());
        type = word();
      }
      property.type = type_named(type);
      property.name = word();
    } else if (!std::ranges::all_of(keyword, [](char letter) { return letter > ' ' && letter <= '~'; })) {
      // Exporters leave free text in headers, so only a line that may be a damaged keyword is refused.
      throw std::runtime_error(fmt::format("a header line starts with {:?}, which is not plain ASCII", keyword));
    }
    return keyword != "end_header";
  }

  std::string_view rest_;
  std::optional<Encoding> encoding_;
  size_t line_end_ = 0;
};

// The scalar properties of all vertices, a column each.
class Vertices {
 public:
  Vertices(Reader& reader, const Element& element) : element_(element), columns_(element.properties.size()) {
    reader.expect(element.count * columns_.size());
    for (auto& column : columns_) column.reserve(element.count);
    for (size_t row = 0; row < element.count; ++row, reader.end_row()) {
      for (size_t i = 0; i < columns_.size(); ++i) {
        if (element.properties[i].length_type) {
          reader.skip(element.properties[i]);
        } else {
          columns_[i].push_back(reader.value(element.properties[i].type));
        }
      }
    }
  }

  void fill(Geometry& geometry) const {
    const auto positions = gather<dvec3>({"x", "y", "z"});
    if (positions.size() != element_.count) throw std::runtime_error("its vertices have no x, y and z");
    geometry.set_positions(positions);
    geometry.normals = gather<vec3>({"nx", "ny", "nz"});
    for (const auto& [u, v] : {std::pair{"s", "t"}, {"u", "v"}, {"texture_u", "texture_v"}}) {
      if (geometry.uvs.empty()) geometry.uvs = gather<vec2>({u, v});
    }
    for (vec2& uv : geometry.uvs) uv.y = 1 - uv.y;
    for (const dvec3& color : gather<dvec3>({"red", "green", "blue"})) geometry.colors.push_back(linear_color(color));
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::string& name = element_.properties[i].name;
      if (columns_[i].empty() || name == "x" || name == "y" || name == "z") continue;
      auto& values = geometry.attributes[name].values;
      for (const double value : columns_[i]) values.emplace_back(value);
    }
  }

 private:
  template <class Vector>
  std::vector<Vector> gather(const std::array<std::string_view, sizeof(Vector) / sizeof(Vector::x)>& names) const {
    std::vector<Vector> values;
    for (int axis = 0; axis < Vector::length(); ++axis) {
      const Property* property = find_named(element_.properties, names[axis]);
      if (property == nullptr || property->length_type) return {};
      const auto& column = columns_[property - element_.properties.data()];
      values.resize(column.size());
      for (size_t i = 0; i < column.size(); ++i) values[i][axis] = column[i];
    }
    return values;
  }

  vec4 linear_color(dvec3 color) const {
    const Type type = find_named(element_.properties, "red")->type;
    if (type < Type::f32) color /= type == Type::u16 ? 65535 : 255;
    return {srgb_to_linear(color.r), srgb_to_linear(color.g), srgb_to_linear(color.b), 1};
  }

  const Element& element_;
  std::vector<std::vector<double>> columns_;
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
    if (are_faces) faces.corners.reserve(3 * element.count);
    for (size_t row = 0; row < element.count; ++row, reader.end_row()) {
      for (const Property& property : element.properties) {
        if (are_faces && &property == &*corners) {
          for (u32 left = faces.lengths.emplace_back(reader.length(property)); left != 0; --left)
            faces.corners.push_back(reader.index(property.type, vertices->count));
        } else if (are_edges && (property.name == "vertex1" || property.name == "vertex2")) {
          edges.push_back(reader.index(property.type, vertices->count));
        } else {
          reader.skip(property);
        }
      }
    }
  }
  reader.end_file();

  if (!faces.lengths.empty()) {
    geometry.indices = std::move(faces).triangles(geometry.positions);
  } else if (!edges.empty()) {
    geometry.topology = raster::Topology::lines;
    geometry.indices = std::move(edges);
  }
  return scene_of_plain_mesh(std::move(geometry));
}

}  // namespace warpline
