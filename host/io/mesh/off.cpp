// Geomview's object file format, as text.
#include <array>

#include "host/io/large_memory.h"
#include "host/io/mesh/polygons.h"
#include "host/io/mesh/rows.h"
#include "host/io/mesh_files.h"

namespace warpline {
namespace {

struct Header {
  bool has_uvs, has_colors, has_normals;
  size_t vertices, faces;
};

void expect_line(Text& text) {
  if (!text.next_line()) throw cut_short();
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
  if (header.vertices + header.faces > text.bytes_left()) throw cut_short();
  return header;
}

void read_vertex(Text& text, const Header& header, size_t index, dvec3& position, Geometry& geometry) {
  const size_t color = header.has_normals ? 6 : 3;
  std::array<double, 12> row{};
  const size_t count = text.numbers(row, color + (header.has_colors ? 3 : 0) + (header.has_uvs ? 2 : 0));
  position = {row[0], row[1], row[2]};
  if (header.has_normals) geometry.normals[index] = {row[3], row[4], row[5]};
  if (header.has_colors) geometry.colors[index] = {row[color], row[color + 1], row[color + 2], 1};
  if (header.has_uvs) geometry.uvs[index] = {row[count - 2], 1 - row[count - 1]};
}

void read_face(Text& text, size_t vertices, Polygons& faces) {
  const auto length = text.number<u32>();
  faces.count_face(length);
  for (u32 left = length; left != 0; --left) {
    if (const u32 index = faces.corners.emplace_back(text.number<u32>()); index >= vertices) {
      text.fail(fmt::format("index {} is out of range: there are {} vertices", index, vertices));
    }
  }
}

}  // namespace

Scene read_off(std::string_view bytes) {
  Text text(bytes);
  const Header header = read_header(text);
  auto positions = make_large<std::vector<dvec3>>(header.vertices);
  Geometry geometry;
  geometry.normals.resize(header.has_normals ? header.vertices : 0);
  geometry.colors.resize(header.has_colors ? header.vertices : 0);
  geometry.uvs.resize(header.has_uvs ? header.vertices : 0);
  const size_t rows = header.vertices + header.faces;
  auto faces = read_rows<Polygons>(text, rows, [&](Text& line, size_t row, Polygons& part) {
    if (row >= rows) line.fail("it has more rows than its header lists");
    if (row >= header.vertices) return read_face(line, header.vertices, part);
    read_vertex(line, header, row, positions[row], geometry);
  });
  geometry.set_positions(positions);
  geometry.colors = linear_colors(std::move(geometry.colors));
  geometry.indices = triangles_of(std::move(faces), geometry.positions);
  return scene_of_plain_mesh(std::move(geometry));
}

}  // namespace warpline
