#include <fmt/format.h>

#include <unordered_map>

#include "kernels/simt/cuda_graph.h"

namespace warpline::simt {
namespace {

using cuda::check;

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : ordinal_(ordinal) {
    check(cudaGetDeviceProperties(&properties_, ordinal), "reading the device's properties");
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    stream_.reset(stream);
  }

  bool is_gpu() const override { return true; }
  std::string name() const override { return fmt::format("cuda:{} ({})", ordinal_, properties_.name); }

  std::map<std::string, std::string> provenance() const override {
    int driver = 0;
    check(cudaDriverGetVersion(&driver), "reading the driver's version");
    const auto megahertz = [&](cudaDeviceAttr clock) {
      int kilohertz = 0;
      check(cudaDeviceGetAttribute(&kilohertz, clock, ordinal_), "reading a clock rate");
      return std::to_string(kilohertz / 1000);
    };
    return {{"device", name()},
            {"cuda_driver", version_text(driver)},
            {"cuda_runtime", version_text(CUDART_VERSION)},
            {"gpu_peak_mhz", megahertz(cudaDevAttrClockRate)},
            {"gpu_memory_mhz", megahertz(cudaDevAttrMemoryClockRate)}};
  }

  u32 processors() const override { return properties_.multiProcessorCount; }

  u32 resident_blocks(const Entry& entry) override {
    int& per_processor = residency_[&entry];
    if (per_processor == 0) {
      select();
      cuda::prepare_kernel(entry);
      check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, entry.cuda_kernel,
                                                          static_cast<int>(entry.threads), entry.shared_bytes),
            "computing occupancy");
    }
    return per_processor * processors();
  }

  std::unique_ptr<Executable> build(const std::vector<Launch>& launches) override {
    return cuda::build_graph(shared_from_this(), ordinal_, stream_.get(), launches);
  }

  void copy_to_device(void* device, const void* host, size_t bytes) override { copy(device, host, bytes); }
  void copy_to_host(void* host, const void* device, size_t bytes) override { copy(host, device, bytes); }
  void wait() override { check(cudaStreamSynchronize(stream_.get()), "running a frame"); }

 protected:
  void* take_memory(size_t bytes) override {
    select();
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    check(status, "allocating memory");
    return memory;
  }

  void give_memory(void* memory) override { cudaFree(memory); }

 private:
  void select() const { check(cudaSetDevice(ordinal_), "selecting the device"); }

  void copy(void* to, const void* from, size_t bytes) {
    select();
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()), "copying");
    wait();
  }

  int ordinal_;
  cudaDeviceProp properties_{};
  cuda::Owned<cudaStream_t, cudaStreamDestroy> stream_;
  std::unordered_map<const Entry*, int> residency_;
};

}  // namespace

std::shared_ptr<Device> open_cuda(int ordinal) {
  cudaError_t status = cudaSetDevice(ordinal);
  if (status == cudaSuccess) status = cuda::probe_kernel_image();
  if (status != cudaSuccess) {
    cudaGetLastError();
    throw std::runtime_error(fmt::format("cuda:{} is not available: {}", ordinal, cudaGetErrorString(status)));
  }
  return std::make_shared<CudaDevice>(ordinal);
}

}  // namespace warpline::simt
