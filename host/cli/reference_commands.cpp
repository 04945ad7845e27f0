// The JSON Schema and the reference page, both made from the passes' declarations.
#include <fmt/format.h>

#include "host/cli/commands.h"
#include "host/cli/flags.h"
#include "host/config/pipeline_file.h"
#include "host/io/array_files.h"
#include "host/io/json.h"

namespace warpline::cli {
namespace {

// `visit` is given each pass's name, what it does, and its ports.
template <class Visit>
void for_each_pass(const Visit& visit) {
  for (const auto& [name, type] : pass_types()) {
    const std::unique_ptr<Pass> pass = type.make();
    Ports ports;
    pass->describe(ports);
    visit(name, type.about, ports);
  }
}

bool parse_plugins(const char* about, const char* command, Words words) {
  CLI::App app(about, command);
  std::vector<std::filesystem::path> plugins;
  app.add_option("--plugin", plugins, "a library of further passes")->type_name("FILE");
  if (!parse(app, std::move(words))) return false;
  std::ranges::for_each(plugins, load_plugin);
  return true;
}

Json defined(const char* name) { return {{"$ref", fmt::format("#/definitions/{}", name)}}; }
Json text_like(const std::string& pattern) { return {{"type", "string"}, {"pattern", pattern}}; }

// The first form is for an editor to offer, and the second lets any letter case pass.
void add_choices(const std::vector<std::string>& choices, Json& forms) {
  std::string pattern;
  for (const std::string& choice : choices) {
    if (choice == "number" || choice.find_first_not_of("0123456789") == std::string::npos) {
      forms.push_back({{"type", "number"}});
    }
    pattern += pattern.empty() ? "^(" : "|";
    for (const char letter : choice) pattern += fmt::format("[{}{:c}]", letter, std::toupper(letter));
  }
  forms.push_back({{"enum", choices}});
  forms.push_back(text_like(pattern + ")$"));
}

Json schema_of(const Ports::Param& param) {
  const std::string& type = param.type;
  Json forms = Json::array();
  if (type == "number" || type == "integer") {
    Json& number = forms.emplace_back(Json{{"type", type}});
    if (param.range.low != Range{}.low) number["minimum"] = param.range.low;
    if (param.range.high != Range{}.high) number["maximum"] = param.range.high;
  } else if (type == "true|false") {
    forms.push_back({{"type", "boolean"}});
  } else if (type == "text" || type == "file") {
    forms.push_back({{"type", "string"}});
  } else if (type == "WxH") {
    forms = {text_like("^ *[0-9]+ *[xX] *[0-9]+ *$"), defined("numbers")};
  } else if (type.ends_with("numbers") || type.find(',') != std::string::npos) {
    forms = {defined("numbers"), {{"type", "number"}}};
  } else if (type.find('|') != std::string::npos) {
    add_choices(split_at_bars(type), forms);
  } else {
    forms.push_back(defined("value"));
  }
  forms.push_back(defined("parameter"));
  Json schema{{"description", param.about}, {"anyOf", forms}};
  std::visit(
      [&]<class Value>(const Value& preset) {
        if constexpr (!std::is_same_v<Value, std::monostate>) schema["default"] = preset;
      },
      param.preset.value);
  return schema;
}

Json schema_of(const std::string& name, const std::string& about, const Ports& ports) {
  Json keys{{"pass", {{"description", about}}}}, required = Json::array();
  const auto add = [&](const Ports::Port& port, Json schema) {
    keys[port.name] = std::move(schema);
    if (port.need != Need::optional) required.push_back(port.name);
  };
  for (const auto& input : ports.inputs) {
    Json forms{defined("edge"), defined("parameter")};
    if (input.need == Need::one_or_more) forms.push_back({{"type", "array"}, {"items", defined("edge")}});
    add(input, {{"description", fmt::format("{} ({})", input.about, input.type)}, {"anyOf", forms}});
  }
  for (const auto& param : ports.params) add(param, schema_of(param));
  Json node{{"properties", keys}, {"required", required}};
  const auto brings_keys =
      std::ranges::find_if(ports.params, [](const auto& param) { return static_cast<bool>(param.describe_more); });
  if (brings_keys == ports.params.end()) {
    node["additionalProperties"] = false;
  } else {
    node["if"] = {{"required", {brings_keys->name}}};
    node["else"]["propertyNames"]["enum"] = Json::array();
    for (const auto& [key, value] : keys.items()) node["else"]["propertyNames"]["enum"].push_back(key);
  }
  return {{"if", {{"properties", {{"pass", {{"const", name}}}}}, {"required", {"pass"}}}}, {"then", node}};
}

constexpr std::string_view file_schema = R"({
  "$schema": "http://json-schema.org/draft-07/schema#",
  "title": "Warpline pipeline",
  "allowComments": true,
  "type": "object",
  "required": ["version", "nodes"],
  "additionalProperties": false,
  "properties": {
    "$schema": {"type": "string"},
    "version": {"const": 1},
    "about": {"type": "string"},
    "plugins": {"description": "libraries of further passes", "type": "array", "items": {"type": "string"}},
    "params": {"description": "flags and their defaults", "type": "object", "additionalProperties": {"$ref": "#/definitions/value"}},
    "nodes": {"type": "object", "minProperties": 1, "additionalProperties": {"$ref": "#/definitions/node"}},
    "outputs": {"description": "its ports as a node of another pipeline", "type": "object", "additionalProperties": {"type": "string"}},
    "sweep": {
      "description": "what `warpline sweep` does with it", "type": "object", "additionalProperties": false,
      "properties": {
        "vary": {"type": "object", "additionalProperties": {"type": "array", "minItems": 1}},
        "against": {"type": "object", "additionalProperties": {"$ref": "#/definitions/value"}}
      }
    }
  },
  "definitions": {
    "value": {"type": ["null", "boolean", "number", "string", "array"]},
    "numbers": {"type": "array", "items": {"anyOf": [{"type": "number"}, {"$ref": "#/definitions/numbers"}]}},
    "edge": {"type": "string", "pattern": "^@[^@]"},
    "parameter": {"type": ["string", "null"], "pattern": "^[$][^$]"},
    "node": {
      "type": "object",
      "oneOf": [{"required": ["pass"]}, {"required": ["pipeline"]}],
      "properties": {"pipeline": {"description": "a shipped pipeline's name, or a file", "type": "string"}}
    }
  }
})";

void schema(Words words) {
  if (!parse_plugins("Prints a JSON Schema of pipelines, for editors", "warpline schema", std::move(words))) return;
  Json whole = Json::parse(file_schema);
  Json& node = whole["definitions"]["node"];
  node["properties"]["pass"]["enum"] = keys_of(pass_types());
  node["properties"]["pipeline"]["examples"] = shipped_pipelines();
  for_each_pass([&](const auto&... pass) { node["allOf"].push_back(schema_of(pass...)); });
  fmt::print("{}\n", whole.dump(1, ' ', false, Json::error_handler_t::replace));
}

std::string cell(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '|' || letter == '<' || letter == '*') escaped += '\\';
    escaped += letter == '\n' ? ' ' : letter;
  }
  return escaped;
}

void reference(Words words) {
  if (!parse_plugins("Prints every pass's keys and outputs as Markdown", "warpline reference", std::move(words))) {
    return;
  }
  fmt::print("# Passes\n\n`warpline reference > docs/passes.md` writes this page from the passes' declarations.\n");
  for_each_pass([](const std::string& name, const std::string& about, const Ports& ports) {
    fmt::print("\n## {}\n\n{}.\n\n| Name | Is | Default | |\n|---|---|---|---|\n", name, cell(about));
    const auto print = [](const Ports::Port& port, const std::string& kind, const std::string& preset) {
      fmt::print("| `{}` | {} | {} | {} |\n", port.name, cell(kind),
                 port.need != Need::optional ? "required" : cell(preset), cell(port.about));
    };
    for (const auto& input : ports.inputs) {
      print(input, (input.need == Need::one_or_more ? "inputs: " : "input: ") + input.type, "");
    }
    for (const auto& param : ports.params) {
      const bool bounded = param.range.low != Range{}.low || param.range.high != Range{}.high;
      print(param, param.type + (bounded ? fmt::format(" from {} to {}", param.range.low, param.range.high) : ""),
            param.preset.is_null() ? "" : param.preset.shown());
    }
    for (const auto& output : ports.outputs) print(output, "output: " + output.type, "");
  });
}

const Command schema_command("schema", "[--plugin FILE]", "print a JSON Schema of pipelines, for editors", schema);
const Command reference_command("reference", "[--plugin FILE]", "print every pass's keys as Markdown", reference);

}  // namespace
}  // namespace warpline::cli
