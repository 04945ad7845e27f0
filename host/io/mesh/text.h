// Reads a text file word by word and line by line. A backslash joins two lines, and # starts a comment.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/simt/math.h"

namespace warpline {

std::string_view without_byte_order_mark(std::string_view text);

template <class T>
std::optional<T> parse_number(std::string_view word) {
  T value{};
  const auto [end, error] = std::from_chars(word.begin() + (word.starts_with('+') ? 1 : 0), word.end(), value);
  return error == std::errc{} && end == word.end() ? std::optional(value) : std::nullopt;
}

// Short, and safe to print.
std::string excerpt(std::string_view word);

class Text {
 public:
  explicit Text(std::string_view file) : Text(file, without_byte_order_mark(file)) {}
  // Reads a part of the file, and numbers lines as the whole does.
  Text(std::string_view file, std::string_view part) : file_(file.data()), rest_(part) {}

  // Moves to the next line that has a word. False at the end.
  bool next_line();
  size_t bytes_left() const { return rest_.size(); }

  // Cuts the lines that follow into pieces that can be read at once. With a keyword, only before lines that have it.
  std::vector<Text> pieces(std::string_view keyword = {}) const;
  // Of those that follow, where each is read to its end.
  size_t count_lines() const;

  // These stay on the line.
  bool has_word() {
    skip_blanks();
    return !rest_.empty() && !is_break(rest_[0]) && rest_[0] != '#';
  }
  std::string_view word();
  void skip_words() {
    while (has_word()) word();
  }
  // In lower case. Throws unless it is ASCII.
  std::string keyword();
  // For a name, which may hold blanks and #.
  std::string_view rest_of_line();
  // Those that are left, of which there must be from `fewest` to as many as `values` holds.
  size_t numbers(std::span<double> values, size_t fewest);

  template <class T = double>
  T number() {
    skip_blanks();
    T value{};
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc{} || end == rest_.end() || !(is_blank(*end) || is_break(*end))) return as_number<T>(word());
    rest_ = {end, rest_.end()};
    return value;
  }

  template <class T>
  T as_number(std::string_view word) const {
    if (const std::optional<T> value = parse_number<T>(word)) return *value;
    fail_to_find(std::is_integral_v<T> ? "a whole number" : "a number", word);
  }

  [[noreturn]] void fail(std::string_view message) const;

 private:
  static bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
  static bool is_break(char letter) { return letter == '\n' || letter == '\r'; }
  bool joins_at(size_t place) const {
    return rest_[place] == '\\' && place + 1 < rest_.size() && is_break(rest_[place + 1]);
  }

  void skip_blanks() {
    while (!rest_.empty() && (is_blank(rest_[0]) || joins_at(0))) {
      rest_.remove_prefix(is_blank(rest_[0]) ? 1 : rest_.starts_with("\\\r\n") ? 3 : 2);
    }
  }
  void skip_to_break();
  [[noreturn]] void fail_to_find(std::string_view expected, std::string_view found) const;

  const char* file_;
  std::string_view rest_;
  bool on_a_line_ = false;
};

}  // namespace warpline
