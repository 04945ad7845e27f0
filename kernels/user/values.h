// The members of a user's `Params`: images, and the bytes that carry them all to the device.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::user {

// A read-only image. One channel reads as grey, and a missing alpha as 1. One that is not connected reads as 0.
struct Image {
  const void* data;
  ivec2 size;
  u32 channels;
  u32 holds_integers;

  WL_DEVICE bool empty() const { return data == nullptr; }

  // Edges are clamped, here and below.
  WL_DEVICE vec4 at(ivec2 pixel) const {
    if (channels == 4 && holds_integers == 0) {
      return Aligned4(static_cast<const Aligned4*>(data)[index_of(pixel)]).value;
    }
    if (empty()) return vec4(0);
    const size_t first = index_of(pixel) * channels;
    if (channels == 1) return {vec3(value(first)), 1};
    return {value(first), value(first + 1), channels > 2 ? value(first + 2) : 0, channels > 3 ? value(first + 3) : 1};
  }

  // The first channel, exactly, of ids or counts.
  WL_DEVICE i32 integer(ivec2 pixel) const {
    return holds_integers != 0 ? static_cast<const i32*>(data)[index_of(pixel) * channels]
                               : static_cast<i32>(at(pixel).x);
  }

  // Bilinear, at a position in pixels; their centres are at +0.5.
  WL_DEVICE vec4 sample(vec2 position) const {
    const auto within = [](float at, i32 side) { return fminf(fmaxf(at - 0.5F, 0), static_cast<float>(side)); };
    const vec2 point(within(position.x, size.x), within(position.y, size.y)), share = glm::fract(point);
    const ivec2 low(point);
    return glm::mix(glm::mix(at(low), at(low + ivec2(1, 0)), share.x),
                    glm::mix(at(low + ivec2(0, 1)), at(low + 1), share.x), share.y);
  }

  WL_DEVICE size_t index_of(ivec2 pixel) const {
    return size_t{static_cast<u32>(clamped(pixel.y, 0, size.y - 1))} * static_cast<u32>(size.x) +
           static_cast<u32>(clamped(pixel.x, 0, size.x - 1));
  }

  WL_DEVICE float value(size_t index) const {
    return holds_integers != 0 ? static_cast<float>(static_cast<const i32*>(data)[index])
                               : static_cast<const float*>(data)[index];
  }
};

// They travel with a kernel's arguments, as a built-in shader's members do.
struct alignas(16) Values {
  u8 bytes[512];
};

}  // namespace warpline::user
