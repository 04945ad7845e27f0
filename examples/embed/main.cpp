// Draws a square that moves away, from memory and a stream that belong to this program.
#include <algorithm>
#include <cstdio>

#include "host/embed/function.h"

#if WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace {

using namespace warpline;

// Stands for your own GPU code. Without a GPU, the CPU executor reads host memory in place.
struct Application {
  explicit Application([[maybe_unused]] bool on_gpu) {
#if WITH_CUDA
    if (on_gpu) check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
#endif
  }

  std::shared_ptr<void> allocate(size_t bytes) const {
#if WITH_CUDA
    if (void* memory = nullptr; stream != nullptr) {
      check(cudaMalloc(&memory, bytes));
      return {memory, cudaFree};
    }
#endif
    return std::make_shared<char[]>(bytes);
  }

  void copy(void* to, const void* from, size_t bytes) const {
#if WITH_CUDA
    if (stream != nullptr) return check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
#endif
    std::memcpy(to, from, bytes);
  }

#if WITH_CUDA
  static void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  }
  cudaStream_t stream = nullptr;
#else
  void* stream = nullptr;
#endif
};

void draw() {
  Function rasterize(simt::open_device(), {Callee::Kind::pass, "rasterize", {"depth"}});
  const Application own(rasterize.device().is_gpu());
  std::printf("%s\n", rasterize.device().name().c_str());

  const u32 faces[] = {0, 1, 2, 0, 2, 3};
  const auto face_memory = own.allocate(sizeof(faces)), vertex_memory = own.allocate(4 * sizeof(vec3));
  own.copy(face_memory.get(), faces, sizeof(faces));
  const MeshTensors mesh{{Scalar::f32, {4, 3}, vertex_memory.get()}, {Scalar::u32, {2, 3}, face_memory.get()}};
  const CameraKeys camera{
      {{"eye", std::vector{0.0, 0.0, 0.0}}, {"target", std::vector{0.0, 0.0, -1.0}}, {"vfov_deg", 90}}};

  for (const float distance : {2.0F, 4.0F, 8.0F}) {
    const vec3 vertices[] = {{-1, -1, -distance}, {1, -1, -distance}, {1, 1, -distance}, {-1, 1, -distance}};
    own.copy(vertex_memory.get(), vertices, sizeof(vertices));

    rasterize.device().follow(own.stream);
    const Tensor depth = rasterize({{"mesh", mesh}, {"camera", camera}, {"size", Setting("64x64")}})[0];

    std::vector<float> seen(depth.count());
    own.copy(seen.data(), depth.data, depth.bytes());  // A copy to pageable memory is complete on return.
    std::printf("%td pixels at %.2f\n", std::ranges::count_if(seen, [](float value) { return value > 0; }),
                std::ranges::max(seen));
  }
}

}  // namespace

int main() {
  try {
    draw();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
