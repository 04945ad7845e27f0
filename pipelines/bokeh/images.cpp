#include "pipelines/bokeh/images.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace warpline::bokeh {

void require_image_size(u64 width, u64 height, u64 channels) {
  constexpr u64 longest_side = 32768, most_values = 1 << 30;
  if (width == 0 || height == 0) throw std::runtime_error("the image is empty");
  if (std::max(width, height) > longest_side || width * height * channels > most_values) {
    throw std::runtime_error(fmt::format("{}x{} is too large: an image may have {} pixels a side, and 2^30 values",
                                         width, height, longest_side));
  }
}

void require_image(const Array& array, std::string_view port) {
  if (array.element != Element::f32 || !array.is_image() || array.channels > image::max_channels) {
    throw std::runtime_error(
        fmt::format("'{}' must be an image of floats, with 1 to {} channels", port, image::max_channels));
  }
  require_image_size(array.size.x, array.size.y, array.channels);
}

void require_depth_of(const Array& image, const Array& depth) {
  require_image(image, "image");
  require_image(depth, "depth");
  if (depth.channels != 1) throw std::runtime_error("'depth' must have one channel");
  if (depth.size != image.size) {
    throw std::runtime_error(fmt::format("'depth' has the shape ({}), but 'image' has ({})",
                                         fmt::join(depth.shape(), ", "), fmt::join(image.shape(), ", ")));
  }
}

}  // namespace warpline::bokeh
