// The showcase: a mountain lake at sunset. It has tiny and huge triangles, instances, alpha masks and blending.
#pragma once

#include "pipelines/scene/scene.h"

namespace warpline {

Scene make_landscape(u32 seed, i32 detail);

}  // namespace warpline
