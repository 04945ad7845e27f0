#include "host/io/voxel/palette.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>

namespace warpline {
namespace {

u32 key_of(Srgb color) { return color.r << 16 | color.g << 8 | color.b; }

struct Counted {
  Srgb color;
  u32 count;
};

struct Group {
  std::span<Counted> members;
  dvec3 mean{0}, spread{0};

  explicit Group(std::span<Counted> given) : members(given) {
    double count = 0;
    for (const Counted& member : members) {
      mean += dvec3(member.color) * static_cast<double>(member.count);
      count += member.count;
    }
    mean /= count;
    for (const Counted& member : members) {
      spread += (dvec3(member.color) - mean) * (dvec3(member.color) - mean) * static_cast<double>(member.count);
    }
  }

  double widest() const { return greatest(spread.r, spread.g, spread.b); }
};

}  // namespace

Palette make_palette(const std::vector<Srgb>& colors, size_t most) {
  std::vector<u32> keys(colors.size());
  std::ranges::transform(colors, keys.begin(), key_of);
  tbb::parallel_sort(keys);
  std::vector<Counted> different;
  for (const u32 key : keys) {
    if (different.empty() || key_of(different.back().color) != key) {
      different.push_back({Srgb(key >> 16, key >> 8, key), 0});
    }
    ++different.back().count;
  }

  std::vector<Group> groups{Group(different)};
  while (groups.size() < least(most, different.size())) {
    const auto widest = std::ranges::max_element(groups, {}, &Group::widest);
    const Group whole = *widest;
    int axis = 0;
    while (whole.spread[axis] != whole.widest()) ++axis;
    const auto upper = std::ranges::partition(
        whole.members, [&](const Counted& member) { return member.color[axis] < whole.mean[axis]; });
    *widest = Group(upper);
    groups.emplace_back(whole.members.first(whole.members.size() - upper.size()));
  }

  Palette palette{.choices = std::vector<u8>(colors.size())};
  std::vector<u8> by_key(keys.back() + 1);
  for (const Group& group : groups) {
    for (const Counted& member : group.members) by_key[key_of(member.color)] = static_cast<u8>(palette.colors.size());
    palette.colors.emplace_back(glm::round(group.mean));
  }
  std::ranges::transform(colors, palette.choices.begin(), [&](Srgb color) { return by_key[key_of(color)]; });
  return palette;
}

Palette match_palette(const std::vector<Srgb>& colors, std::vector<Srgb> palette) {
  std::vector<u8> choices(colors.size());
  tbb::parallel_for(size_t{0}, colors.size(), [&](size_t i) {
    const auto distance = [&](Srgb other) {
      const ivec3 apart = ivec3(other) - ivec3(colors[i]);
      return 2 * apart.r * apart.r + 4 * apart.g * apart.g + 3 * apart.b * apart.b;
    };
    choices[i] = static_cast<u8>(std::ranges::min_element(palette, {}, distance) - palette.begin());
  });
  return {std::move(palette), std::move(choices)};
}

}  // namespace warpline
