// Camera files: see docs/scenes.md.
#pragma once

#include "pipelines/scene/scene.h"

namespace warpline {

// `source` is a file, or "file#name" for one of its named cameras. `scene` may be null.
Cameras load_cameras(const std::filesystem::path& source, const Scene* scene);

}  // namespace warpline
