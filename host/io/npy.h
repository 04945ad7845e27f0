// NumPy's .npy format, for any type and shape.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace warpline {

struct Npy {
  std::string descr;  // byte order, kind and bytes of an element, such as "<f4" or "|u1"
  std::vector<size_t> shape;
  std::string_view bytes;  // all the elements; it does not own them
  bool fortran_order = false;

  size_t count() const;
  // What goes before `bytes` in a file.
  std::string header() const;
  // Booleans, integers and floats of either byte order, converted, in C order. `T` is float, i64, u32 or u8.
  template <class T>
  std::vector<T> values() const;
};

// The result points into `file`. Throws if that is damaged, or holds anything but plain numbers.
Npy parse_npy(std::string_view file);
void write_npy(const Npy& array, const std::filesystem::path& path);

}  // namespace warpline
