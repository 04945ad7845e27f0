// The few words that differ between the compilers of a kernel: nvcc, NVRTC and the host's.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define WL_DEVICE __host__ __device__ __forceinline__
#else
#define WL_DEVICE inline
#endif

// Arrays stay in registers only when the loops that index them are unrolled.
#ifdef __CUDA_ARCH__
#define WL_UNROLL _Pragma("unroll")
#define WL_NO_UNROLL _Pragma("unroll 1")
#else
#define WL_UNROLL
#define WL_NO_UNROLL
#endif

namespace warpline {

using i32 = std::int32_t;
using i64 = std::int64_t;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using std::size_t;

// For a pointer that was itself loaded from memory: says that it is not to shared memory, which frees the compiler.
template <class T>
WL_DEVICE T* in_device_memory(T* pointer) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

}  // namespace warpline
