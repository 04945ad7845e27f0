#include "host/io/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <half.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "host/io/array_files.h"
#include "host/io/large_memory.h"
#include "pipelines/parallel.h"

namespace warpline {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
// In the order of `Element`.
constexpr std::array<std::string_view, 4> descriptors{"<f4", "<i4", "<i8", "<u4"};
constexpr const char* damaged = "its header is damaged";

// Calls `visit` with a value of the type that `descr` names.
template <class Visit>
void with_type(std::string_view descr, const Visit& visit) {
  const std::string_view type = descr.substr(descr.empty() ? 0 : 1);
  const auto is = [&](std::string_view name, auto value) {
    if (type == name) visit(value);
    return type == name;
  };
  if (!(is("b1", u8{}) || is("u1", u8{}) || is("i1", std::int8_t{}) || is("u2", u16{}) || is("i2", std::int16_t{}) ||
        is("u4", u32{}) || is("i4", i32{}) || is("u8", u64{}) || is("i8", i64{}) || is("f2", half{}) ||
        is("f4", float{}) || is("f8", double{}))) {
    throw std::runtime_error(fmt::format("expected booleans, integers or floats, found the type '{}'", descr));
  }
}

std::string_view between(std::string_view header, std::string_view opening, char closing) {
  const size_t start = header.find(opening);
  const size_t end = start == std::string_view::npos ? start : header.find(closing, start + opening.size());
  if (end == std::string_view::npos) throw std::runtime_error(damaged);
  return header.substr(start + opening.size(), end - start - opening.size());
}

std::vector<size_t> parse_shape(std::string_view text) {
  std::vector<size_t> shape;
  for (const char* next = text.begin(); next != text.end();) {
    const auto [after, error] = std::from_chars(next, text.end(), shape.emplace_back());
    if (error != std::errc{} || (after != text.end() && *after != ',')) throw std::runtime_error(damaged);
    next = after == text.end() ? after : after + 1;
  }
  return shape;
}

// Where the element that C order puts at `index` lies in Fortran order.
size_t fortran_position(size_t index, const std::vector<size_t>& shape) {
  size_t position = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position = position * shape[axis] + index % shape[axis];
  }
  return position;
}

template <class To, class From>
To converted(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    const auto wide = static_cast<double>(value);
    return static_cast<To>(std::abs(wide) < 0x1p62 ? static_cast<i64>(wide) : 0);
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
Array holding(Array array, std::vector<T> values) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(values));
  array.memory = {owner, owner->data()};
  return array;
}

Array read_list(const Npy& file) {
  const auto* const known =
      std::ranges::find_if(descriptors, [&](std::string_view descr) { return file.descr.ends_with(descr.substr(1)); });
  if (known == descriptors.end() || file.count() > std::numeric_limits<i32>::max()) {
    throw std::runtime_error(
        fmt::format("a list must be float32, int32, uint32 or int64, and shorter than 2^31; found {} of '{}'",
                    file.count(), file.descr));
  }
  const Array list = Array::list(static_cast<Element>(known - descriptors.begin()), file.count());
  if (list.element == Element::f32) return holding(list, file.values<float>());
  return list.element == Element::i64 ? holding(list, file.values<i64>()) : holding(list, file.values<u32>());
}

}  // namespace

size_t Npy::count() const { return std::reduce(shape.begin(), shape.end(), size_t{1}, std::multiplies{}); }

std::string Npy::header() const {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{})}}", descr,
                                 fortran_order ? "True" : "False", fmt::join(shape, ", "), shape.empty() ? "" : ",");
  constexpr size_t preamble = 10, alignment = 64;
  text.resize(divide_up(preamble + text.size() + 1, alignment) * alignment - preamble, ' ');
  text.back() = '\n';
  return std::string(magic) + std::string{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)} +
         text;
}

template <class T>
std::vector<T> Npy::values() const {
  auto values = make_large<std::vector<T>>(count());
  const bool big_endian = descr.starts_with('>');
  with_type(descr, [&]<class Stored>(Stored) {
    for_each_range(values.size(), [&](size_t first, size_t end) {
      if (std::is_same_v<T, Stored> && !big_endian && !fortran_order) {
        std::memcpy(&values[first], &bytes[first * sizeof(T)], (end - first) * sizeof(T));
        return;
      }
      for (size_t i = first; i < end; ++i) {
        std::array<char, sizeof(Stored)> element{};
        std::memcpy(element.data(), &bytes[(fortran_order ? fortran_position(i, shape) : i) * sizeof(Stored)],
                    sizeof(Stored));
        if (big_endian) std::ranges::reverse(element);
        values[i] = converted<T>(std::bit_cast<Stored>(element));
      }
    });
  });
  return values;
}

template std::vector<float> Npy::values() const;
template std::vector<i64> Npy::values() const;
template std::vector<u32> Npy::values() const;
template std::vector<u8> Npy::values() const;

Npy parse_npy(std::string_view file) {
  if (!file.starts_with(magic) || file.size() < 12) throw std::runtime_error("not a .npy file");
  const size_t start = file[6] == 1 ? 10 : 12;
  u32 length = 0;
  std::memcpy(&length, &file[8], start - 8);
  if (length > 65535 || length > file.size() - start) throw std::runtime_error(damaged);
  std::string header(file.substr(start, length));
  std::erase(header, ' ');
  std::ranges::replace(header, '"', '\'');
  if (header.find("'descr':[") != std::string::npos) throw std::runtime_error("expected numbers, found records");

  Npy array{.descr = std::string(between(header, "'descr':'", '\'')),
            .shape = parse_shape(between(header, "'shape':(", ')')),
            .fortran_order = between(header, "'fortran_order':", 'e') == "Tru"};
  size_t bytes = 0;
  with_type(array.descr, [&](auto element) { bytes = sizeof element; });
  bool too_large = false;
  for (const size_t side : array.shape) too_large |= __builtin_mul_overflow(bytes, side, &bytes);
  array.bytes = file.substr(start + length, bytes);
  if (too_large || array.bytes.size() < bytes) throw std::runtime_error("it ends before all that its header lists");
  return array;
}

void write_npy(const Npy& array, const std::filesystem::path& path) {
  write_bytes(path, {array.header(), array.bytes});
}

Npy as_npy(const Array& array) {
  return {
      std::string(descriptors[static_cast<size_t>(array.element)]), array.shape(), {array.data<char>(), array.bytes()}};
}

void write_npy(const Array& array, const std::filesystem::path& path) { write_npy(as_npy(array), path); }

Array read_npy(std::string_view bytes) {
  const Npy file = parse_npy(bytes);
  if (file.shape.size() == 1) return read_list(file);
  if (file.descr[1] != 'f') throw std::runtime_error(fmt::format("expected floats, found the type '{}'", file.descr));
  std::vector<size_t> shape = file.shape;
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3 || std::ranges::min(shape) < 1 || std::ranges::max(shape) > 1'000'000'000 || shape[2] > 4) {
    throw std::runtime_error("expected the shape (length), (rows, columns) or (rows, columns, 1 to 4)");
  }
  return holding({.meaning = Meaning::color, .size = {shape[1], shape[0], 1}, .channels = static_cast<u32>(shape[2])},
                 file.values<float>());
}

}  // namespace warpline
