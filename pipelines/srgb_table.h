// The table that `image::encode_color` reads.
#pragma once

#include <vector>

#include "kernels/image/display.h"
#include "pipelines/srgb.h"

namespace warpline {

inline const std::vector<u8>& srgb_table() {
  static const auto table = [] {
    std::vector<u8> bytes(image::srgb_steps + 1);
    for (size_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = image::to_byte(static_cast<float>(linear_to_srgb(static_cast<double>(i) / image::srgb_steps)));
    }
    return bytes;
  }();
  return table;
}

}  // namespace warpline
