// Geomview's object file format, as text.
#include <array>

#include "host/io/mesh/polygons.h"
#include "host/io/mesh/text.h"
#include "host/io/mesh_files.h"

namespace warpline {
namespace {

struct Header {
  bool has_uvs, has_colors, has_normals;
  size_t vertices, faces;
};

void expect_line(Text& text) {
  if (!text.next_line()) throw std::runtime_error("it ends before all that its header lists");
}

Header read_header(Text& text) {
  expect_line(text);
  const std::string keyword = text.keyword();
  std::string_view rest = keyword;
  const auto take = [&](std::string_view prefix) {
    return rest.starts_with(prefix) && (rest.remove_prefix(prefix.size()), true);
  };
  Header header{take("st"), take("c"), take("n")};
  if (!take("off")) {
    text.fail(fmt::format("expected OFF, COFF, NOFF or the like in three dimensions, found {}", excerpt(keyword)));
  }
  // ModelNet's files have no break between the keyword and the counts.
  if (rest.empty() && !text.has_word()) expect_line(text);
  header.vertices = text.as_number<u32>(rest.empty() ? text.word() : rest);
  header.faces = text.number<u32>();
  if (header.vertices + header.faces > text.bytes_left()) {
    throw std::runtime_error("it ends before all that its header lists");
  }
  return header;
}

void read_vertices(Text& text, const Header& header, Geometry& geometry) {
  const size_t color = header.has_normals ? 6 : 3;
  std::vector<dvec3> positions;
  std::array<double, 12> row{};
  for (size_t i = 0; i < header.vertices; ++i) {
    expect_line(text);
    const size_t count = text.numbers(row, color + (header.has_colors ? 3 : 0) + (header.has_uvs ? 2 : 0));
    positions.emplace_back(row[0], row[1], row[2]);
    if (header.has_normals) geometry.normals.emplace_back(row[3], row[4], row[5]);
    if (header.has_colors) geometry.colors.emplace_back(row[color], row[color + 1], row[color + 2], 1);
    if (header.has_uvs) geometry.uvs.emplace_back(row[count - 2], 1 - row[count - 1]);
  }
  geometry.set_positions(positions);
  geometry.colors = linear_colors(std::move(geometry.colors));
}

}  // namespace

Scene read_off(std::string_view bytes) {
  Text text(bytes);
  const Header header = read_header(text);
  Geometry geometry;
  read_vertices(text, header, geometry);
  Polygons polygons;
  for (size_t i = 0; i < header.faces; ++i) {
    expect_line(text);
    const auto length = text.number<u32>();
    polygons.count_face(length);
    for (u32 left = length; left != 0; --left) {
      if (const u32 index = polygons.corners.emplace_back(text.number<u32>()); index >= header.vertices) {
        text.fail(fmt::format("index {} is out of range: there are {} vertices", index, header.vertices));
      }
    }
  }
  if (text.next_line()) text.fail("it has more rows than its header lists");
  geometry.indices = std::move(polygons).triangles(geometry.positions);
  return scene_of_plain_mesh(std::move(geometry));
}

}  // namespace warpline
