// Memory that lives for part of a frame. A frame that asks as the last one did gets the same addresses.
#pragma once

#include <list>

#include "kernels/simt/device.h"

namespace warpline::simt {

// The launches of a frame that the next one has to wait for.
using Frontier = std::vector<u32>;

void merge_into(Frontier& frontier, const Frontier& other);

class Pool : public std::enable_shared_from_this<Pool> {
 public:
  explicit Pool(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  // Memory is free for reuse as soon as its handle is dropped, which is before its launches have run. So a block
  // remembers the frontier of that moment, and its next user waits for it. Within limits, a branch that would not
  // have waited gets other memory.
  std::shared_ptr<void> take(size_t bytes, Backing backing);
  // Keeps a result from being reused by later frames, for as long as the handle lives. Any thread may drop that, also
  // after the pool is gone. Null if the memory is not a block of this pool.
  std::shared_ptr<void> lend(const void* memory) const;
  // `launches` grows as the frame is recorded.
  void begin_frame(const std::vector<Launch>& launches);
  void release_unused();
  size_t idle_bytes() const;

  Frontier frontier;

 private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes = 0;
    Backing backing = Backing::plain;
    bool taken = false;
    bool in_this_frame = false;
    Frontier last_users;
    u32 idle_frames = 0;

    bool is_lent() const { return memory.use_count() > 1; }
  };

  Block& find_or_allocate(size_t bytes, Backing backing);
  Block* find_idle(size_t bytes, Backing backing);
  bool awaits(const Frontier& others) const;

  std::shared_ptr<Device> device_;
  std::list<Block> blocks_;
  const std::vector<Launch>* launches_ = nullptr;
  // Memory that a frame may take, and has taken, only so that branches overlap.
  size_t most_for_overlap_ = size_t{256} << 20, for_overlap_ = 0;
};

}  // namespace warpline::simt
