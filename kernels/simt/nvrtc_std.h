// NVRTC has no standard library. This stands in for each of the headers that GLM and the kernels include: cassert,
// cfloat, climits, cmath, cstddef, cstdint, cstring, cuda.h, limits and type_traits.
#if defined(__CUDACC_RTC__) && !defined(WARPLINE_NVRTC_STD)
#define WARPLINE_NVRTC_STD

#include <cuda/std/cfloat>
#include <cuda/std/climits>
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/type_traits>

#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000)
#define GLM_FORCE_CXX17

namespace std {

using namespace ::cuda::std;
using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cos, ::cosh, ::sin, ::sinh, ::tan, ::tanh;
using ::ceil, ::floor, ::fma, ::frexp, ::isinf, ::isnan, ::ldexp, ::modf, ::round, ::trunc;
using ::exp, ::exp2, ::log, ::log2, ::pow, ::sqrt;

}  // namespace std

#endif
