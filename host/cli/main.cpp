#include <fmt/format.h>

#include <array>

#include "host/cli/commands.h"
#include "host/cli/flags.h"
#include "pipelines/ports.h"

namespace {

using namespace warpline;

struct Command {
  std::string name;
  const char* usage;
  void (*call)(cli::Words);
};

void dispatch(const cli::Words& words) {
  const std::array<Command, 6> commands{{
      {"run", "NAME|FILE.json [--PARAM value]...   run a pipeline; --help lists its parameters", cli::run},
      {"bench", "NAME|FILE.json [--PARAM value]...   time it, whole and stage by stage", cli::bench},
      {"check", "NAME|FILE.json                      validate it, without any inputs", cli::check},
      {"graph", "NAME|FILE.json                      write it as Graphviz", cli::graph},
      {"list", "[PASS]                              list pipelines and passes, or describe a pass", cli::list},
      {"info", "FILE [--json]                       describe a mesh", cli::info},
  }};
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    for (const Command& command : commands) fmt::print("warpline {:<6}{}\n", command.name, command.usage);
    if (words.empty()) throw std::runtime_error("a command is required");
    return;
  }
  const Command* command = find_named(commands, words[0]);
  if (command == nullptr) {
    throw std::runtime_error(fmt::format("unknown command '{}'{}", words[0], suggestion(words[0], names_of(commands))));
  }
  command->call({words.begin() + 1, words.end()});
}

}  // namespace

int main(int argc, char** argv) {
  return cli::guarded_main([&] { dispatch({argv + 1, argv + argc}); });
}
