// Stereolithography files, as text or binary. Equal corners become one vertex.
#include <algorithm>
#include <bit>
#include <utility>

#include "host/io/large_memory.h"
#include "host/io/mesh/text.h"
#include "host/io/mesh_files.h"

namespace warpline {
namespace {

constexpr size_t header_bytes = 84, facet_bytes = 50;

// Gives the indices, and leaves each different corner once.
std::vector<u32> weld(std::vector<vec3>& corners) {
  constexpr u32 vacant = ~0U;
  auto indices = make_large<std::vector<u32>>(corners.size());
  std::vector<u32> table;
  const auto slot_of = [&](vec3 corner) -> u32& {
    const auto bits = bit_cast<uvec3>(corner);
    size_t slot = std::hash<std::string_view>{}({reinterpret_cast<const char*>(&bits), sizeof bits});
    while (table[slot &= table.size() - 1] != vacant && bit_cast<uvec3>(corners[table[slot]]) != bits) ++slot;
    return table[slot];
  };
  u32 count = 0;
  for (size_t i = 0; i < corners.size(); ++i) {
    if (size_t{2} * count >= table.size()) {
      table = make_large<std::vector<u32>>(std::bit_ceil(greatest(2 * table.size(), corners.size() / 3 + 2)), vacant);
      for (u32 known = 0; known < count; ++known) slot_of(corners[known]) = known;
    }
    u32& slot = slot_of(corners[i]);
    if (slot == vacant) corners[slot = count++] = corners[i];
    indices[i] = slot;
  }
  corners.resize(count);
  corners.shrink_to_fit();
  return indices;
}

// A binary file may start with "solid" too, but no text has the zero bytes of its count and facets.
bool is_binary(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, header_bytes + facet_bytes);
  return start.find('\0') != std::string_view::npos ||
         (bytes.size() >= header_bytes && (bytes.size() - header_bytes) % facet_bytes == 0 &&
          static_cast<u8>(bytes[header_bytes - 1]) < '\t');
}

std::vector<vec3> read_binary(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    throw std::runtime_error("a text file must be in ASCII or UTF-8, not UTF-16");
  }
  if (bytes.size() < header_bytes) throw std::runtime_error("it ends within its header");
  u32 count = 0;
  std::memcpy(&count, &bytes[header_bytes - 4], 4);
  if (const size_t held = (bytes.size() - header_bytes) / facet_bytes; held != count) {
    throw std::runtime_error(fmt::format("its header lists {} triangles, but it holds {}", count, held));
  }
  auto corners = make_large<std::vector<vec3>>(size_t{3} * count);
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(&corners[3 * i], &bytes[header_bytes + i * facet_bytes + sizeof(vec3)], 3 * sizeof(vec3));
  }
  return corners;
}

std::vector<dvec3> read_text(std::string_view bytes) {
  std::vector<dvec3> corners;
  size_t facet_start = 0;
  bool started = false, is_open = false;
  for (Text text(bytes); text.next_line();) {
    const std::string keyword = text.keyword();
    if (keyword.starts_with("solid")) {
      started = is_open = true;
    } else if (!is_open) {
      text.fail(fmt::format("expected 'solid', found {}", excerpt(keyword)));
    } else if (keyword == "vertex") {
      text.numbers({&corners.emplace_back().x, 3}, 3);
    } else if (keyword == "endloop" || keyword == "endfacet" || keyword == "endsolid" || keyword == "end") {
      if (const size_t count = corners.size() - std::exchange(facet_start, corners.size()); count != 0 && count != 3) {
        text.fail(fmt::format("a facet has {} vertices, not 3", count));
      }
      is_open = (keyword == "end" ? "end" + text.keyword() : keyword) != "endsolid";
    } else if (keyword != "facet" && keyword != "outer" && keyword != "color") {
      text.fail(fmt::format("{} is not an STL keyword", excerpt(keyword)));
    }
  }
  if (!started || is_open) throw std::runtime_error("it ends before 'endsolid'");
  return corners;
}

}  // namespace

Scene read_stl(std::string_view bytes) {
  Geometry geometry;
  if (is_binary(bytes)) {
    geometry.positions = read_binary(bytes);
  } else {
    geometry.set_positions(read_text(bytes));
  }
  geometry.indices = weld(geometry.positions);
  return Scene::of(std::move(geometry));
}

}  // namespace warpline
