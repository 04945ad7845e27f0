// The commands that only describe: passes, pipelines and meshes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/cli/commands.h"
#include "host/cli/flags.h"
#include "host/config/pipeline_file.h"
#include "host/io/json.h"
#include "host/io/mesh_files.h"

namespace warpline::cli {
namespace {

void describe_pass(const std::string& name) {
  const PassType& type = find_pass_type(name);
  const std::unique_ptr<Pass> pass = type.make();
  Ports ports;
  pass->describe(ports);
  fmt::print("{}: {}\n", name, type.about);
  const auto print = [](const char* kind, const Ports::Port& port, const std::string& note) {
    fmt::print("  {:<7}{:<19} {} [{}{}]\n", kind, port.name, port.about, port.type,
               port.need != Need::optional ? "; required" : note);
  };
  for (const auto& input : ports.inputs) print("input", input, "");
  for (const auto& param : ports.params) {
    print("param", param, param.preset.is_null() ? "" : "; default " + param.preset.shown());
  }
  for (const auto& output : ports.outputs) print("output", output, "");
}

void list(Words words) {
  CLI::App app("Lists the shipped pipelines and all passes", "warpline list");
  std::string pass;
  app.add_option("PASS", pass, "describe this one's inputs, parameters and outputs");
  std::vector<std::filesystem::path> plugins;
  app.add_option("--plugin", plugins, "a library of further passes")->type_name("FILE")->allow_extra_args(false);
  if (!parse(app, std::move(words))) return;
  std::ranges::for_each(plugins, load_plugin);
  if (!pass.empty()) {
    describe_pass(pass);
    return;
  }
  fmt::print("Pipelines (warpline run NAME --help):\n");
  for (const std::string& name : shipped_pipelines()) fmt::print("  {:<19} {}\n", name, load_pipeline(name).about);
  fmt::print("\nPasses (warpline list PASS):\n");
  for (const auto& [name, type] : pass_types()) fmt::print("  {:<19} {}\n", name, type.about);
}

void info(Words words) {
  CLI::App app("Describes a mesh, in world space and with every instance counted", "warpline info");
  std::string file;
  bool as_json = false;
  app.add_option("FILE", file, "the mesh")->required();
  app.add_flag("--json", as_json, "print JSON");
  if (!parse(app, std::move(words))) return;

  const Scene scene = load_scene(file);
  const Measurements totals = measure(scene);
  const auto corner = [&](dvec3 point) {
    return totals.bounds.empty() ? Json{0, 0, 0} : Json{point.x, point.y, point.z};
  };
  std::set<std::string> attributes;
  for (const Instance& instance : scene.instances) {
    for (const auto& [name, values] : instance.geometry->attributes) attributes.insert(name);
  }
  const Json facts{{"triangles", totals.triangles},
                   {"bbox_min", corner(totals.bounds.low)},
                   {"bbox_max", corner(totals.bounds.high)},
                   {"area", totals.area},
                   {"lines", totals.lines},
                   {"points", totals.points},
                   {"cameras", scene.cameras.size()},
                   {"attributes", attributes}};
  const auto text = [](const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); };
  if (as_json) {
    fmt::print("{}\n", text(facts));
    return;
  }
  for (const auto& [key, value] : facts.items()) fmt::print("{}: {}\n", key, text(value));
}

const Command list_command("list", "[PASS] [--plugin FILE]", "list pipelines and passes, or describe a pass", list);
const Command info_command("info", "FILE [--json]", "describe a mesh", info);

}  // namespace
}  // namespace warpline::cli
