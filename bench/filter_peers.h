// The toolkit's libraries, as passes to time beside ours. They are large, so they are loaded only if they are there.
#pragma once

#include "pipelines/pass.h"

namespace warpline::bench {

// Convolves `image` with `kernel` in floats: pad, transform, multiply, transform back and crop.
bool has_cufft();
std::unique_ptr<Pass> make_cufft();

// Solves a tridiagonal system for each row and each column of each channel of `image`, and does nothing else.
bool has_cusparse();
std::unique_ptr<Pass> make_cusparse();

}  // namespace warpline::bench
