// Between the arrays on a graph's edges and the views that filters work on.
#pragma once

#include "kernels/image/view.h"
#include "pipelines/array.h"

namespace warpline::bokeh {

using image::View;

// These throw for what the filters do not take. `port` is for the message.
void require_image_size(u64 width, u64 height, u64 channels);
void require_image(const Array& array, std::string_view port);
void require_depth_of(const Array& image, const Array& depth);

inline View view_of(const Array& array, u32 index = 0) {
  View view{array.data<float>(), ivec2(array.size), static_cast<i32>(array.channels)};
  view.data += index * view.count();
  return view;
}

inline Array allocate_like(simt::Stream& stream, const Array& array) {
  return Array::allocate(stream, Element::f32, array.meaning, array.size, array.channels);
}

// Calls `filter(in, out)` for each view of `image`.
template <class Filter>
Array filter_views(simt::Stream& stream, const Array& image, const Filter& filter) {
  require_image(image, "image");
  Array result = allocate_like(stream, image);
  for (u32 index = 0; index < image.size.z; ++index) filter(view_of(image, index), view_of(result, index));
  return result;
}

// A view that holds its memory.
struct Scratch : View {
  Scratch(simt::Stream& stream, const View& shape) : View(shape), memory(stream.allocate<float>(shape.count())) {
    data = memory.data();
  }
  simt::Buffer<float> memory;
};

template <class Body>
void for_each_value(simt::Stream& stream, std::string_view name, const View& extent, const Body& body) {
  using Kernel = image::ForEachValue<Body>;
  const uvec3 blocks(divide_up<u32>(extent.pitch(), Kernel::columns), divide_up<u32>(extent.size.y, Kernel::rows), 1);
  stream.submit(name, simt::entry_of<Kernel>(), blocks, Kernel{body, extent});
}

}  // namespace warpline::bokeh
