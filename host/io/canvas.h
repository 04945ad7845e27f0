// A picture on the host that text can be written on.
#pragma once

#include "pipelines/array.h"

namespace warpline {

inline constexpr i32 line_height = 12;

class Canvas {
 public:
  Canvas(ivec2 size, vec4 color);

  vec4& at(ivec2 pixel) { return pixels_.get()[static_cast<size_t>(pixel.y) * size_.x + pixel.x]; }
  // One line, cut off at `width` pixels. Anything but printable ASCII shows as '?'.
  void write(std::string text, ivec2 corner, i32 width, i32 zoom, vec4 color);
  Array array() const;

 private:
  ivec2 size_;
  std::shared_ptr<vec4[]> pixels_;
};

}  // namespace warpline
