// The values in the rows of a PLY file, one by one.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "host/io/mesh/ply_header.h"
#include "host/io/mesh/rows.h"

namespace warpline::ply {

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

struct TextValues {
  Text& line;
  bool spans_lines;

  double next(Type /*type*/) const {
    if (spans_lines && !line.has_word() && !line.next_line()) throw cut_short();
    return line.number();
  }
  [[noreturn]] void fail(const std::string& message) const { line.fail(message); }
};

struct BinaryValues {
  std::string_view rest;
  bool big_endian;

  std::string_view take(size_t bytes) {
    if (bytes > rest.size()) throw cut_short();
    const char* const start = rest.data();
    rest.remove_prefix(bytes);
    return {start, bytes};
  }

  double next(Type type) {
    return with_type(type, [&]<class T>(T) -> double {
      auto bytes = load<std::array<char, sizeof(T)>>(&take(sizeof(T)).front());
      if (big_endian) std::ranges::reverse(bytes);
      return bit_cast<T>(bytes);
    });
  }

  [[noreturn]] static void fail(const std::string& message) { throw std::runtime_error(message); }

  // Calls `read(values, row, part)` for the next rows, and gives the parts in order.
  template <class Part, class Read>
  std::vector<Part> read_rows(size_t count, const Read& read) {
    std::vector<Part> parts(divide_up(count, range_items));
    const auto read_range = [&](BinaryValues& values, size_t first, size_t end) {
      Part part;
      for (size_t row = first; row < end; ++row) read(values, row, part);
      parts[first / range_items] = std::move(part);
    };
    if (parts.size() > 1 && read_if_even(count, read_range)) return parts;
    for (size_t first = 0; first < count; first += range_items) {
      read_range(*this, first, std::min(count, first + range_items));
    }
    return parts;
  }

 private:
  // On all cores, taking every row to be as long as the first. That was right if each range ends where the next starts.
  bool read_if_even(size_t count, const auto& read_range) {
    BinaryValues second = *this;
    read_range(second, 0, 1);
    const size_t row_bytes = rest.size() - second.rest.size();
    if (count > rest.size() / row_bytes) return false;
    try {
      for_each_range(count, [&](size_t first, size_t end) {
        BinaryValues range{rest.substr(first * row_bytes, (end - first) * row_bytes), big_endian};
        read_range(range, first, end);
        if (!range.rest.empty()) fail("its rows differ in length");
      });
    } catch (const std::runtime_error&) {
      return false;
    }
    rest.remove_prefix(count * row_bytes);
    return true;
  }
};

u32 next_index(auto& values, Type type, size_t limit) {
  const double read = values.next(type);
  if (!(read >= 0 && read < static_cast<double>(limit)) || read != static_cast<u32>(read)) {
    values.fail(fmt::format("the index or length {} is out of range", read));
  }
  return static_cast<u32>(read);
}

u32 next_length(auto& values, const Property& property) {
  return property.length_type ? next_index(values, *property.length_type, ~0U) : 1;
}

void skip(auto& values, const Property& property) {
  for (u32 left = next_length(values, property); left > 0; --left) values.next(property.type);
}

}  // namespace warpline::ply
