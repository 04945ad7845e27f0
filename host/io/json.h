// Reading the JSON that people write: comments are allowed, and a key given twice is an error.
#pragma once

#include <nlohmann/json.hpp>

#include "pipelines/setting.h"

namespace warpline {

using Json = nlohmann::ordered_json;

inline constexpr size_t max_json_bytes = size_t{64} << 20;

Json parse_json(const std::string& text);
Json read_json(const std::filesystem::path& path);

// Nested lists of numbers, such as a matrix's rows, become one list. Throws for anything that is no setting.
Setting to_setting(const Json& value, const std::filesystem::path& folder);

}  // namespace warpline
