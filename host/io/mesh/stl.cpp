// Stereolithography files, as text or binary. Equal corners become one vertex.
#include <algorithm>
#include <bit>
#include <utility>

#include "host/io/large_memory.h"
#include "host/io/mesh/text.h"
#include "host/io/mesh_files.h"
#include "pipelines/parallel.h"

namespace warpline {
namespace {

constexpr size_t header_bytes = 84, facet_bytes = 50;

// Moves each different corner to the front, in the order in which they first appear, and gives how many there are.
u32 weld_in_turn(std::span<vec3> corners, std::span<u32> indices) {
  constexpr u32 vacant = ~0U;
  const int bits = std::bit_width(corners.size() + corners.size() / 2 + 1);
  auto table = make_large<std::vector<u32>>(size_t{1} << bits, vacant);
  const auto home_of = [&](size_t i) {
    u64 hash = 0;
    for (int axis = 0; axis < 3; ++axis) {
      hash = (std::rotl(hash, 31) ^ bit_cast<u32>(corners[i][axis])) * 0x9E3779B97F4A7C15;
    }
    return hash >> (64 - bits);
  };
  u32 count = 0;
  for (size_t i = 0; i < corners.size(); ++i) {
    if (constexpr size_t ahead = 16; i + ahead < corners.size()) __builtin_prefetch(&table[home_of(i + ahead)]);
    size_t slot = home_of(i);
    while (table[slot] != vacant && bit_cast<uvec3>(corners[table[slot]]) != bit_cast<uvec3>(corners[i])) {
      slot = (slot + 1) & (table.size() - 1);
    }
    if (table[slot] == vacant) corners[table[slot] = count++] = corners[i];
    indices[i] = table[slot];
  }
  return count;
}

// The same result, and it gives the indices. Neighbours in a file share most corners, so its ranges go first.
std::vector<u32> weld(std::vector<vec3>& corners) {
  auto indices = make_large<std::vector<u32>>(corners.size());
  std::vector<size_t> starts(divide_up(corners.size(), range_items));
  for_each_range(corners.size(), [&](size_t first, size_t end) {
    starts[first / range_items] =
        weld_in_turn(std::span(corners).subspan(first, end - first), std::span(indices).subspan(first));
  });
  size_t left = 0;
  for (size_t range = 0; range < starts.size(); ++range) {
    const size_t count = std::exchange(starts[range], left);
    std::memmove(&corners[std::exchange(left, left + count)], &corners[range * range_items], count * sizeof(vec3));
  }
  auto places = make_large<std::vector<u32>>(left);
  corners.resize(weld_in_turn(std::span(corners).first(left), places));
  corners.shrink_to_fit();
  for_each_index(indices.size(), [&](size_t i) { indices[i] = places[starts[i / range_items] + indices[i]]; });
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
  for_each_index(count, [&](size_t i) {
    std::memcpy(&corners[3 * i], &bytes[header_bytes + i * facet_bytes + sizeof(vec3)], 3 * sizeof(vec3));
  });
  return corners;
}

struct Facets {
  std::vector<dvec3> corners;
  bool is_open = false;  // within a solid
};

Facets read_facets(Text text, bool is_open) {
  std::vector<dvec3> corners;
  size_t facet_start = 0;
  const auto end_facet = [&] {
    if (const size_t count = corners.size() - std::exchange(facet_start, corners.size()); count != 0 && count != 3) {
      text.fail(fmt::format("a facet has {} vertices, not 3", count));
    }
  };
  while (text.next_line()) {
    const std::string lower = text.keyword();
    const std::string_view keyword = lower;
    if (keyword.starts_with("solid")) {
      is_open = true;
    } else if (!is_open) {
      text.fail(fmt::format("expected 'solid', found {}", excerpt(keyword)));
    } else if (keyword == "vertex") {
      text.numbers({&corners.emplace_back().x, 3}, 3);
    } else if (keyword == "endloop" || keyword == "endfacet" || keyword == "endsolid" || keyword == "end") {
      end_facet();
      is_open = keyword == "end" ? text.keyword() != "solid" : keyword != "endsolid";
    } else if (keyword != "facet" && keyword != "outer" && keyword != "color") {
      text.fail(fmt::format("{} is not an STL keyword", excerpt(keyword)));
    }
  }
  end_facet();
  return {std::move(corners), is_open};
}

std::vector<dvec3> read_text(std::string_view bytes) {
  const std::vector<Text> pieces = Text(bytes).pieces("facet");
  std::vector<Facets> parts(pieces.size());
  for_each_task(parts.size(), [&](size_t i) { parts[i] = read_facets(pieces[i], i != 0); });
  // Each later piece was taken to start within a solid.
  for (size_t i = 1; i < parts.size(); ++i) {
    if (!parts[i - 1].is_open) parts[i] = read_facets(pieces[i], false);
  }
  if (parts.back().is_open || !Text(bytes).next_line()) throw std::runtime_error("it ends before 'endsolid'");
  return joined(parts, &Facets::corners);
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
