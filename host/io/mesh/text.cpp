#include "host/io/mesh/text.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "pipelines/setting.h"

namespace warpline {

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::string excerpt(std::string_view word) { return fmt::format("{:?}", word.substr(0, 40)); }

void Text::skip_to_break() {
  // Eight letters at a time, while none is as low as a break.
  constexpr u64 ones = 0x0101010101010101;
  for (u64 letters = 0; rest_.size() >= sizeof letters; rest_.remove_prefix(sizeof letters)) {
    std::memcpy(&letters, rest_.data(), sizeof letters);
    if (((letters - ones * ('\r' + 1)) & ~letters & ones * 0x80) != 0) break;
  }
  while (!rest_.empty() && !is_break(rest_[0])) rest_.remove_prefix(1);
}

bool Text::next_line() {
  const bool is_first = !std::exchange(on_a_line_, true);
  if (has_word() && is_first) return true;
  do {
    skip_to_break();
    if (rest_.empty()) return false;
    rest_.remove_prefix(1);
  } while (!has_word());
  return true;
}

std::vector<Text> Text::pieces(std::string_view keyword) const {
  constexpr size_t piece_bytes = 256 << 10;
  const auto can_cut_at = [&](const Text& place) {
    if (const char before = place.rest_.begin()[-1]; before == '\\' || before == '\r') return false;
    Text next = place;
    next.rest_.remove_prefix(place.rest_.starts_with("\r\n") ? 2 : 1);
    return keyword.empty() || lowercase(next.word()) == keyword;
  };
  std::vector<Text> pieces{*this};
  for (Text cut = *this; cut.rest_.size() > piece_bytes;) {
    cut.rest_.remove_prefix(piece_bytes);
    for (cut.skip_to_break(); !cut.rest_.empty() && !can_cut_at(cut); cut.skip_to_break()) cut.rest_.remove_prefix(1);
    if (cut.rest_.empty()) break;
    pieces.back().rest_.remove_suffix(cut.rest_.size());
    pieces.push_back(cut);
  }
  return pieces;
}

size_t Text::count_lines() const {
  const bool may_join = rest_.find('\\') != std::string_view::npos;
  size_t count = 0;
  for (Text text = *this; text.next_line(); ++count) {
    if (may_join) text.skip_words();
  }
  return count;
}

std::string_view Text::word() {
  if (!has_word()) return {};
  size_t end = 1;
  while (end < rest_.size() && !is_blank(rest_[end]) && !is_break(rest_[end]) && rest_[end] != '#' && !joins_at(end)) {
    ++end;
  }
  const std::string_view found(rest_.begin(), end);
  rest_.remove_prefix(end);
  return found;
}

std::string Text::keyword() {
  const std::string_view found = word();
  std::string lower;
  for (const char letter : found) {
    if (letter < ' ' || letter > '~') {
      fail(fmt::format("{} is not plain ASCII; the file must be text in ASCII or UTF-8", excerpt(found)));
    }
    lower += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return lower;
}

std::string_view Text::rest_of_line() {
  skip_blanks();
  const char* const start = rest_.begin();
  skip_to_break();
  const std::string_view line(start, rest_.begin());
  return line.substr(0, line.find_last_not_of(" \t") + 1);
}

size_t Text::numbers(std::span<double> values, size_t fewest) {
  size_t count = 0;
  for (; count < fewest || has_word(); ++count) {
    if (count == values.size()) fail(fmt::format("expected at most {} numbers", values.size()));
    values[count] = number();
  }
  return count;
}

void Text::fail(std::string_view message) const {
  size_t line = 1;
  for (std::string_view read(file_, rest_.begin()); !read.empty(); read.remove_prefix(1)) {
    line += is_break(read[0]) && !read.starts_with("\r\n") ? 1 : 0;
  }
  throw std::runtime_error(fmt::format("line {}: {}", line, message));
}

void Text::fail_to_find(std::string_view expected, std::string_view found) const {
  fail(fmt::format("expected {}, found {}", expected, found.empty() ? "the end of the line" : excerpt(found)));
}

}  // namespace warpline
