// NumPy's .npy format.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "host/io/array_files.h"
#include "pipelines/setting.h"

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
  std::string header(bytes.substr(start, length));
  std::erase(header, ' ');
  const bool doubles = header.find("'descr':'<f8'") != std::string::npos;
  const size_t opening = header.find("'shape':(");
  const size_t closing = header.find(')', opening);
  if ((!doubles && header.find("'descr':'<f4'") == std::string::npos) || closing == std::string::npos ||
      header.find("'fortran_order':False") == std::string::npos) {
    throw std::runtime_error("expected float32 or float64, in C order");
  }
  std::string sides = header.substr(opening + 9, closing - opening - 9);
  if (sides.ends_with(',')) sides.pop_back();
  std::vector<double> shape = Setting::from_command_line(sides).as_numbers();
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3 || std::ranges::min(shape) < 1 || std::ranges::max(shape) > 1e9 || shape[2] > 4) {
    throw std::runtime_error("expected the shape (rows, columns) or (rows, columns, 1 to 4)");
  }
  Array array{.meaning = Meaning::color, .size = {shape[1], shape[0], 1}, .channels = static_cast<u32>(shape[2])};
  const auto values = std::make_shared<std::vector<float>>();
  (doubles ? convert_to_floats<double> : convert_to_floats<float>)(bytes.substr(start + length), *values,
                                                                   array.count());
  array.memory = {values, values->data()};
  return array;
}

}  // namespace warpline
