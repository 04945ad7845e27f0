#include "kernels/simt/cuda_graph.h"

namespace warpline::simt::cuda {
namespace {

__global__ void spin_for(i64 cycles) {
  const i64 start = clock64();
  while (clock64() - start < cycles) {
  }
}

}  // namespace

void spin(cudaStream_t stream, double seconds) {
  constexpr double cycles_per_second = 2e9;
  spin_for<<<1, 1, 0, stream>>>(static_cast<i64>(seconds * cycles_per_second));
  check(cudaGetLastError(), "launching the spin kernel");
}

cudaError_t probe_kernel_image() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(spin_for));
}

}  // namespace warpline::simt::cuda
