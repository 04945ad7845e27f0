// Values a fixed distance apart in device memory.
#pragma once

#include "kernels/simt/target.h"

namespace warpline::simt {

// Steps from each to the next. Given `first[i * stride]`, the compiler would keep every product in a register.
template <class T>
struct Strided {
  T* pointer;
  i32 stride;

  WL_DEVICE T& next() {
#ifdef __CUDA_ARCH__
    T& value = *in_device_memory(pointer);
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(pointer) : "r"(stride), "n"(sizeof(T)));
#else
    T& value = *pointer;
    pointer += stride;
#endif
    return value;
  }
};

}  // namespace warpline::simt
