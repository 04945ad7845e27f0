#include "host/io/mesh/ply_header.h"

#include <algorithm>
#include <array>

#include "host/io/mesh/rows.h"
#include "pipelines/setting.h"

namespace warpline::ply {
namespace {

std::string take_word(std::string_view& text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(blanks));
  text.remove_prefix(word.size());
  return lowercase(word);
}

Type type_named(const std::string& name) {
  constexpr std::array<std::string_view, 16> names{"char",   "int8",    "uchar",  "uint8",  "short", "int16",
                                                   "ushort", "uint16",  "int",    "int32",  "uint",  "uint32",
                                                   "float",  "float32", "double", "float64"};
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) throw std::runtime_error(fmt::format("unknown property type '{}'", name));
  return static_cast<Type>((found - names.begin()) / 2);
}

Element read_element(std::string_view line) {
  const std::string name = take_word(line), count = take_word(line);
  if (const auto number = parse_number<size_t>(count)) return {name, *number, {}};
  throw std::runtime_error(fmt::format("expected a number, found {}", excerpt(count)));
}

void add_property(std::string_view line, Element& element) {
  Property property;
  std::string type = take_word(line);
  if (type == "list") {
    property.length_type = type_named(take_word(line));
    type = take_word(line);
  }
  property.type = type_named(type);
  const std::string& name = property.name = take_word(line);
  if (element.name == "edge" && (name == "vertex1" || name == "vertex2")) property.role = Role::end_of_edge;
  if (element.name == "face" && property.length_type && (name == "vertex_indices" || name == "vertex_index") &&
      std::ranges::count(element.properties, Role::corners, &Property::role) == 0) {
    property.role = Role::corners;
  }
  element.properties.push_back(property);
}

// Refuses a count before any memory is spent on it.
void check(const Element& element, size_t bytes) {
  if (element.count > bytes / std::max<size_t>(element.properties.size(), 1)) throw cut_short();
  const bool has_corners = std::ranges::count(element.properties, Role::corners, &Property::role) != 0;
  if (element.name == "tristrips" || (element.name == "face" && element.count != 0 && !has_corners)) {
    throw std::runtime_error("its faces must be a 'face' element with a list named 'vertex_indices'");
  }
}

}  // namespace

Header read_header(std::string_view bytes) {
  std::string_view rest = without_byte_order_mark(bytes);
  if (take_word(rest) != "ply") throw std::runtime_error("it does not start with 'ply' in ASCII or UTF-8");
  // Binary data may begin with a line feed, so the header's last line ends as its first does.
  const bool has_crlf = rest.substr(std::min(rest.find_first_of("\r\n"), rest.size())).starts_with("\r\n");
  std::optional<Encoding> encoding;
  std::vector<Element> elements;
  for (std::string keyword; keyword != "end_header";) {
    if (rest.empty()) throw std::runtime_error("its header has no 'end_header'");
    std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(std::min<size_t>(has_crlf && rest.starts_with("\r\n") ? 2 : 1, rest.size()));
    keyword = take_word(line);
    if (keyword == "format") {
      constexpr std::array<std::string_view, 3> names{"ascii", "binary_little_endian", "binary_big_endian"};
      encoding = static_cast<Encoding>(Setting(take_word(line)).as_choice(names));
    } else if (keyword == "element") {
      elements.push_back(read_element(line));
    } else if (keyword == "property") {
      if (elements.empty()) throw std::runtime_error("its header has a property before any element");
      add_property(line, elements.back());
    } else if (!std::ranges::all_of(keyword, [](char letter) { return letter > ' ' && letter <= '~'; })) {
      // Exporters leave free text in headers, so only a line that may be a damaged keyword is refused.
      throw std::runtime_error(fmt::format("a header line starts with {}, which is not plain ASCII", excerpt(keyword)));
    }
  }
  if (!encoding) throw std::runtime_error("its header has no 'format'");
  for (const Element& element : elements) check(element, rest.size());
  std::erase_if(elements, [](const Element& element) { return element.properties.empty(); });
  return {*encoding, std::move(elements), rest};
}

}  // namespace warpline::ply
