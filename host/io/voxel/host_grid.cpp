#include "host/io/voxel/host_grid.h"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_for.h>

#include <numeric>

#include "kernels/voxel/ranks.h"
#include "pipelines/srgb.h"

namespace warpline {
namespace {

template <class T>
simt::Buffer<T> holding(std::vector<T> values) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return {{owner, owner->data()}, owner->size()};
}

Srgb encode(vec3 linear) {
  const auto channel = [](float value) { return std::lround(255 * linear_to_srgb(saturate(value))); };
  return {channel(linear.r), channel(linear.g), channel(linear.b)};
}

}  // namespace

GridBuilder::GridBuilder(const Grid& grid) : grid_(grid), layout_{voxel::Tiling::of(grid.size)} {
  if (constexpr i32 side = 8192; grid.dense_bytes() > Grid{ivec3(side)}.dense_bytes()) {
    throw std::runtime_error(
        fmt::format("its grid of {} voxels is too large: a file may have as many as {}^3", grid.shown(), side));
  }
  pages_.resize(layout_.brick_count(), voxel::Bits::empty_page);
  words_.resize(voxel::brick_words, 0);
  words_.resize(size_t{voxel::Bits::shared_pages} * voxel::brick_words, ~0U);
}

u32& GridBuilder::word(ivec3 voxel) {
  u32& page = pages_[layout_.brick_of(voxel)];
  if (page == voxel::Bits::empty_page) {
    page = words_.size() / voxel::brick_words;
    words_.resize(words_.size() + voxel::brick_words);
  }
  return words_[size_t{page} * voxel::brick_words + voxel::Bits::place_in_brick(voxel)];
}

Voxels GridBuilder::finish() && {
  return {grid_, {grid_.size, holding(std::move(words_)), holding(std::move(pages_))}};
}

Voxels GridBuilder::of(const Grid& grid, const std::vector<Colored>& voxels) {
  GridBuilder builder(grid);
  for (const Colored& one : voxels) builder.set(one.voxel);
  Voxels made = std::move(builder).finish();
  const size_t bricks = made.bits.pages.size();
  RankedGrid& ranked = made.valued.emplace(made.bits, holding(std::vector<u32>(bricks)),
                                           holding(std::vector<u16>(made.bits.words.size())));
  const voxel::Ranks ranks = ranked.view();
  u64 total = 0;
  for (size_t brick = 0; brick < bricks; ++brick) voxel::CountVoxels{ranks, &total}(brick);
  std::exclusive_scan(ranks.before_brick, ranks.before_brick + bricks, ranks.before_brick, 0U);
  ranked.count = static_cast<u32>(total);

  std::array<float, 256> linear{};
  for (u32 i = 0; i < linear.size(); ++i) linear[i] = static_cast<float>(srgb_to_linear(i / 255.0));
  std::vector<vec3> colors(total);
  for (const auto& [voxel, color] : voxels) {
    colors[ranks.of(voxel)] = {linear[color.r], linear[color.g], linear[color.b]};
  }
  made.values = {
      .meaning = Meaning::color, .size = {1, total, 1}, .channels = 3, .memory = holding(std::move(colors)).memory()};
  return made;
}

SrgbColors::SrgbColors(const Voxels& voxels) : ranks_(voxels.colors().ranks) {
  const voxel::Colors linear = voxels.colors();
  colors_.resize(size_t{linear.count} + 1, encode(voxel::Colors{}.at({})));
  tbb::parallel_for(0U, linear.count, [&](u32 rank) { colors_[rank] = encode(linear.values[rank]); });
  // If no voxel needs it, it must not take a place in a palette.
  if (voxels.values_all()) colors_.back() = colors_.front();
}

size_t count_set(const voxel::Bits& bits) {
  u64 total = 0;
  for (u32 brick = 0; brick < bits.brick_count(); ++brick) voxel::CountVoxels{{bits}, &total}(brick);
  return total;
}

}  // namespace warpline
