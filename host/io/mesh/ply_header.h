// The header of a PLY file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/simt/math.h"

namespace warpline::ply {

enum class Type : u8 { i8, u8, i16, u16, i32, u32, f32, f64 };
enum class Encoding : u8 { text, little_endian, big_endian };
enum class Role : u8 { other, corners, end_of_edge };

struct Property {
  std::string name;
  Type type = Type::f32;
  std::optional<Type> length_type;  // of a list
  Role role = Role::other;
};

struct Element {
  std::string name;
  size_t count = 0;
  std::vector<Property> properties;
};

struct Header {
  Encoding encoding = Encoding::text;
  std::vector<Element> elements;  // each with a property
  std::string_view body;
};

Header read_header(std::string_view bytes);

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

}  // namespace warpline::ply
