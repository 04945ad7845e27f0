// Memory of a frame that starts cleared.
#pragma once

#include "kernels/simt/stream.h"

namespace warpline {

// Its length is a multiple of `unit`.
struct ClearedRange {
  static constexpr size_t unit = 16;
  void* start;
  size_t bytes;
  u32 word;
};

// In one launch.
void clear(simt::Stream& stream, std::string_view name, ClearedRange first, ClearedRange second = {},
           ClearedRange third = {});

template <class T>
simt::Buffer<T> allocate_zeros(simt::Stream& stream, std::string_view name, size_t count) {
  const auto bytes = stream.allocate<std::byte>(divide_up(count * sizeof(T), ClearedRange::unit) * ClearedRange::unit);
  clear(stream, name, {bytes.data(), bytes.size()});
  return {bytes.memory(), count};
}

}  // namespace warpline
