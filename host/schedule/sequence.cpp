#include "host/schedule/sequence.h"

#include <fmt/format.h>

namespace warpline {

std::filesystem::path numbered(const std::filesystem::path& path, size_t frame) {
  std::string name = path.filename();
  if (name.find('#') == std::string::npos) name = path.stem().string() + "_####" + path.extension().string();
  const size_t end = name.rfind('#') + 1, start = name.find_last_not_of('#', end - 1) + 1;
  return path.parent_path() / name.replace(start, end - start, fmt::format("{:0{}}", frame, end - start));
}

void go_to_frame(Scheduler& scheduler, size_t frame, double frames_per_second) {
  for (const Graph::Node& node : scheduler.graph().nodes) {
    for (const Ports::Param& param : node.ports.params) {
      const auto found = node.arguments.find(param.name);
      const bool given = found != node.arguments.end() && !found->second.setting.is_null();
      const Setting& value = given ? found->second.setting : param.preset;
      const auto set = [&](const Setting& changed) { scheduler.set(node.name + "." + param.name, changed); };
      if (param.names_output && given) set(numbered(value.as_path(), frame).string());
      if (param.type != "number" || value.is_null()) continue;
      if (param.name == "time") set(value.as_number({}, false) + static_cast<double>(frame) / frames_per_second);
      if (param.name == "frame_time" && !given) set(1 / frames_per_second);
    }
  }
}

}  // namespace warpline
