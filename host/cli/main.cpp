#include <fmt/format.h>

#include "host/cli/commands.h"
#include "host/cli/flags.h"
#include "pipelines/ports.h"

namespace {

using namespace warpline;

void dispatch(const cli::Words& words) {
  const auto& commands = cli::Command::all();
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    for (const auto& [name, command] : commands) {
      fmt::print("warpline {:<10}{:<38}{}\n", name, command->arguments, command->about);
    }
    if (words.empty()) throw std::runtime_error("a command is required");
    return;
  }
  const auto found = commands.find(words[0]);
  if (found == commands.end()) {
    throw std::runtime_error(fmt::format("unknown command '{}'{}", words[0], suggestion(words[0], keys_of(commands))));
  }
  found->second->call({words.begin() + 1, words.end()});
}

}  // namespace

int main(int argc, char** argv) {
  return cli::guarded_main([&] { dispatch({argv + 1, argv + argc}); });
}
