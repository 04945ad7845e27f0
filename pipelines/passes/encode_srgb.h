// Linear RGBA as a PNG's bytes, on the device.
#pragma once

#include "pipelines/array.h"

namespace warpline {

class SrgbEncoder {
 public:
  static bool suits(const Array& image) { return image.element == Element::f32 && image.channels == 4; }

  // Gives uint32 with a byte each of R, G, B and straight alpha.
  Array encode(simt::Stream& stream, const Array& image);

 private:
  simt::Buffer<u8> table_;
};

}  // namespace warpline
