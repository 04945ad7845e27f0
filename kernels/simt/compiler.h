// Compiling one kernel at run time: with NVRTC for a GPU, and with the system's C++ compiler for the CPU.
#pragma once

#include <filesystem>

#include "kernels/simt/device.h"

namespace warpline::simt {

class Compiler {
 public:
  // `text` includes simt/entry_points.h and names its kernel `CompiledKernel`.
  struct Unit {
    std::string text;
    std::filesystem::path headers, own_folder;  // the library's and the user's
  };

  virtual ~Compiler() = default;

  // Whatever, besides the sources, decides the binary.
  virtual std::string identity() const = 0;
  // Throws the compiler's messages. It may leave other files beside `binary`.
  virtual void compile(const Unit& unit, const std::filesystem::path& binary) const = 0;
  // The code stays loaded for good, since launches point at it.
  virtual Entry load(const std::filesystem::path& binary) const = 0;
};

std::unique_ptr<Compiler> cpu_compiler();
// For the GPU of this ordinal.
std::unique_ptr<Compiler> cuda_compiler(int ordinal);
// For an architecture such as 90. Compiling needs no GPU.
std::unique_ptr<Compiler> cuda_compiler_for(int architecture);

// The shared library that holds this code.
std::filesystem::path library_file();

}  // namespace warpline::simt
