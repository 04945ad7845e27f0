// Streaming suits memory that is used once. The cache gives it up first, and so keeps what later stages will read.
#pragma once

#include "kernels/simt/math.h"

namespace warpline::simt {

// 32 bits that no running kernel writes. The load starts here; the compiler would put a plain one next to its use.
template <bool Streaming, class T>
WL_DEVICE T load_ahead(const T* source) {
#ifdef __CUDA_ARCH__
  u32 bits;
  if constexpr (Streaming) {  // NOLINT(bugprone-branch-clone): the instructions differ.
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
  if constexpr (sizeof(T) == 4) {
    asm volatile("st.global.cs.b32 [%0], %1;" ::"l"(__cvta_generic_to_global(target)), "r"(bit_cast<u32>(value)));
    return;
  } else if constexpr (sizeof(T) == 8 && alignof(T) == 8) {
    asm volatile("st.global.cs.b64 [%0], %1;" ::"l"(__cvta_generic_to_global(target)), "l"(bit_cast<u64>(value))
                 : "memory");
    return;
  } else if constexpr (sizeof(T) == 16 && alignof(T) == 16) {
    const auto words = bit_cast<uint4>(value);
    asm volatile("st.global.cs.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(target)), "r"(words.x),
                 "r"(words.y), "r"(words.z), "r"(words.w)
                 : "memory");
    return;
  }
#endif
  *target = value;
}

// Brings memory into the cache ahead of its use, without holding a register for it.
WL_DEVICE void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
#endif
}

inline constexpr size_t line_bytes = 128;

// Spares the cache writing back an aligned line that nothing will read again. Its contents become undefined.
WL_DEVICE void discard_line([[maybe_unused]] void* line) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(__cvta_generic_to_global(line)) : "memory");
#endif
}

}  // namespace warpline::simt
