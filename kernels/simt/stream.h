// Records a frame's launches, runs them as one graph, and runs them again if a queue turns out too small.
#pragma once

#include <functional>

#include "kernels/simt/pool.h"

namespace warpline::simt {

struct StageTime {
  std::string name;
  double seconds;
};

class Stream {
 public:
  explicit Stream(std::shared_ptr<Device> device);

  Device& device() const { return *device_; }

  // Calls `record` and runs what it launched, until every check passes. `record` must make the whole frame each time,
  // and must first drop the buffers of the previous one.
  void run(const std::function<void()>& record);

  // `name` is a literal. Reports add up the launches of each `Launch::stage`.
  template <class Kernel>
  void launch(std::string_view name, u32 blocks, const Kernel& kernel) {
    submit(name, entry_of<Kernel>(), {blocks, 1, 1}, kernel);
  }

  // For a kernel that strides over work whose amount only the device knows.
  template <class Kernel>
  void launch_resident(std::string_view name, u64 most_blocks, const Kernel& kernel) {
    launch(name, static_cast<u32>(least<u64>(most_blocks, device_->resident_blocks(entry_of<Kernel>()))), kernel);
  }

  template <class Body>
  void for_each(std::string_view name, size_t count, const Body& body) {
    using Kernel = ForEachIndex<Body>;
    launch(name, static_cast<u32>(divide_up<size_t>(count, Kernel::threads)), Kernel{body, count});
  }

  template <class Body>
  void for_each_pixel(std::string_view name, uvec3 extent, const Body& body) {
    using Kernel = ForEachPixel<Body>;
    const uvec3 blocks(divide_up(extent.x, Kernel::side), divide_up(extent.y, Kernel::side), extent.z);
    submit(name, entry_of<Kernel>(), blocks, Kernel{body, extent});
  }

  template <class Arguments>
  void submit(std::string_view name, const Entry& entry, uvec3 blocks, const Arguments& arguments) {
    static_assert(alignof(Arguments) <= 16, "the copy is aligned as `new` aligns");
    append(name, entry, blocks, std::as_bytes(std::span(&arguments, 1)));
  }

  // Uninitialised memory. Drop the handle after the last launch that uses it, and later launches reuse it.
  template <class T>
  Buffer<T> allocate(size_t count, Backing backing = Backing::compressible) {
    return {pool_->take(count * sizeof(T), keeps_plain_ ? Backing::plain : backing), count};
  }

  // Before the first frame, for callers who may pass its results to other GPUs or processes.
  void keep_memory_plain() { keeps_plain_ = true; }
  // See `Pool::lend`.
  std::shared_ptr<void> lend(const void* memory) const { return pool_->lend(memory); }

  // Puts small per-frame arrays, such as cameras, on the device. They are copied only when they change.
  template <class T>
  const T* parameters(const std::vector<T>& values) {
    return static_cast<const T*>(parameter_block(std::as_bytes(std::span(values))));
  }

  // After the frame, `accept` sees the counters. It returns false to have the frame recorded and run again.
  template <class T, class Accept>
  void check(const Buffer<T>& counters, const Accept& accept) {
    static_assert(sizeof(T) % sizeof(u32) == 0);
    const auto read = [count = counters.size(), accept](const std::byte* fetched) {
      std::vector<T> values(count);
      std::copy_n(fetched, count * sizeof(T), reinterpret_cast<std::byte*>(values.data()));
      return accept(values);
    };
    checks_.push_back({counters.memory(), counters.size() * sizeof(T), read});
  }

  // Work that can be done in parts keeps its scratch memory under this. It shrinks when the device is full.
  size_t scratch_budget() const { return scratch_budget_; }
  void limit_scratch(size_t bytes) { scratch_budget_ = bytes; }

  // Launches run in order. Setting the frontier starts a branch that waits for those launches alone.
  Frontier& frontier() { return pool_->frontier; }

  // These two run the last frame again.
  double time_frame(Cache cache = Cache::warm);
  std::vector<StageTime> time_stages(Cache cache = Cache::warm);

  // The last frame's memory, without what it has left as results.
  size_t scratch_bytes() const { return pool_->idle_bytes(); }
  const std::vector<Launch>& launches() const { return launches_; }
  u32 replays() const { return replays_; }
  u32 graphs_built() const { return graphs_built_; }

 private:
  struct ParameterBlock {
    Buffer<std::byte> device;
    std::vector<std::byte> host;
  };

  struct Check {
    std::shared_ptr<void> counters;
    size_t bytes;
    std::function<bool(const std::byte*)> accept;
  };

  bool finish_and_check();
  void append(std::string_view name, const Entry& entry, uvec3 blocks, std::span<const std::byte> arguments);
  const void* parameter_block(std::span<const std::byte> bytes);
  void send_if_changed(ParameterBlock& block, std::span<const std::byte> bytes);
  void record_within_memory(const std::function<void()>& record);

  std::shared_ptr<Device> device_;
  std::shared_ptr<Pool> pool_;
  std::vector<Launch> launches_;
  std::vector<ParameterBlock> parameters_;
  size_t parameters_used_ = 0;
  // Small arrays share a block, which is sent in one copy once the frame has been recorded.
  ParameterBlock shared_parameters_;
  std::vector<std::byte> gathered_parameters_;
  std::vector<Check> checks_;
  Buffer<std::byte> mailbox_;
  std::unique_ptr<Executable> executable_;
  size_t scratch_budget_ = size_t{1} << 30;
  bool keeps_plain_ = false;
  u32 replays_ = 0;
  u32 graphs_built_ = 0;
};

}  // namespace warpline::simt
