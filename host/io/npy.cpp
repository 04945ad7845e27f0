// NumPy's .npy format.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <regex>

#include "host/io/array_files.h"

namespace warpline {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::array<std::string_view, 3> descriptors{"<f4", "<i4", "<i8"};

template <class From>
void convert_to_floats(std::string_view bytes, std::vector<float>& values, size_t count) {
  if (bytes.size() / sizeof(From) < count) throw std::runtime_error("it ends before all that its header lists");
  values.resize(count);
  for (size_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, bytes.data() + i * sizeof value, sizeof value);
    values[i] = static_cast<float>(value);
  }
}

}  // namespace

void write_npy(const Array& array, const std::filesystem::path& path) {
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},)}}",
                                   descriptors[static_cast<size_t>(array.element)], fmt::join(array.shape(), ", "));
  constexpr size_t preamble = 10, alignment = 64;
  header.resize(divide_up(preamble + header.size() + 1, alignment) * alignment - preamble, ' ');
  header.back() = '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(header.size()),
                                               static_cast<char>(header.size() >> 8)};
  write_bytes(path, {magic, {version_and_length.data(), 4}, header, {array.data<char>(), array.bytes()}});
}

Array read_npy(std::string_view bytes) {
  if (!bytes.starts_with(magic) || bytes.size() < 12) throw std::runtime_error("not a .npy file");
  const size_t start = bytes[6] == 1 ? 10 : 12;
  u32 length = 0;
  std::memcpy(&length, &bytes[8], start - 8);
  if (length > 1024 || length > bytes.size() - start) throw std::runtime_error("its header is damaged");
  const std::string header(bytes.substr(start, length));
  std::smatch type, shape;
  if (!std::regex_search(header, type, std::regex("'descr': *'<f([48])'")) ||
      !std::regex_search(header, shape, std::regex(R"('shape': *\((\d{1,9}), *(\d{1,9})(?:, *([1-4]))?,?\))")) ||
      !std::regex_search(header, std::regex("'fortran_order': *False"))) {
    throw std::runtime_error(
        "expected float32 or float64 in C order, of shape (rows, columns) or (rows, columns, 1 to 4)");
  }
  Array array{.meaning = Meaning::color,
              .size = {std::stoul(shape[2]), std::stoul(shape[1]), 1},
              .channels = shape[3].matched ? static_cast<u32>(std::stoul(shape[3])) : 1};
  const auto values = std::make_shared<std::vector<float>>();
  (type[1] == "4" ? convert_to_floats<float> : convert_to_floats<double>)(bytes.substr(start + length), *values,
                                                                          array.count());
  array.memory = {values, values->data()};
  return array;
}

}  // namespace warpline
