// An array as 8-bit sRGB with straight alpha. Whatever is not a colour is shown as docs/outputs.md says.
#pragma once

#include "pipelines/array.h"

namespace warpline {

class Display {
 public:
  // The array's memory is on the host.
  explicit Display(const Array& array);

  // The pixels from `first` on. Red is the lowest byte.
  void show(size_t first, std::span<u32> pixels) const;

 private:
  float value(size_t i) const {
    return array_.element == Element::f32 ? array_.data<float>()[i] : static_cast<float>(array_.data<i32>()[i]);
  }
  u32 color_of(size_t pixel, const u8* table) const;

  const Array& array_;
  float low_ = std::numeric_limits<float>::max(), high_ = std::numeric_limits<float>::lowest();
};

}  // namespace warpline
