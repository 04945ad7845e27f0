#include "kernels/simt/cuda_graph.h"

#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>

namespace warpline::simt::cuda {

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  // Kernels and graphs take memory too.
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(fmt::format("CUDA has no room left while {}", doing));
  throw std::runtime_error(fmt::format("CUDA error while {}: {}", doing, cudaGetErrorString(status)));
}

namespace {

// The share of a multiprocessor's memory that is not cache. Kernels that divide it differently cannot share one, and
// one that starts early would then be packed onto the first few to fall idle. So there are three usual shares.
int shared_percent(const Entry& entry) {
  constexpr int little = 44, usual = 86;
  constexpr size_t little_bytes = 100 << 10, reserved_bytes = 1024;
  if (entry.shared_bytes == 0) return 0;
  if (!entry.favours_cache && !entry.needs_all_cache) return usual;
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, entry.cuda_kernel, static_cast<int>(entry.threads),
                                                      entry.shared_bytes),
        "computing occupancy");
  const size_t needed = blocks * (entry.shared_bytes + reserved_bytes);
  if (entry.favours_cache) return needed <= little_bytes ? little : usual;
  int device = 0, whole = 0;
  check(cudaGetDevice(&device), "dividing the cache");
  check(cudaDeviceGetAttribute(&whole, cudaDevAttrMaxSharedMemoryPerMultiprocessor, device), "dividing the cache");
  // CUDA rounds this up to a size that the GPU offers.
  return static_cast<int>(100 * needed / whole);
}

}  // namespace

cudaFuncAttributes prepare_kernel(const Entry& entry) {
  if (entry.cuda_kernel == nullptr) throw std::logic_error("a kernel for the GPU must be launched from a .cu file");
  check(cudaFuncSetAttribute(entry.cuda_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(entry.shared_bytes)),
        "reserving shared memory");
  check(cudaFuncSetAttribute(entry.cuda_kernel, cudaFuncAttributePreferredSharedMemoryCarveout, shared_percent(entry)),
        "dividing the cache");
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, entry.cuda_kernel), "loading a kernel");
  return attributes;
}

namespace {

using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

// Shows in Nsight's timelines.
struct NamedRange {
  explicit NamedRange(std::string_view name) { nvtxRangePushA(std::string(name).c_str()); }
  NamedRange(const NamedRange&) = delete;
  ~NamedRange() { nvtxRangePop(); }
};

// Holds the argument pointer that CUDA's node parameters point at.
class KernelNode {
 public:
  explicit KernelNode(const Launch& launch)
      : arguments_(const_cast<std::byte*>(launch.arguments.data())),
        parameters_{.func = const_cast<void*>(launch.entry->cuda_kernel),
                    .gridDim = {launch.blocks.x, launch.blocks.y, launch.blocks.z},
                    .blockDim = {launch.entry->threads},
                    .sharedMemBytes = launch.entry->shared_bytes,
                    .kernelParams = &arguments_,
                    .extra = nullptr} {}
  KernelNode(const KernelNode&) = delete;

  const cudaKernelNodeParams* operator->() const { return &parameters_; }
  const cudaKernelNodeParams* get() const { return &parameters_; }

 private:
  void* arguments_;
  cudaKernelNodeParams parameters_;
};

class CudaGraph final : public Executable {
 public:
  CudaGraph(std::shared_ptr<Device> device, int ordinal, cudaStream_t stream, std::vector<Launch> launches)
      : device_(std::move(device)), ordinal_(ordinal), stream_(stream), launches_(std::move(launches)) {
    select();
    cudaGraph_t graph = nullptr;
    check(cudaGraphCreate(&graph, 0), "creating a graph");
    graph_.reset(graph);
    for (const Launch& launch : launches_) add(launch);
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph, 0), "instantiating a graph");
    executable_.reset(executable);
  }

  bool update(const std::vector<Launch>& launches) override {
    const auto patchable = [](const Launch& old, const Launch& now) {
      return old.entry == now.entry && old.after == now.after &&
             (now.entry->cuda_call == nullptr || old.arguments == now.arguments);
    };
    if (!std::ranges::equal(launches_, launches, patchable)) return false;
    select();
    for (size_t i = 0; i < launches.size(); ++i) {
      if (launches_[i].arguments == launches[i].arguments && launches_[i].blocks == launches[i].blocks) continue;
      launches_[i] = launches[i];
      check(cudaGraphExecKernelNodeSetParams(executable_.get(), nodes_[i], KernelNode(launches_[i]).get()),
            launches_[i].name);
    }
    return true;
  }

  void run() override {
    select();
    const NamedRange range("warpline.frame");
    check(cudaGraphLaunch(executable_.get(), stream_), "launching a frame");
  }

  double time(Cache cache) override {
    return time_steps(cache, 1, [&](size_t) { run(); })[0];
  }

  // An event takes about as long as a small kernel, so the time of a step without a launch is taken off each.
  std::vector<double> time_each(Cache cache) override {
    constexpr size_t idle_steps = 3;
    std::vector<double> seconds = time_steps(cache, idle_steps + launches_.size(), [&](size_t i) {
      if (i >= idle_steps) launch_alone(launches_[i - idle_steps], stream_);
    });
    const double idle = *std::min_element(seconds.begin(), seconds.begin() + idle_steps);
    seconds.erase(seconds.begin(), seconds.begin() + idle_steps);
    for (double& one : seconds) one = std::max(one - idle, 0.0);
    return seconds;
  }

 private:
  void select() const { check(cudaSetDevice(ordinal_), "selecting the device"); }

  void add(const Launch& launch) {
    cudaGraphNode_t node = nullptr;
    cudaGraphEdgeData edge{};
    if (launch.entry->cuda_call != nullptr) {
      check(cudaGraphAddChildGraphNode(&node, graph_.get(), nullptr, 0, capture(launch).get()), launch.name);
    } else {
      // Only code compiled for Hopper or later holds the wait of `await_previous_launch`.
      const bool awaits = prepare_kernel(*launch.entry).ptxVersion >= 90 && !launch.entry->starts_late;
      if (awaits && launch.after.size() == 1 && launches_[launch.after[0]].entry->cuda_call == nullptr) {
        edge.from_port = cudaGraphKernelNodePortProgrammatic;
        edge.type = cudaGraphDependencyTypeProgrammatic;
      }
      check(cudaGraphAddKernelNode(&node, graph_.get(), nullptr, 0, KernelNode(launch).get()), launch.name);
    }
    for (const u32 earlier : launch.after) {
#if CUDART_VERSION >= 13000
      check(cudaGraphAddDependencies(graph_.get(), &nodes_[earlier], &node, &edge, 1), launch.name);
#else
      check(cudaGraphAddDependencies_v2(graph_.get(), &nodes_[earlier], &node, &edge, 1), launch.name);
#endif
    }
    nodes_.push_back(node);
  }

  Graph capture(const Launch& launch) const {
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), launch.name);
    launch_alone(launch, stream_);
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(stream_, &graph), launch.name);
    return Graph(graph);
  }

  void flush_cache() {
    int cache_bytes = 0;
    check(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, ordinal_), "reading the cache size");
    const size_t bytes = 2 * static_cast<size_t>(cache_bytes);
    if (!evicting_) evicting_ = device_->allocate_bytes(bytes);
    check(cudaMemsetAsync(evicting_.get(), 0, bytes, stream_), "flushing the cache");
  }

  template <class Step>
  std::vector<double> time_steps(Cache cache, size_t steps, const Step& step) {
    select();
    while (events_.size() <= steps) {
      cudaEvent_t event = nullptr;
      check(cudaEventCreate(&event), "creating an event");
      events_.emplace_back(event);
    }
    if (cache == Cache::flushed) flush_cache();
    spin(stream_, 100e-6 + 20e-6 * static_cast<double>(steps));
    for (size_t i = 0; i <= steps; ++i) {
      check(cudaEventRecord(events_[i].get(), stream_), "recording an event");
      if (i < steps) step(i);
    }
    device_->wait();
    std::vector<double> seconds(steps);
    for (size_t i = 0; i < steps; ++i) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, events_[i].get(), events_[i + 1].get()), "reading an event");
      seconds[i] = milliseconds / 1e3;
    }
    return seconds;
  }

  std::shared_ptr<Device> device_;
  int ordinal_;
  cudaStream_t stream_;
  std::vector<Launch> launches_;
  std::vector<cudaGraphNode_t> nodes_;
  Graph graph_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
  std::vector<Event> events_;
  std::shared_ptr<void> evicting_;
};

}  // namespace

void launch_alone(const Launch& launch, cudaStream_t stream) {
  const NamedRange range(launch.name);
  if (launch.entry->cuda_call != nullptr) {
    launch.entry->cuda_call(launch.arguments.data(), stream);
    return;
  }
  const KernelNode node(launch);
  check(cudaLaunchKernel(node->func, node->gridDim, node->blockDim, node->kernelParams, node->sharedMemBytes, stream),
        launch.name);
}

std::unique_ptr<Executable> build_graph(std::shared_ptr<Device> device, int ordinal, cudaStream_t stream,
                                        const std::vector<Launch>& launches) {
  return std::make_unique<CudaGraph>(std::move(device), ordinal, stream, launches);
}

}  // namespace warpline::simt::cuda
