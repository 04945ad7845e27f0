// Relaxed atomics on device or shared memory.
#pragma once

#include "kernels/simt/target.h"

namespace warpline::simt {

// NOLINTBEGIN(readability-non-const-parameter): the compiler's builtins write through the pointers.

WL_DEVICE u32 atomic_add(u32* target, u32 value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(target, value);
#else
  return __atomic_fetch_add(target, value, __ATOMIC_RELAXED);
#endif
}

WL_DEVICE u64 atomic_add(u64* target, u64 value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(reinterpret_cast<unsigned long long*>(target), value);
#else
  return __atomic_fetch_add(target, value, __ATOMIC_RELAXED);
#endif
}

WL_DEVICE void atomic_or(u32* target, u32 bits) {
#ifdef __CUDA_ARCH__
  atomicOr(target, bits);
#else
  __atomic_fetch_or(target, bits, __ATOMIC_RELAXED);
#endif
}

WL_DEVICE void atomic_xor(u32* target, u32 bits) {
#ifdef __CUDA_ARCH__
  atomicXor(target, bits);
#else
  __atomic_fetch_xor(target, bits, __ATOMIC_RELAXED);
#endif
}

WL_DEVICE void atomic_max(u32* target, u32 value) {
#ifdef __CUDA_ARCH__
  atomicMax(target, value);
#else
  u32 seen = __atomic_load_n(target, __ATOMIC_RELAXED);
  while (seen < value && !__atomic_compare_exchange_n(target, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

// For device memory, when the old value is not wanted.
WL_DEVICE void accumulate(u32* target, u32 value) {
#ifdef __CUDA_ARCH__
  asm volatile("red.relaxed.gpu.global.add.u32 [%0], %1;" ::"l"(__cvta_generic_to_global(target)), "r"(value));
#else
  atomic_add(target, value);
#endif
}

// For device memory. With no bits it touches nothing, and that costs no branch.
WL_DEVICE void set_bits(u32* target, u32 bits) {
#ifdef __CUDA_ARCH__
  asm volatile("{ .reg .pred any; setp.ne.u32 any, %1, 0; @any red.relaxed.gpu.global.or.b32 [%0], %1; }"
               :
               : "l"(__cvta_generic_to_global(target)), "r"(bits));
#else
  if (bits != 0) atomic_or(target, bits);
#endif
}

// Sets it to 1. Many threads may do so at once.
WL_DEVICE void raise_flag(u32* flag) {
#ifdef __CUDA_ARCH__
  if (*flag == 0) *flag = 1;
#else
  __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
#endif
}

// For device memory only. The condition costs no branch.
WL_DEVICE void atomic_max(i64* target, i64 value, bool only_if = true) {
#ifdef __CUDA_ARCH__
  asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %2, 0; @wanted red.relaxed.gpu.global.max.s64 [%0], %1; }"
               :
               : "l"(__cvta_generic_to_global(target)), "l"(value), "r"(static_cast<u32>(only_if)));
#else
  if (!only_if) return;
  i64 seen = __atomic_load_n(target, __ATOMIC_RELAXED);
  while (seen < value && !__atomic_compare_exchange_n(target, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

// What a slot in device memory holds, or has held earlier in the launch.
WL_DEVICE i64 peek(const i64* slot) {
#ifdef __CUDA_ARCH__
  return __ldcg(slot);
#else
  return __atomic_load_n(slot, __ATOMIC_RELAXED);
#endif
}

// Puts `value` in the slot if that holds 0, and returns what it holds then.
WL_DEVICE u64 claim(u64* slot, u64 value) {
#ifdef __CUDA_ARCH__
  // A cached 0 may be out of date, and nothing else can be.
  u64 held = *slot;
  if (held == 0) held = atomicCAS(reinterpret_cast<unsigned long long*>(slot), 0, value);
#else
  u64 held = 0;
  __atomic_compare_exchange_n(slot, &held, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
#endif
  return held == 0 ? value : held;
}

WL_DEVICE void shared_minimum(u64& target, u64 value) {
#ifdef __CUDA_ARCH__
  atomicMin(reinterpret_cast<unsigned long long*>(&target), value);
#else
  // A block's threads take turns.
  if (value < target) target = value;
#endif
}

// NOLINTEND(readability-non-const-parameter)

}  // namespace warpline::simt
