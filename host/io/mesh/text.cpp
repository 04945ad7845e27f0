#include "host/io/mesh/text.h"

#include <algorithm>
#include <utility>

#include "pipelines/setting.h"

namespace warpline {
namespace {

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
bool is_break(char letter) { return letter == '\n' || letter == '\r'; }

}  // namespace

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::string excerpt(std::string_view word) { return fmt::format("{:?}", word.substr(0, 40)); }

size_t Text::break_at(size_t place) const {
  if (place >= rest_.size() || !is_break(rest_[place])) return 0;
  return rest_.substr(place).starts_with("\r\n") ? 2 : 1;
}

void Text::skip_blanks() {
  while (!rest_.empty() && (is_blank(rest_[0]) || joins_at(0))) {
    line_ += joins_at(0) ? 1 : 0;
    rest_.remove_prefix(joins_at(0) ? 1 + break_at(1) : 1);
  }
}

bool Text::has_word() {
  skip_blanks();
  return !rest_.empty() && !is_break(rest_[0]) && rest_[0] != '#';
}

bool Text::next_line() {
  do {
    if (line_ != 0) rest_of_line();
    if (rest_.empty()) return false;
    rest_.remove_prefix(line_++ != 0 ? break_at(0) : 0);
  } while (!has_word());
  return true;
}

std::string_view Text::word() {
  if (!has_word()) return {};
  size_t end = 1;
  while (end < rest_.size() && !is_blank(rest_[end]) && !is_break(rest_[end]) && rest_[end] != '#' && !joins_at(end)) {
    ++end;
  }
  return std::exchange(rest_, rest_.substr(end)).substr(0, end);
}

std::string Text::keyword() {
  const std::string_view found = word();
  if (std::ranges::any_of(found, [](char letter) { return letter < ' ' || letter > '~'; })) {
    fail(fmt::format("{} is not plain ASCII; the file must be text in ASCII or UTF-8", excerpt(found)));
  }
  return lowercase(found);
}

std::string_view Text::rest_of_line() {
  skip_blanks();
  const size_t end = std::ranges::find_if(rest_, is_break) - rest_.begin();
  const std::string_view line = std::exchange(rest_, rest_.substr(end)).substr(0, end);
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
  throw std::runtime_error(fmt::format("line {}: {}", line_, message));
}

}  // namespace warpline
