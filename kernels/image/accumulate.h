// An accumulation buffer (Haeberli and Akeley 1990).
#pragma once

#include "kernels/simt/math.h"

namespace warpline::image {

struct AccumulateViews {
  const Aligned4* views;
  Aligned4* total;
  size_t pixels;
  u32 count;
  bool adds;
  float weight;

  WL_DEVICE void operator()(size_t pixel) const {
    vec4 sum(0);
    for (u32 view = 0; view < count; ++view) sum += Aligned4(views[view * pixels + pixel]).value;
    total[pixel] = {sum * weight + (adds ? total[pixel].value : vec4(0))};
  }
};

}  // namespace warpline::image
