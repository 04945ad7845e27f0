// Kernel headers have to compile at run time too. A program of its own, so that nothing installed links to NVRTC.
#include <gtest/gtest.h>
#include <nvrtc.h>

#include <filesystem>
#include <fstream>

#include "kernels/simt/compiler.h"

namespace {

namespace fs = std::filesystem;

TEST(Nvrtc, CompilesEveryKernelHeader) {
  std::string source;
  for (const auto& entry : fs::recursive_directory_iterator(SOURCE_FOLDER "/kernels")) {
    const bool for_device = entry.path().parent_path().filename() != "simt" || entry.path().filename() == "queue.h";
    if (for_device && entry.path().extension() == ".h") source += "#include \"" + entry.path().string() + "\"\n";
  }
  source += R"(
    using namespace warpline;
    template <class Kernel> __global__ void run(Kernel kernel, simt::Block block) {
      __shared__ typename Kernel::Shared shared;
      kernel(block, shared);
    }
    using Program = raster::Program<shading::SurfaceVertexShader, shading::MaterialShader, shading::BlendOver,
                                    raster::Plane<Aligned4>>;)";

  const std::vector<const char*> names{"cassert", "cfloat",  "climits", "cmath",  "cstddef",
                                       "cstdint", "cstring", "cuda.h",  "limits", "type_traits"};
  const std::vector<const char*> stand_ins(names.size(), "#include \"kernels/simt/nvrtc_std.h\"\n");
  nvrtcProgram program = nullptr;
  ASSERT_EQ(nvrtcCreateProgram(&program, source.c_str(), "all.cu", static_cast<int>(names.size()), stand_ins.data(),
                               names.data()),
            NVRTC_SUCCESS);
  nvrtcAddNameExpression(program, "run<raster::Setup<raster::PlainVertexShader, true>>");
  nvrtcAddNameExpression(program, "run<raster::Fine<raster::ProgramTarget<false, true, Program>>>");
  nvrtcAddNameExpression(program, "run<voxel::Setup<voxel::PlainVertexShader, voxel::Crossings, voxel::ToggleInGrid>>");

  const std::vector<const char*> options{"--std=c++20",     "--gpu-architecture=compute_75",
                                         "--fmad=false",    "-default-device",
                                         "--device-int128", "-I" SOURCE_FOLDER,
                                         "-I" CUDA_FOLDER,  "-I" CUDA_FOLDER "/cccl",
                                         "-I" BUILD_FOLDER};
  const nvrtcResult result = nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, ' ');
  nvrtcGetProgramLog(program, log.data());
  EXPECT_EQ(result, NVRTC_SUCCESS) << log.substr(0, 8000);
  nvrtcGetPTXSize(program, &size);
  EXPECT_GT(size, 100000);
  nvrtcDestroyProgram(&program);
}

TEST(Nvrtc, IgnoresHeadersInTheWorkingFolder) {
  using namespace warpline;
  const fs::path folder = fs::path(BUILD_FOLDER) / "decoys", before = fs::current_path();
  fs::create_directories(folder / "kernels/simt");
  for (const char* decoy : {"entry_points.h", "nvrtc_std.h"}) {
    std::ofstream(folder / "kernels/simt" / decoy) << "#error not the library's\n";
  }
  const fs::path headers = simt::library_file().parent_path().parent_path() / "include/warpline";
  const std::string text = R"(
    #include "kernels/simt/entry_points.h"
    struct CompiledKernel {
      static constexpr unsigned threads = 32;
      struct Shared {};
      WL_DEVICE void operator()(warpline::simt::Block&, Shared&) const {}
    };)";
  fs::current_path(folder);
  EXPECT_NO_THROW(simt::cuda_compiler_for(90)->compile({text, headers, headers}, folder / "kernel.cubin"));
  fs::current_path(before);
}

}  // namespace
