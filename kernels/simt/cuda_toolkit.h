// A library of the CUDA Toolkit that is too large to ship, loaded when it is first needed.
#pragma once

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <filesystem>
#include <string>

namespace warpline::simt::cuda {

class ToolkitLibrary {
 public:
  // `stem` is such as "libnvrtc".
  explicit ToolkitLibrary(const std::string& stem) {
    const std::string name = stem + ".so." + std::to_string(CUDART_VERSION / 1000);
    for (const char* folder : {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/extras/CUPTI/lib64/"}) {
      if (handle_ == nullptr) handle_ = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL);
    }
    if (handle_ == nullptr) {
      throw std::runtime_error(name + " is missing: install the CUDA Toolkit, or add it to LD_LIBRARY_PATH");
    }
  }

  template <class Function>
  Function* find(const char* name) const {
    void* function = dlsym(handle_, name);
    if (function == nullptr) throw std::runtime_error(std::string("this CUDA Toolkit has no ") + name);
    return reinterpret_cast<Function*>(function);
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace warpline::simt::cuda

#define WL_FROM(library, function) (library).find<decltype(function)>(#function)
