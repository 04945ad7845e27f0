// Brings a frame's counters to the host. For so few bytes a kernel is quicker than the copy engine.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/simt/target.h"

namespace warpline::simt::cuda {

void fetch_words(cudaStream_t stream, u32* mailbox, const u32* device, size_t count);

}  // namespace warpline::simt::cuda
