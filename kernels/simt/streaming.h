// Streaming suits memory that is used once. The cache gives it up first, and so keeps what later stages will read.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::simt {

// 32 bits that no running kernel writes. The load starts here; the compiler would put a plain one next to its use.
template <bool Streaming, class T>
WL_DEVICE T load_ahead(const T* source) {
#ifdef __CUDA_ARCH__
  u32 bits;
  if constexpr (Streaming) {
    asm volatile("ld.global.cs.nc.b32 %0, [%1];" : "=r"(bits) : "l"(__cvta_generic_to_global(source)));
  } else {
    asm volatile("ld.global.nc.b32 %0, [%1];" : "=r"(bits) : "l"(__cvta_generic_to_global(source)));
  }
  return bit_cast<T>(bits);
#else
  return *source;
#endif
}

template <class T>
WL_DEVICE void store_streaming(T* target, const T& value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 8 && alignof(T) == 8) {
    __stcs(reinterpret_cast<long long*>(target), bit_cast<long long>(value));
    return;
  } else if constexpr (sizeof(T) == 16 && alignof(T) == 16) {
    __stcs(reinterpret_cast<float4*>(target), bit_cast<float4>(value));
    return;
  }
#endif
  *target = value;
}

}  // namespace warpline::simt
