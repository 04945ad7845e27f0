#include "host/config/pipeline_file.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "host/io/json.h"

namespace warpline {
namespace {

namespace fs = std::filesystem;

constexpr int format_version = 1;
constexpr size_t max_nodes = 100000;
constexpr size_t max_nesting = 16;

fs::path shipped_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&shipped_pipelines), &library);
  return fs::weakly_canonical(fs::path(library.dli_fname).parent_path() / "../share/warpline/pipelines");
}

struct Source {
  fs::path file;
  fs::path folder;  // for its relative paths: a shipped pipeline's are in the working folder
  std::string shown;
};

Source locate(const std::string& source, const fs::path& folder) {
  if (fs::path(source).has_extension() || fs::path(source).has_parent_path()) {
    const fs::path file = folder / source;
    return {file, file.parent_path(), file.string()};
  }
  const fs::path file = shipped_folder() / (source + ".json");
  if (!fs::exists(file)) {
    throw std::runtime_error(
        fmt::format("there is no pipeline '{}'{}", source, suggestion(source, shipped_pipelines())));
  }
  return {file, {}, source + ".json"};
}

bool is_name(std::string_view text) {
  return !text.empty() && text[0] != '-' &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; });
}

// An argument, and how far from the user it was written: 0 by the user, 1 in the file, 2 in a nested one, and so on.
struct Written {
  Argument argument;
  size_t level = 0;
  bool read = false;
};
using WrittenMap = std::map<std::string, Written>;

struct FlatNode {
  std::string name, type, origin;
  WrittenMap arguments;
  bool is_dump = false;
};

// One file, as a node of the file above it or as the whole pipeline.
class Scope {
 public:
  Scope(Pipeline& whole, std::vector<FlatNode>& flat, Source source, const Scope* parent, std::string prefix)
      : whole_(whole),
        graph_(whole.graph),
        flat_(flat),
        source_(std::move(source)),
        parent_(parent),
        prefix_(std::move(prefix)),
        level_(parent != nullptr ? parent->level_ + 1 : 1),
        json_(read_json(source_.file)) {
    for (const Scope* above = parent; above != nullptr; above = above->parent_) {
      if (fs::equivalent(above->source_.file, source_.file)) {
        throw std::runtime_error(source_.shown + " includes itself");
      }
    }
    if (level_ > max_nesting) throw std::runtime_error(fmt::format("pipelines nest deeper than {}", max_nesting));
    check_header();
    whole_.files.insert(source_.file);
  }

  std::string about() const { return json_.value("about", ""); }
  std::vector<Pipeline::Param> declared;

  void expand(const WrittenMap& given) {
    bind_params(given);
    guarded("plugins", [&] { load_plugins(); });
    if (parent_ == nullptr) guarded("sweep", [&] { read_sweep(); });
    for (const auto& [name, node] : section("nodes").items()) {
      guarded("nodes." + name, [&] { expand_node(name, node); });
    }
    for (const auto& [name, edge] : section("outputs").items()) {
      guarded("outputs." + name, [&] { export_output(name, edge); });
    }
    for (const auto& [name, param] : params_) {
      if (!param.read) graph_.report(fmt::format("{}: nothing reads this parameter", where("params." + name)));
    }
  }

 private:
  std::string where(const std::string& key) const { return source_.shown + ": " + key; }

  template <class Step>
  void guarded(const std::string& key, const Step& step) {
    try {
      step();
    } catch (const std::length_error&) {
      throw;
    } catch (const std::exception& error) {
      graph_.report(fmt::format("{}: {}", where(key), error.what()));
    }
  }

  const Json& section(const char* key) const {
    static const Json empty = Json::object();
    return json_.contains(key) ? json_[key] : empty;
  }

  void check_header() {
    const auto require = [&](bool condition, const std::string& message) {
      if (!condition) throw std::runtime_error(where(message));
    };
    require(json_.is_object(), "expected an object with \"version\" and \"nodes\"");
    require(json_.contains("version"), fmt::format("\"version\": {} is missing", format_version));
    require(json_["version"] == format_version, fmt::format("version: found {}, but this release reads version {}",
                                                            json_["version"].dump(), format_version));
    require(!json_.contains("about") || json_["about"].is_string(), "about: expected text");
    for (const char* key : {"params", "nodes", "outputs", "sweep"}) {
      require(section(key).is_object(), fmt::format("{}: expected an object", key));
    }
    const std::vector<std::string> known{"version", "about",   "params", "nodes",
                                         "outputs", "plugins", "sweep",  "$schema"};
    for (const auto& [key, value] : json_.items()) {
      if (std::ranges::find(known, key) != known.end()) continue;
      graph_.report(where(fmt::format("unknown key '{}'{}", key, suggestion(key, known))));
    }
    if (section("nodes").empty()) graph_.report(where("\"nodes\" is missing or empty"));
  }

  void load_plugins() {
    if (!json_.contains("plugins")) return;
    if (!json_["plugins"].is_array()) throw std::runtime_error("expected a list of libraries");
    for (const Json& name : json_["plugins"]) {
      const fs::path library = to_setting(name, source_.folder).as_path();
      load_plugin(library);
      whole_.files.insert(library);
    }
  }

  void read_sweep() {
    for (const auto& [key, part] : section("sweep").items()) {
      if (key != "vary" && key != "against") {
        throw std::runtime_error(fmt::format("unknown key '{}'{}", key, suggestion(key, {"vary", "against"})));
      }
      if (!part.is_object()) throw std::runtime_error(key + ": expected an object");
      for (const auto& [name, values] : part.items()) {
        if (name.find('.') == std::string::npos && !params_.contains(name)) {
          throw std::runtime_error(
              fmt::format("there is no parameter '{}'{}", name, suggestion(name, names_of(declared))));
        }
        if (key == "against") {
          whole_.sweep.against.emplace_back(name, to_setting(values, source_.folder));
          continue;
        }
        if (!values.is_array() || values.empty()) throw std::runtime_error(name + ": expected a list of values");
        auto& axis = whole_.sweep.vary.emplace_back(name, std::vector<Setting>{}).second;
        for (const Json& value : values) axis.push_back(to_setting(value, source_.folder));
      }
    }
  }

  void bind_params(const WrittenMap& given) {
    for (const auto& [name, preset] : section("params").items()) {
      guarded("params." + name, [&] {
        const std::set<std::string> reserved{"device", "set", "dump", "help", "cache", "pass", "pipeline"};
        if (!is_name(name) || reserved.contains(name)) throw std::runtime_error("a parameter cannot have this name");
        Written value = literal(preset, where("params." + name));
        declared.push_back({.name = name, .preset = value.argument.setting});
        params_[name] = std::move(value);
      });
    }
    for (const auto& [name, value] : given) {
      const auto found = params_.find(name);
      if (found == params_.end()) {
        graph_.report(fmt::format("{}: {} has no parameter '{}'{}", value.argument.origin, source_.shown, name,
                                  suggestion(name, names_of(declared))));
      } else if (!value.argument.setting.is_null() || !value.argument.edges.empty()) {
        found->second = {value.argument, value.level};
      } else {
        found->second.argument.flag = value.argument.flag;
      }
    }
    if (parent_ != nullptr) return;
    for (auto& [name, param] : params_) param.argument.flag = name;
  }

  // Text that starts with "@@" or "$$" stands for itself, without the first.
  static bool starts_with_mark(const Json& value, char mark) {
    if (!value.is_string()) return false;
    const auto& text = value.get_ref<const std::string&>();
    return text.starts_with(mark) && !text.starts_with(std::string(2, mark));
  }

  Written literal(const Json& value, std::string origin) const {
    Written written{{}, level_};
    written.argument.origin = std::move(origin);
    const Json items = value.is_array() && !value.empty() && value[0].is_string() ? value : Json::array();
    if (starts_with_mark(value, '@')) {
      written.argument.edges = {prefix_ + value.get<std::string>().substr(1)};
    } else if (!items.empty()) {
      for (const Json& item : items) {
        if (!starts_with_mark(item, '@')) {
          throw std::runtime_error("a list holds either numbers or edges, but found " + item.dump());
        }
        written.argument.edges.push_back(prefix_ + item.get<std::string>().substr(1));
      }
    } else {
      written.argument.setting = to_setting(value, source_.folder);
      auto* text = std::get_if<std::string>(&written.argument.setting.value);
      if (text != nullptr && (text->starts_with("@@") || text->starts_with("$$"))) text->erase(0, 1);
    }
    return written;
  }

  Written resolve(const Json& value, std::string origin) {
    if (!starts_with_mark(value, '$')) return literal(value, std::move(origin));
    const std::string name = value.get<std::string>().substr(1);
    const auto found = params_.find(name);
    if (found == params_.end()) {
      throw std::runtime_error(fmt::format("there is no parameter '{}'{}", name, suggestion(name, names_of(declared))));
    }
    found->second.read = true;
    return found->second;
  }

  void expand_node(const std::string& name, const Json& node) {
    if (!is_name(name)) throw std::runtime_error("a node's name is made of letters, digits, '_' and '-'");
    if (flat_.size() >= max_nodes) throw std::length_error(where(fmt::format("there are over {} nodes", max_nodes)));
    const char* kind = node.is_object() && node.contains("pipeline") ? "pipeline" : "pass";
    if (!node.is_object() || !node.contains(kind) || !node[kind].is_string()) {
      throw std::runtime_error(R"(expected an object with "pass" or "pipeline", and a name for it)");
    }
    WrittenMap arguments;
    for (const auto& [key, value] : node.items()) {
      const std::string path = fmt::format("nodes.{}.{}", name, key);
      if (key != kind) guarded(path, [&] { arguments[key] = resolve(value, where(path)); });
    }
    const auto type = node[kind].get<std::string>();
    if (kind == std::string_view("pass")) {
      flat_.push_back({prefix_ + name, type, where("nodes." + name), std::move(arguments)});
    } else {
      Scope(whole_, flat_, locate(type, source_.folder), this, prefix_ + name + "/").expand(arguments);
    }
  }

  void export_output(const std::string& name, const Json& edge) {
    const std::vector<std::string> edges = resolve(edge, "").argument.edges;
    if (!is_name(name) || edges.size() != 1) throw std::runtime_error("expected a name and one edge");
    graph_.expect_output(edges[0], where("outputs." + name));
    if (parent_ == nullptr) {
      whole_.outputs.emplace_back(name, edges[0]);
      return;
    }
    const std::string node = prefix_.substr(0, prefix_.size() - 1);
    graph_.alias(node + "." + name, edges[0]);
    if (name == section("outputs").begin().key()) graph_.alias(node, edges[0]);
  }

  Pipeline& whole_;
  Graph& graph_;
  std::vector<FlatNode>& flat_;
  Source source_;
  const Scope* parent_;
  std::string prefix_;
  size_t level_;
  Json json_;
  WrittenMap params_;
};

Written from_user(const Setting& setting, std::string origin) {
  Written written{setting};
  written.argument.origin = std::move(origin);
  return written;
}

void apply_sets_and_dumps(const Request& request, std::vector<FlatNode>& flat, Graph& graph) {
  for (const auto& [target, value] : request.sets) {
    const size_t dot = target.find('.');
    const std::string name = target.substr(0, dot), origin = "--set " + target;
    FlatNode* node = find_named(flat, name);
    if (dot == std::string::npos) {
      graph.report(origin + ": expected node.key=value");
    } else if (node == nullptr) {
      graph.report(fmt::format("{}: there is no node '{}'{}", origin, name, suggestion(name, names_of(flat))));
    } else {
      Written& written = node->arguments[target.substr(dot + 1)] = from_user(value, origin);
      const auto* text = std::get_if<std::string>(&value.value);
      if (text != nullptr && text->starts_with('@')) {
        written.argument.edges = {text->substr(1)};
        written.argument.setting = {};
      }
    }
  }
  for (const auto& [edge, file] : request.dumps) {
    const std::string origin = "--dump " + edge;
    Written data = from_user({}, origin);
    data.argument.edges = {edge};
    flat.push_back({fmt::format("dump {}", flat.size()),
                    "save",
                    origin,
                    {{"data", data}, {"path", from_user(file, origin)}},
                    true});
  }
}

// Dumps come last, so their sources are in the graph. A wrong edge is reported when the graph is linked.
void choose_saver(FlatNode& dump, const Graph& graph) try {
  const Graph::Link link = graph.find_output(dump.arguments["data"].argument.edges[0]);
  if (graph.nodes[link.node].ports.outputs[link.port].type != "voxels") return;
  dump.type = "save_voxels";
  dump.arguments["voxels"] = dump.arguments.extract("data").mapped();
} catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch)
}

// Only the outputs named nearest to the user are written, and a nested pipeline's own never are.
void add_to_graph(std::vector<FlatNode>& flat, Graph& graph) {
  std::vector<std::pair<Setting*, size_t>> outputs;
  size_t nearest = 1;
  graph.nodes.reserve(flat.size());
  for (FlatNode& node : flat) {
    if (node.is_dump) choose_saver(node, graph);
    graph.add(node.name, node.type, {}, node.origin);
    Graph::Node& added = graph.nodes.back();
    for (const auto& [key, written] : node.arguments) {
      Argument& argument = added.arguments[key] = written.argument;
      const auto* param = find_named(added.ports.params, key);
      if (param == nullptr || !param->names_output || argument.setting.is_null()) continue;
      outputs.emplace_back(&argument.setting, written.level);
      nearest = std::min(nearest, written.level);
    }
  }
  for (const auto& [setting, level] : outputs) {
    if (level != nearest) *setting = {};
  }
}

// A pipeline's parameter is described by the key that reads it, or by the output that it names a file for.
void describe_params(Pipeline& pipeline) {
  for (const Graph::Node& node : pipeline.graph.nodes) {
    for (const auto& [key, argument] : node.arguments) {
      Pipeline::Param* flag = find_named(pipeline.params, argument.flag);
      const Ports::Param* param = find_named(node.ports.params, key);
      const Ports::Port* port =
          param != nullptr ? static_cast<const Ports::Port*>(param) : find_named(node.ports.inputs, key);
      const bool names_output = param != nullptr && param->names_output && node.links.size() == 1;
      if (flag == nullptr || (!flag->about.empty() && !names_output)) continue;
      flag->type = port->type;
      flag->about = port->about;
      if (flag->preset.is_null() && param != nullptr) flag->preset = param->preset;
      if (!names_output) continue;
      const Graph::Link source = node.links[0].second;
      flag->about = "output: " + pipeline.graph.nodes[source.node].ports.outputs[source.port].about;
      if (node.type != "save") flag->about += "; " + param->about;
    }
  }
}

}  // namespace

Pipeline load_pipeline(const std::string& source, const Request& request) {
  Pipeline pipeline;
  std::vector<FlatNode> flat;
  Scope top(pipeline, flat, locate(source, {}), nullptr, "");
  WrittenMap given;
  for (const auto& [name, value] : request.params) given[name] = from_user(value, "--" + name);
  top.expand(given);
  apply_sets_and_dumps(request, flat, pipeline.graph);
  add_to_graph(flat, pipeline.graph);
  pipeline.graph.link();
  pipeline.about = top.about();
  pipeline.params = std::move(top.declared);
  describe_params(pipeline);
  return pipeline;
}

std::set<fs::path> files_read_by(const Pipeline& pipeline) {
  std::set<fs::path> files = pipeline.graph.input_files();
  files.insert(pipeline.files.begin(), pipeline.files.end());
  return files;
}

void load_plugin(const fs::path& library) {
  const std::map<std::string, PassType> before = pass_types();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the C library keeps the message for each thread.
  if (dlopen(fs::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) throw std::runtime_error(dlerror());
  for (const auto& [name, type] : before) {
    if (pass_types()[name].make.target_type() == type.make.target_type()) continue;
    pass_types() = before;
    throw std::runtime_error(fmt::format("{}: there is a pass '{}' already", library.string(), name));
  }
}

std::vector<std::string> shipped_pipelines() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(shipped_folder())) {
    if (entry.path().extension() == ".json") names.push_back(entry.path().stem().string());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace warpline
