// A kernel as the host sees it: its entry points, and a launch of it.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "kernels/simt/entry_points.h"

namespace warpline::simt {

// Either `cuda_kernel` or `cuda_call` is set wherever nvcc compiled the launch.
struct Entry {
  u32 threads = 0;
  u32 shared_bytes = 0;
  void (*run_on_cpu)(const void* arguments, const CpuBlock& block) = nullptr;
  const void* cuda_kernel = nullptr;
  void (*cuda_call)(const void* arguments, void* cuda_stream) = nullptr;
  bool favours_cache = false;    // the kernel needs little shared memory, and gains from having the rest as cache
  bool needs_all_cache = false;  // it gains more from each spare byte than from sharing a processor with its neighbours
  // Its few long blocks would crowd onto the first processors that the launch before it leaves.
  bool starts_late = false;
};

struct Launch {
  std::string_view name;
  const Entry* entry;
  uvec3 blocks;
  std::vector<std::byte> arguments;
  std::vector<u32> after;  // the launches of the same frame that it waits for

  // The first two parts of its name, such as "raster.bin" of "raster.bin.count".
  std::string stage() const { return std::string(name.substr(0, name.find('.', name.find('.') + 1))); }
};

template <class Kernel>
const Entry& entry_of() {
  static_assert(Kernel::threads % warp_size == 0 && std::is_trivially_copyable_v<Kernel>);
  static const Entry entry = [] {
    Entry made{Kernel::threads, detail::shared_bytes<Kernel>(), detail::run_on_cpu<Kernel>};
    made.favours_cache = requires { requires Kernel::favours_cache; };
    made.needs_all_cache = requires { requires Kernel::needs_all_cache; };
    made.starts_late = requires { requires Kernel::starts_late; };
#ifdef __CUDACC__
    made.cuda_kernel = reinterpret_cast<const void*>(detail::run_on_gpu<Kernel>);
#endif
    return made;
  }();
  return entry;
}

}  // namespace warpline::simt
