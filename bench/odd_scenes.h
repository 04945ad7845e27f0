// Seeded meshes that upset a pipeline which was tuned on scans. All lie within 1 of the origin along each axis.
#pragma once

#include <functional>

#include "pipelines/scene/geometry.h"

namespace warpline::bench {

const std::map<std::string, std::function<Geometry()>>& odd_scenes();

}  // namespace warpline::bench
