#include "host/io/json.h"

#include <fmt/format.h>

#include <set>

#include "host/io/files.h"

namespace warpline {
namespace {

constexpr int max_json_depth = 32;
// An object's keys are kept in order and found by search, so their number is limited too.
constexpr size_t max_keys = 20000;

void flatten(const Json& value, std::vector<double>& numbers) {
  if (value.is_array()) {
    for (const Json& item : value) flatten(item, numbers);
  } else if (value.is_number()) {
    numbers.push_back(value.get<double>());
  } else {
    throw std::invalid_argument(fmt::format("expected a list of numbers, found {} in it", value.type_name()));
  }
}

}  // namespace

Json parse_json(const std::string& text) {
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > max_json_depth) throw std::runtime_error(fmt::format("it nests deeper than {}", max_json_depth));
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event != Json::parse_event_t::key) return true;
    if (!open_objects.back().insert(parsed.get<std::string>()).second) {
      throw std::runtime_error(fmt::format("the key {} is given twice", parsed.dump()));
    }
    if (open_objects.back().size() > max_keys) {
      throw std::runtime_error(fmt::format("an object has over {} keys", max_keys));
    }
    return true;
  };
  try {
    return Json::parse(text, watch, true, true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw std::runtime_error(fmt::format("not valid UTF-8 JSON:{}", message.substr(message.find(']') + 1)));
  }
}

Json read_json(const std::filesystem::path& path) {
  const std::string text = read_file(path, max_json_bytes);
  return naming_file(path, [&] { return parse_json(text); });
}

Setting to_setting(const Json& value, const std::filesystem::path& folder) {
  Setting setting;
  setting.folder = folder;
  if (value.is_boolean()) setting.value = value.get<bool>();
  if (value.is_number()) setting.value = value.get<double>();
  if (value.is_string()) setting.value = value.get<std::string>();
  if (value.is_array()) flatten(value, setting.value.emplace<std::vector<double>>());
  if (value.is_object()) throw std::invalid_argument("expected a value, found an object");
  return setting;
}

}  // namespace warpline
