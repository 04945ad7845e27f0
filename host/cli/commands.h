// The commands of the `warpline` program. Each registers itself from its own file.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace warpline::cli {

using Words = std::vector<std::string>;

// const Command batch_command("batch", "NAME|FILE.json ...", "run it on many inputs", batch);
struct Command {
  const char *arguments, *about;
  void (*call)(Words);  // takes the words after the command's name, and throws on failure

  Command(const char* name, const char* arguments, const char* about, void (*call)(Words)) noexcept
      : arguments(arguments), about(about), call(call) {
    all()[name] = this;
  }

  static std::map<std::string, const Command*>& all() {
    static std::map<std::string, const Command*> commands;
    return commands;
  }
};

}  // namespace warpline::cli
