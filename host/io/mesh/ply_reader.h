// The header of a PLY file, and its values one by one.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "host/io/mesh/polygons.h"
#include "host/io/mesh/text.h"
#include "pipelines/setting.h"

namespace warpline::ply {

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

inline constexpr std::string_view blanks = " \t\r\n";

inline std::string_view take_word(std::string_view& text) {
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

inline Type type_named(const std::string& name) {
  constexpr std::array<std::string_view, 16> names{"char",   "int8",    "uchar",  "uint8",  "short", "int16",
                                                   "ushort", "uint16",  "int",    "int32",  "uint",  "uint32",
                                                   "float",  "float32", "double", "float64"};
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) throw std::runtime_error(fmt::format("unknown property type '{}'", name));
  return static_cast<Type>((found - names.begin()) / 2);
}

// Calls `visit` with a value of the type.
template <class Visit>
auto with_type(Type type, const Visit& visit) {
  switch (type) {
    case Type::i8: return visit(std::int8_t{});
    case Type::u8: return visit(u8{});
    case Type::i16: return visit(std::int16_t{});
    case Type::u16: return visit(u16{});
    case Type::i32: return visit(i32{});
    case Type::u32: return visit(u32{});
    case Type::f32: return visit(float{});
    default: return visit(double{});
  }
}

inline size_t size_of(Type type) {
  return with_type(type, [](auto value) { return sizeof value; });
}

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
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
    return with_type(type, [&]<class T>(T) -> double { return binary<T>(); });
  }

  u32 index(Type type, size_t limit) {
    const double read = value(type);
    if (!(read >= 0 && read < static_cast<double>(limit)) || read != static_cast<u32>(read)) {
      throw std::runtime_error(fmt::format("the index or length {} is out of range", read));
    }
    return static_cast<u32>(read);
  }

  u32 length(const Property& property) { return property.length_type ? index(*property.length_type, ~0U) : 1; }

  bool is_native() const { return encoding_ == Encoding::little_endian; }

  std::string_view take(size_t bytes) {
    expect(bytes);
    return std::exchange(rest_, rest_.substr(bytes)).substr(0, bytes);
  }

  void read_face(const Property& property, size_t vertices, Polygons& faces) {
    // Nearly all large files hold nothing else.
    if (is_native() && property.length_type == Type::u8 && (property.type == Type::i32 || property.type == Type::u32) &&
        rest_.starts_with('\3') && rest_.size() > sizeof(uvec3)) {
      if (const auto corners = load<uvec3>(&rest_[1]); greatest(corners.x, corners.y, corners.z) < vertices) {
        for (int i = 0; i < 3; ++i) faces.corners.push_back(corners[i]);
        faces.count_face(3);
        rest_.remove_prefix(1 + sizeof corners);
        return;
      }
    }
    const u32 count = length(property);
    for (u32 i = 0; i < count; ++i) faces.corners.push_back(index(property.type, vertices));
    faces.count_face(count);
  }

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

}  // namespace warpline::ply
