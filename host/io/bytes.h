// Numbers as the bytes of a little-endian file, each as wide as its type.
#pragma once

#include <algorithm>
#include <array>
#include <string>

namespace warpline {

template <class... Values>
void append_bytes(std::string& bytes, const Values&... values) {
  std::array<char, (sizeof values + ...)> packed;
  char* end = packed.data();
  ((end = std::copy_n(reinterpret_cast<const char*>(&values), sizeof values, end)), ...);
  bytes.append(packed.data(), packed.size());
}

std::string little_endian(auto... values) {
  std::string bytes;
  append_bytes(bytes, values...);
  return bytes;
}

}  // namespace warpline
