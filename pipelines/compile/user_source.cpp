#include "pipelines/compile/user_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <regex>

#include "kernels/user/values.h"

namespace warpline {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_source_bytes = 4 << 20;
constexpr size_t max_member_letters = 400;
constexpr std::string_view spaces = " \t\r\n";

std::string read_source(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || !fs::is_regular_file(path)) throw std::runtime_error(path.string() + ": cannot open it");
  if (fs::file_size(path) > max_source_bytes) {
    throw std::runtime_error(fmt::format("{}: it holds more than {} MiB", path.string(), max_source_bytes >> 20));
  }
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.find('\0') != std::string::npos) throw std::runtime_error(path.string() + ": it is not UTF-8 text");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::erase(text, '\r');
  return text;
}

// The same length and lines, with spaces where the comments were.
std::string without_comments(std::string text) {
  for (size_t at = 0; at < text.size(); ++at) {
    const bool line = text.compare(at, 2, "//") == 0;
    if (text[at] == '"') at = std::min(text.find_first_of("\"\n", at + 1), text.size());
    if (!line && text.compare(at, 2, "/*") != 0) continue;
    const size_t end =
        std::min(line ? text.find('\n', at) : std::min(text.find("*/", at + 2), text.size()) + 2, text.size());
    for (; at < end; ++at) text[at] = text[at] == '\n' ? '\n' : ' ';
    --at;
  }
  return text;
}

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(spaces) + 1));
}

// Where the tokens end, at the first place that has them in a row.
size_t find_tokens(std::string_view code, const std::vector<std::string_view>& tokens, size_t from = 0) {
  const auto in_name = [&](size_t at) {
    return at < code.size() && (std::isalnum(static_cast<u8>(code[at])) != 0 || code[at] == '_');
  };
  for (size_t start = code.find(tokens[0], from); start != std::string::npos; start = code.find(tokens[0], start + 1)) {
    size_t at = start;
    const auto follows = [&](std::string_view token) {
      const size_t first = std::min(code.find_first_not_of(spaces, at), code.size());
      at = first + token.size();
      return code.substr(first).starts_with(token) && !(in_name(first) && (in_name(first - 1) || in_name(at)));
    };
    if (std::ranges::all_of(tokens, follows)) return at;
  }
  return std::string::npos;
}

Numbers read_preset(const UserSource::Member& member, std::string text) {
  if (member.type == "Image") {
    if (!std::regex_match(text, std::regex(R"((Image)?\s*\{\s*\})"))) {
      throw std::invalid_argument("write = {} to make an Image optional");
    }
    return {};
  }
  if (member.type == "bool" && (text == "true" || text == "false")) return {text == "true" ? 1.0 : 0.0};
  text = std::regex_replace(text, std::regex(R"(vec[234]|[\s(){}]|[fF]\b)"), "");
  const Numbers numbers =
      Setting::from_command_line(text.empty() ? "0" : text).as_numbers(std::array{size_t{1}, member.components});
  return numbers.size() == 1 ? Numbers(member.components, numbers[0]) : numbers;
}

UserSource::Member read_member(const std::string& statement, std::string comment) {
  static const std::regex form(R"((float|int|bool|vec[234]|Image)\s+(\w+)\s*(?:=\s*([^=]+)|(\{[^=]*\}))?)");
  static const std::regex limits(R"(\[\s*([-+.\deE]+)\s*,\s*([-+.\deE]+)\s*\]$)");
  std::smatch parts, range;
  if (statement.size() > max_member_letters || !std::regex_match(statement, parts, form)) {
    throw std::invalid_argument(
        "each member of Params is one float, int, bool, vec2, vec3, vec4 or Image, such as `float gain = 2;`");
  }
  UserSource::Member member{.type = parts[1], .name = parts[2], .required = !parts[3].matched && !parts[4].matched};
  if (member.type.starts_with("vec")) member.components = member.type[3] - '0';
  member.range = member.type == "int" ? Range{-0x1p31, 0x1p31 - 1} : Range{-3e38, 3e38};
  comment.resize(std::min(comment.size(), max_member_letters));
  if (std::regex_search(comment, range, limits)) {
    const auto bound = [&](size_t i) { return Setting::from_command_line(range[i]).as_number(member.range, false); };
    member.range = {bound(1), bound(2)};
    comment = trimmed(range.prefix().str());
  }
  member.about = comment.empty() ? "a parameter of the shader" : comment;
  if (!member.required) member.preset = read_preset(member, parts[3].matched ? parts[3] : parts[4]);
  return member;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    const bool plain = letter != '"' && letter != '\\' && static_cast<u8>(letter) >= ' ';
    literal += plain ? std::string(1, letter) : fmt::format("\\{:03o}", static_cast<u8>(letter));
  }
  return literal + '"';
}

}  // namespace

void add_included(std::string_view text, const fs::path& folder, const fs::path& root, SourceFiles& files) {
  const std::string code = without_comments(std::string(text));
  for (size_t at = 0; (at = find_tokens(code, {"#", "include", "\""}, at)) != std::string::npos;) {
    const std::string name = code.substr(at, code.find_first_of("\"\n", at) - at);
    std::error_code unknown;
    const fs::path file =
        fs::canonical(fs::is_regular_file(folder / name, unknown) ? folder / name : root / name, unknown);
    if (unknown || files.contains(file)) continue;
    add_included(files[file] = read_source(file), file.parent_path(), root, files);
  }
}

UserSource::UserSource(fs::path path)
    : path_(std::move(path)), text_(read_source(path_)), code_(without_comments(text_)) {
  add_included(text_, path_.parent_path(), path_.parent_path(), included_);
  read_params(path_, text_);
  for (const auto& [file, text] : included_) {
    code_ += "\n" + without_comments(text);
    if (members_.empty()) read_params(file, text);
  }
}

void UserSource::read_params(const fs::path& file, const std::string& text) {
  const std::string code = without_comments(text);
  size_t offset = 0;
  for (size_t at = find_tokens(code, {"struct", "Params", "{"}); at != std::string::npos; ++at) {
    const size_t start = code.find_first_not_of(spaces, at);
    if (start == std::string::npos || code[start] == '}') return;
    at = std::min(code.find(';', start), code.size());
    const std::string rest = at < text.size() ? trimmed(text.substr(at + 1, text.find('\n', at) - at - 1)) : "";
    try {
      Member member =
          read_member(trimmed(code.substr(start, at - start)), rest.starts_with("//") ? trimmed(rest.substr(2)) : "");
      const size_t scalar = member.type == "bool" ? 1 : 4;
      const size_t alignment = member.type == "Image" ? alignof(user::Image) : scalar;
      member.offset = divide_up(offset, alignment) * alignment;
      offset = member.offset + (member.type == "Image" ? sizeof(user::Image) : scalar * member.components);
      if (offset > sizeof(user::Values)) {
        throw std::invalid_argument(fmt::format("Params has over {} bytes", sizeof(user::Values)));
      }
      members_.push_back(std::move(member));
    } catch (const std::invalid_argument& error) {
      const auto line = std::ranges::count(std::string_view(code).substr(0, start), '\n') + 1;
      throw std::runtime_error(fmt::format("{}:{}: {}", file.string(), line, error.what()));
    }
  }
}

bool UserSource::calls(const std::string& function) const {
  return find_tokens(code_, {function, "("}) != std::string::npos;
}

bool UserSource::defines(const std::string& type) const {
  return find_tokens(code_, {"struct", type}) != std::string::npos;
}

std::string UserSource::wrapped() const {
  struct Shader {
    const char *name, *result, *arguments, *passed;
  };
  constexpr std::array<Shader, 4> shaders{{
      {"vertex_shader", "vec4", "const Scene& scene, const Vertex& vertex, Varyings& out", "scene, vertex, out"},
      {"fragment_shader", "vec4", "const Scene& scene, raster::Fragment<Varyings>& fragment", "scene, fragment"},
      {"blend_shader", "void", "vec4& target, vec4 source", "target, source"},
      {"image_shader", "vec4", "ivec2 pixel, ivec2 size", "pixel, size"},
  }};
  const std::string name = string_literal(path_.string());
  std::string text = fmt::format(R"(#include "kernels/user/prelude.h"
using namespace warpline;
using namespace warpline::user;
using namespace glm;
{}
#line 1 {}
{}
#line 1 "after the end of the file"
namespace warpline::user {{
struct Code {{
using Params = ::Params;
using Varyings = {};
)",
                                 defines("Params") ? "" : "struct Params {};", name, text_,
                                 defines("Varyings") && calls("vertex_shader") ? "::Varyings" : "SurfaceVaryings");
  for (const Shader& shader : shaders) {
    if (!calls(shader.name)) continue;
    // So that a wrong signature is reported at the user's own line.
    const size_t end = find_tokens(code_, {shader.name, "("});
    const auto line = end > text_.size() ? 1 : std::ranges::count(std::string_view(text_).substr(0, end), '\n') + 1;
    text += fmt::format(
        "static constexpr bool has_{0} = true;\n#line {4} {5}\n"
        "static WL_DEVICE {1} {0}(const Params& params, {2}) {{ return ::{0}(params, {3}); }}\n",
        shader.name, shader.result, shader.arguments, shader.passed, line, name);
  }
  text += "#line 1 \"after the end of the file\"\n};\n";
  // The host has laid the members out from the text alone.
  for (const Member& member : members_) {
    text += fmt::format("static_assert(std::is_same_v<decltype(::Params::{}), {}>, \"{}\");\n", member.name,
                        member.type, "the preprocessor must not change the members of Params");
  }
  return text + "}\n#define WARPLINE_USER_CODE\n#include \"kernels/user/adapters.h\"\n";
}

}  // namespace warpline
