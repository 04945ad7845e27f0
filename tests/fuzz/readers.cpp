// libFuzzer's entry to the readers: see scripts/fuzz.sh. An exception is a right answer to any input.
#include <unistd.h>

#include <fstream>

#include "host/io/array_files.h"
#include "host/io/mesh/mtl.h"
#include "host/io/mesh_files.h"
#include "host/io/voxel/formats.h"

namespace warpline {
namespace {

void read_mtl(std::string_view bytes) {
  static const auto path = std::filesystem::temp_directory_path() / ("warpline-" + std::to_string(getpid()) + ".mtl");
  std::ofstream(path, std::ios::binary) << bytes;
  MtlLibraries().read(path, path.filename().string());
}

void read_as(const std::string& format, std::string_view bytes) {
  const std::filesystem::path alone = "/nonexistent/mesh";
  if (format == "ply") measure(read_ply(bytes));
  if (format == "stl") measure(read_stl(bytes));
  if (format == "off") measure(read_off(bytes));
  if (format == "obj") measure(read_obj(bytes, alone));
  if (format == "gltf" || format == "glb") measure(read_gltf(bytes, alone, 0));
  if (format == "mtl") read_mtl(bytes);
  if (format == "vox") read_vox(bytes, Up::y);
  if (format == "binvox") read_binvox(bytes);
  if (format == "npy") {
    parse_npy(bytes).shape.size() == 3 && bytes.size() % 2 == 0 ? void(read_npy_voxels(bytes)) : void(read_npy(bytes));
  }
}

}  // namespace
}  // namespace warpline

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const std::string format = std::getenv("WARPLINE_FORMAT");
  try {
    warpline::read_as(format, {data, size});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
