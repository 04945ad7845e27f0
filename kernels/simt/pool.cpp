#include "kernels/simt/pool.h"

#include <algorithm>
#include <utility>

namespace warpline::simt {

void merge_into(Frontier& frontier, const Frontier& other) {
  for (const u32 launch : other) {
    if (std::ranges::find(frontier, launch) == frontier.end()) frontier.push_back(launch);
  }
}

std::shared_ptr<void> Pool::take(size_t bytes, Backing backing) {
  if (bytes == 0) return nullptr;
  Block& block = find_or_allocate(bytes, backing);
  block.taken = block.in_this_frame = true;
  merge_into(frontier, block.last_users);
  return {block.memory.get(), [self = shared_from_this(), &block](void*) {
            block.taken = false;
            block.last_users = self->frontier;
          }};
}

// Whether the next launch comes after these anyway.
bool Pool::awaits(const Frontier& others) const {
  if (others.empty()) return true;
  const u32 first = std::ranges::min(others);
  std::vector<bool> earlier(launches_->size());
  for (const u32 launch : frontier) earlier[launch] = true;
  for (size_t launch = launches_->size() - 1; launch > first; --launch) {
    if (!earlier[launch]) continue;
    for (const u32 before : (*launches_)[launch].after) earlier[before] = true;
  }
  return std::ranges::all_of(others, [&](u32 launch) { return earlier[launch]; });
}

Pool::Block* Pool::find_idle(size_t bytes, Backing backing) {
  // Reuse orders its users, which costs more than a small block is worth.
  constexpr size_t smallest_reused = 64 << 10;
  const bool may_overlap = for_overlap_ + bytes <= most_for_overlap_;
  Block* best = nullptr;
  bool passed_over = false;
  for (Block& block : blocks_) {
    const bool fits =
        block.bytes >= bytes && block.bytes / 4 <= bytes && block.bytes >= smallest_reused && block.backing == backing;
    if (!block.in_this_frame || block.taken || !fits || (best != nullptr && block.bytes >= best->bytes)) continue;
    if (may_overlap && !awaits(block.last_users)) {
      passed_over = true;
    } else {
      best = &block;
    }
  }
  if (best == nullptr && passed_over) for_overlap_ += bytes;
  return best;
}

// Blocks of earlier frames only stand in for the allocation that made them, so every frame decides alike.
Pool::Block& Pool::find_or_allocate(size_t bytes, Backing backing) {
  if (Block* idle = find_idle(bytes, backing)) return *idle;
  for (Block& block : blocks_) {
    const bool is_alike = block.bytes == bytes && block.backing == backing;
    if (!block.in_this_frame && !block.taken && is_alike && !block.is_lent()) return block;
  }
  std::shared_ptr<void> memory;
  try {
    memory = device_->allocate_bytes(bytes, backing);
  } catch (const OutOfMemory&) {
    release_unused();
    // If this fails too, the frame is recorded again with none for overlap.
    const size_t most = std::exchange(most_for_overlap_, 0);
    memory = device_->allocate_bytes(bytes, backing);
    most_for_overlap_ = most;
  }
  return blocks_.emplace_back(Block{.memory = std::move(memory), .bytes = bytes, .backing = backing});
}

std::shared_ptr<void> Pool::lend(const void* memory) const {
  const auto found = std::ranges::find(blocks_, memory, [](const Block& block) { return block.memory.get(); });
  return found != blocks_.end() ? found->memory : nullptr;
}

void Pool::begin_frame(const std::vector<Launch>& launches) {
  launches_ = &launches;
  frontier.clear();
  for_overlap_ = 0;
  for (Block& block : blocks_) {
    block.idle_frames = block.in_this_frame ? 0 : block.idle_frames + 1;
    block.in_this_frame = false;
    block.last_users.clear();
  }
}

size_t Pool::idle_bytes() const {
  size_t bytes = 0;
  for (const Block& block : blocks_) bytes += block.taken ? 0 : block.bytes;
  return bytes;
}

void Pool::release_unused() {
  // A caller's loop holds the last result while it asks for the next, so two blocks take turns.
  blocks_.remove_if([](const Block& block) {
    return !block.taken && !block.in_this_frame && !(block.is_lent() && block.idle_frames < 2);
  });
}

}  // namespace warpline::simt
