// The passes that turn a graph's values into tensors for a caller.
#pragma once

#include "pipelines/pass.h"

namespace warpline {

// For a port of this type: a pass with the input "value" and one output. For voxels, `of_grid` gives not the cells
// but four doubles on the host: the grid's origin and a voxel's side.
std::unique_ptr<Pass> make_result(std::string_view type, bool of_grid);

}  // namespace warpline
