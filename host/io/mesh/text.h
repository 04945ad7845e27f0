// Reads a text file word by word and line by line. A backslash joins two lines, and # starts a comment.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <optional>
#include <span>
#include <string_view>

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
  explicit Text(std::string_view text) : rest_(without_byte_order_mark(text)) {}

  // Moves to the next line that has a word. False at the end.
  bool next_line();
  size_t bytes_left() const { return rest_.size(); }

  // These stay on the line.
  bool has_word();
  std::string_view word();
  // In lower case. Throws unless it is ASCII.
  std::string keyword();
  // For a name, which may hold blanks and #.
  std::string_view rest_of_line();
  // Those that are left, of which there must be from `fewest` to as many as `values` holds.
  size_t numbers(std::span<double> values, size_t fewest);

  template <class T = double>
  T number() {
    return as_number<T>(word());
  }

  template <class T>
  T as_number(std::string_view word) const {
    if (const std::optional<T> value = parse_number<T>(word)) return *value;
    fail(fmt::format("expected {}, found {}", std::is_integral_v<T> ? "a whole number" : "a number",
                     word.empty() ? "the end of the line" : excerpt(word)));
  }

  [[noreturn]] void fail(std::string_view message) const;

 private:
  // The bytes of the line break at `place`, or 0.
  size_t break_at(size_t place) const;
  bool joins_at(size_t place) const { return rest_[place] == '\\' && break_at(place + 1) != 0; }
  void skip_blanks();

  std::string_view rest_;
  size_t line_ = 0;
};

}  // namespace warpline
