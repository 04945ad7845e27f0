// The command line of a command that takes a pipeline, whose parameters are its flags.
#pragma once

#include "host/cli/commands.h"
#include "host/cli/flags.h"
#include "host/config/pipeline_file.h"
#include "host/schedule/scheduler.h"

namespace warpline::cli {

struct Invocation {
  std::string source;
  Request request;
  DeviceFlags flags;

  Graph graph() const { return load_pipeline(source, request).graph; }
  // Refuses a graph that would write nothing.
  std::unique_ptr<Scheduler> schedule(Graph graph, std::shared_ptr<simt::Device> device) const;
};

// Empty if help has been printed instead. `add_flags` adds the command's own; one that has the name of a pipeline's
// parameter gives way to it.
std::optional<Invocation> parse_invocation(const std::string& command, Words words,
                                           const std::function<void(CLI::App&)>& add_flags = {});

}  // namespace warpline::cli
