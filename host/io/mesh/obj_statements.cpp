#include "host/io/mesh/obj_statements.h"

#include <algorithm>
#include <array>

#include "host/io/large_memory.h"
#include "pipelines/parallel.h"

namespace warpline::obj {
namespace {

constexpr size_t most_ignored = 8;

class Piece : public Statements {
 public:
  Piece() = default;
  // `before` counts what earlier pieces hold. If that is not known, a negative index sets `looks_back`.
  Piece(Text text, std::optional<uvec3> before) : before_(before) {
    stretches.emplace_back();
    while (text.next_line()) read_statement(text);
  }

  uvec3 counts() const { return {positions.size(), uvs.size(), normals.size()}; }

  bool looks_back = false;

 private:
  void read_statement(Text& text) {
    const Text start = text;
    const std::string lower = text.keyword();
    const std::string_view keyword = lower;
    std::array<double, 7> values{};
    if (keyword == "v") {
      if (text.numbers(values, 3) >= 6) {
        colors.resize(positions.size(), vec4(0));
        colors.emplace_back(values[3], values[4], values[5], 1);
      }
      positions.emplace_back(values[0], values[1], values[2]);
    } else if (keyword == "f" || keyword == "l" || keyword == "p") {
      read_element(text, static_cast<raster::Topology>(std::string_view("plf").find(keyword[0]) + 1));
    } else if (keyword == "vt") {
      text.numbers(std::span(values).first(3), 1);
      uvs.emplace_back(values[0], values[1]);
    } else if (keyword == "vn") {
      text.numbers(std::span(values).first(3), 3);
      normals.emplace_back(values[0], values[1], values[2]);
    } else if (keyword == "usemtl" || keyword == "mtllib" || keyword == "o") {
      if (!stretches.back().corners.empty()) stretches.emplace_back();
      stretches.back().changes.push_back(start);
      if (keyword != "o") text.rest_of_line();
    } else if (keyword != "g" && keyword != "s" && keyword != "vp") {
      // What is not a word may be a damaged vertex, and skipping that would shift every later index.
      if (keyword != "curv2" && keyword.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string::npos) {
        text.fail(fmt::format("{} is not an OBJ statement", excerpt(keyword)));
      }
      if (ignored.size() < most_ignored) ignored.insert(lower);
    }
  }

  void read_element(Text& text, raster::Topology topology) {
    if (stretches.back().topology != topology && !stretches.back().corners.empty()) stretches.emplace_back();
    Stretch& stretch = stretches.back();
    stretch.topology = topology;
    u32 length = 0;
    for (; text.has_word(); ++length) {
      if (topology == raster::Topology::lines && length >= 2) stretch.corners.push_back(Corner(stretch.corners.back()));
      stretch.corners.push_back(read_corner(text));
    }
    if (length < static_cast<u32>(topology)) {
      text.fail(fmt::format("expected at least {} indices", static_cast<u32>(topology)));
    }
    if (topology == raster::Topology::triangles) stretch.faces.count_face(length);
  }

  Corner read_corner(Text& text) {
    Corner corner(none);
    std::string_view rest = text.word();
    for (int i = 0; i < 3 && !rest.empty(); ++i) {
      const std::string_view part(rest.begin(), i < 2 ? std::ranges::find(rest, '/') : rest.end());
      rest.remove_prefix(least(part.size() + 1, rest.size()));
      if (part.empty() && i != 0) continue;
      const auto index = text.as_number<i64>(part);
      looks_back |= index < 0;
      const i64 so_far = index < 0 && before_ ? i64{(*before_)[i]} + counts()[i] : i64{none};
      if (index == 0 || index < -so_far || index >= none) text.fail(fmt::format("index {} is out of range", index));
      corner[i] = static_cast<u32>(index > 0 ? index - 1 : so_far + index);
    }
    return corner;
  }

  std::optional<uvec3> before_;
};

}  // namespace

Statements read_statements(std::string_view bytes) {
  const std::vector<Text> texts = Text(bytes).pieces();
  std::vector<Piece> pieces(texts.size());
  for_each_task(pieces.size(), [&](size_t i) { pieces[i] = {texts[i], std::nullopt}; });
  std::vector<uvec3> before{uvec3(0)};
  for (const Piece& piece : pieces) before.push_back(before.back() + piece.counts());
  const bool has_colors = std::ranges::any_of(pieces, [](const Piece& piece) { return !piece.colors.empty(); });

  std::vector<Statements> parts(pieces.size());
  for_each_task(pieces.size(), [&](size_t i) {
    if (pieces[i].looks_back) pieces[i] = {texts[i], before[i]};
    parts[i] = std::move(static_cast<Statements&>(pieces[i]));
    if (has_colors) parts[i].colors.resize(parts[i].positions.size(), vec4(0));
  });
  Statements all{joined(parts, &Statements::positions), joined(parts, &Statements::colors),
                 joined(parts, &Statements::uvs), joined(parts, &Statements::normals)};
  for (Statements& part : parts) {
    std::ranges::move(part.stretches, std::back_inserter(all.stretches));
    if (all.ignored.size() < most_ignored) all.ignored.merge(part.ignored);
  }
  return all;
}

}  // namespace warpline::obj
