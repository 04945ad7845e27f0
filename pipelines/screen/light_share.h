// Shadows on a pass's ports.
#pragma once

#include "kernels/screen/light_share.h"
#include "pipelines/screen/images.h"

namespace warpline {

// Throws unless the input, if it is connected, has this size, and 1 or 3 channels.
inline screen::LightShare shadow_of(const Input<Array>& input, ivec2 size) {
  if (!input) return {nullptr, 1, size.x};
  require_image(*input, "shadow", input->channels == 3 ? 3 : 1, size);
  return {input->data<float>(), input->channels, size.x};
}

inline screen::LightShare allocate_shadow(simt::Stream& stream, Output<Array>& output, ivec2 size, u32 channels) {
  const Array& made = output.set(Array::allocate(stream, Element::f32, Meaning::color, uvec3(size, 1), channels));
  return {made.data<float>(), channels, size.x};
}

}  // namespace warpline
