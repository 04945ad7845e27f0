#include "pipelines/setting.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>

namespace warpline {
namespace {

[[noreturn]] void refuse(std::string_view expected, const Setting& found) {
  throw std::invalid_argument(fmt::format("expected {}, found {}", expected, found.shown()));
}

std::optional<std::vector<double>> parse_numbers(std::string_view text, char separator) {
  std::vector<double> numbers;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    std::string_view item = text.substr(start, end - start);
    item.remove_prefix(std::min(item.find_first_not_of(" +"), item.size()));
    item.remove_suffix(item.size() - (item.find_last_not_of(' ') + 1));
    const auto [rest, error] = std::from_chars(item.begin(), item.end(), numbers.emplace_back());
    if (error != std::errc{} || rest != item.end() || !std::isfinite(numbers.back())) return std::nullopt;
    start = end + 1;
  }
  return numbers;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t substituted = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string lowercase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return lower;
}

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
  if (known.empty()) return "";
  const auto distance = [&](const std::string& other) {
    return name.size() > 2 && other.starts_with(name) ? 1 : edit_distance(lowercase(name), lowercase(other));
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::max<size_t>(2, name.size() / 3)) {
    return fmt::format("; did you mean '{}'?", nearest);
  }
  if (constexpr size_t most_listed = 40; known.size() > most_listed) {
    return fmt::format("; the nearest of {} is '{}'", known.size(), nearest);
  }
  return fmt::format("; the choices are {}", fmt::join(known, ", "));
}

Setting Setting::from_command_line(std::string text) {
  Setting setting(std::move(text));
  setting.typed = true;
  return setting;
}

std::string Setting::shown() const {
  if (const auto* on = std::get_if<bool>(&value)) return fmt::format("{}", *on);
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
  if (const auto* text = std::get_if<std::string>(&value)) return fmt::format("'{}'", *text);
  if (const auto* numbers = std::get_if<std::vector<double>>(&value)) {
    return fmt::format("{}", fmt::join(*numbers, ","));
  }
  return "null";
}

bool Setting::as_bool() const {
  if (const auto* on = std::get_if<bool>(&value)) return *on;
  const std::string text = typed ? lowercase(as_text()) : "";
  if (text == "true" || text == "on" || text == "1") return true;
  if (text == "false" || text == "off" || text == "0") return false;
  refuse("true or false", *this);
}

double Setting::as_number(Range range, bool whole) const {
  std::optional<std::vector<double>> numbers = typed ? parse_numbers(as_text(), ',') : std::nullopt;
  if (const auto* number = std::get_if<double>(&value)) numbers = {*number};
  const std::string_view kind = whole ? "a whole number" : "a number";
  if (!numbers || numbers->size() != 1) refuse(kind, *this);
  const double number = numbers->front();
  if (whole && number != std::floor(number)) refuse(kind, *this);
  if (number < range.low || number > range.high) {
    refuse(fmt::format("{} from {} to {}", kind, range.low, range.high), *this);
  }
  return number;
}

std::string Setting::as_text() const {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  refuse("text", *this);
}

std::filesystem::path Setting::as_path() const {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr || text->empty() || text->find('\0') != std::string::npos) refuse("a file's name", *this);
  return folder / *text;
}

size_t Setting::as_choice(std::span<const std::string_view> choices) const {
  const auto* text = std::get_if<std::string>(&value);
  const auto found = std::ranges::find(choices, text != nullptr ? lowercase(*text) : shown());
  if (found == choices.end()) refuse(fmt::format("one of {}", fmt::join(choices, ", ")), *this);
  return found - choices.begin();
}

Size Setting::as_size(u32 largest_side) const {
  std::optional<std::vector<double>> sides;
  if (const auto* text = std::get_if<std::string>(&value)) sides = parse_numbers(lowercase(*text), 'x');
  if (const auto* numbers = std::get_if<std::vector<double>>(&value)) sides = *numbers;
  const auto allowed = [&](double side) { return side >= 1 && side <= largest_side && side == std::floor(side); };
  if (!sides || sides->size() != 2 || !std::ranges::all_of(*sides, allowed)) {
    refuse(fmt::format("WIDTHxHEIGHT with sides from 1 to {}", largest_side), *this);
  }
  return {static_cast<u32>(sides->front()), static_cast<u32>(sides->back())};
}

std::vector<double> Setting::as_numbers(std::span<const size_t> counts) const {
  std::optional<std::vector<double>> numbers = typed ? parse_numbers(as_text(), ',') : std::nullopt;
  if (const auto* list = std::get_if<std::vector<double>>(&value)) numbers = *list;
  if (const auto* number = std::get_if<double>(&value)) numbers = {*number};
  if (!numbers || (!counts.empty() && std::ranges::find(counts, numbers->size()) == counts.end())) {
    refuse(counts.empty() ? "a list of numbers" : fmt::format("{} numbers", fmt::join(counts, " or ")), *this);
  }
  return *numbers;
}

}  // namespace warpline
