// CUB's segmented sorts, as peers of ours. They run on a GPU alone.
#include "bench/sort_cases.h"

#ifdef __CUDACC__
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>
#endif

namespace warpline::bench {

#ifdef __CUDACC__
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  return {event, cudaEventDestroy};
}

}  // namespace

// One of them waits for the host, so neither is part of a graph. An untimed call before each keeps the GPU busy while
// the timed one is launched.
std::function<double()> cub_sort(simt::Device& device, const SortInput& input, CubSort which) {
  const auto keys = device.allocate<float>(input.keys.count());
  const auto payloads = device.allocate<u32>(keys.size());
  const auto sort = [=](void* workspace, size_t& bytes) {
    const auto call = [&](auto function) {
      check(function(workspace, bytes, input.keys.data<const float>(), keys.data(), input.payloads.data<const u32>(),
                     payloads.data(), static_cast<int>(keys.size()), static_cast<int>(input.offsets.count() - 1),
                     input.offsets.data<const i32>(), input.offsets.data<const i32>() + 1));
    };
    if (which == CubSort::radix) {
      call([](auto&&... arguments) { return cub::DeviceSegmentedRadixSort::SortPairs(arguments...); });
    } else {
      call([](auto&&... arguments) { return cub::DeviceSegmentedSort::StableSortPairs(arguments...); });
    }
  };
  size_t bytes = 0;
  sort(nullptr, bytes);
  return [sort, bytes, workspace = device.allocate<std::byte>(bytes)]() mutable {
    const Event start = make_event(), stop = make_event();
    for (const Event* event : {&start, &stop}) {
      sort(workspace.data(), bytes);
      check(cudaEventRecord(event->get()));
    }
    check(cudaEventSynchronize(stop.get()));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
    return milliseconds / 1e3;
  };
}
#else
std::function<double()> cub_sort(simt::Device& /*device*/, const SortInput& /*input*/, CubSort /*which*/) {
  throw std::logic_error("CUB needs a build with CUDA");
}
#endif

}  // namespace warpline::bench
