// Passes ask for textures one by one, in the order of the materials. Decoding one keeps only one core busy.
#pragma once

#include "pipelines/scene/scene.h"

namespace warpline {

// From now on, whoever decodes one of the scene's textures has idle cores decode those that follow it.
void decode_textures_in_batches(Scene& scene);

}  // namespace warpline
