// An image of the share of a light that reaches each pixel: what shadow passes give, and lighting takes.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::screen {

struct LightShare {
  float* values;  // if null, all of the light arrives
  u32 channels;   // one, or three
  i32 width;

  WL_DEVICE vec3 at(ivec2 pixel) const {
    if (values == nullptr) return vec3(1);
    const float* own = address_of(pixel);
    return channels == 1 ? vec3(own[0]) : vec3(own[0], own[1], own[2]);
  }

  WL_DEVICE void store(ivec2 pixel, vec3 share) const {
    float* own = address_of(pixel);
    own[0] = share.r;
    if (channels == 1) return;
    own[1] = share.g;
    own[2] = share.b;
  }

 private:
  WL_DEVICE float* address_of(ivec2 pixel) const {
    return values + static_cast<size_t>(pixel.y * width + pixel.x) * channels;
  }
};

}  // namespace warpline::screen
