#include "host/io/canvas.h"

#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_easy_font.h>

#include <algorithm>

#include "host/io/large_memory.h"
#include "pipelines/parallel.h"

namespace warpline {

Canvas::Canvas(ivec2 size, vec4 color) : size_(size) {
  const size_t count = static_cast<size_t>(size.x) * size.y;
  pixels_ = std::static_pointer_cast<vec4[]>(allocate_large(count * sizeof(vec4)));
  for_each_index(count, [&](size_t i) { pixels_.get()[i] = color; });
}

void Canvas::write(std::string text, ivec2 corner, i32 width, i32 zoom, vec4 color) {
  text.resize(std::min<size_t>(text.size(), width));
  std::ranges::replace_if(text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  // The font gives each stroke as a rectangle, whose corners are x, y and two words that mean nothing here.
  constexpr size_t most_strokes_of_a_letter = 16;
  std::vector<mat4> strokes(text.size() * most_strokes_of_a_letter);
  strokes.resize(
      stb_easy_font_print(0, 0, text.data(), nullptr, strokes.data(), static_cast<int>(strokes.size() * sizeof(mat4))));
  const ivec2 limit = glm::min(size_, ivec2(corner.x + width, size_.y));
  for (const mat4& stroke : strokes) {
    const ivec2 low = corner + ivec2(stroke[0]) * zoom, high = glm::min(corner + ivec2(stroke[2]) * zoom, limit);
    for (i32 y = low.y; y < high.y; ++y) {
      for (i32 x = low.x; x < high.x; ++x) at({x, y}) = color;
    }
  }
}

Array Canvas::array() const {
  return {.meaning = Meaning::color, .size = uvec3(size_, 1), .channels = 4, .memory = pixels_};
}

}  // namespace warpline
