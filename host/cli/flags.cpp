#include "host/cli/flags.h"

#include <fmt/format.h>

#include <csignal>

#include "pipelines/setting.h"

namespace warpline::cli {

bool parse(CLI::App& app, std::vector<std::string> words) {
  app.allow_extras();
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return false;
  }
  if (app.remaining().empty()) return true;
  const std::string word = app.remaining().front();
  if (!word.starts_with('-')) throw std::runtime_error(fmt::format("unexpected argument '{}'", word));
  std::vector<std::string> known;
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_lnames().empty()) known.push_back("--" + option->get_lnames().front());
  }
  const std::string flag = word.substr(0, word.find('='));
  throw std::runtime_error(fmt::format("unknown flag {}{}", flag, suggestion(flag, known)));
}

void DeviceFlags::add_to(CLI::App& app, bool with_cache) {
  app.add_option("--device", device, "by default the GPU, if one works")->type_name("cpu|cuda[:N]");
  if (!with_cache) return;
  app.add_option("--cache", cache, "the state of L2 before each frame")->check(CLI::IsMember({"warm", "flushed"}));
  if (app.get_name().starts_with("warpline sweep")) return;
  app.footer("Google Benchmark's flags work too, such as --benchmark_out=FILE and --benchmark_filter=REGEX.");
}

std::shared_ptr<simt::Device> DeviceFlags::open() const {
  try {
    auto opened = simt::open_device(device);
    fmt::print(stderr, "device: {}\n", opened->name());
    return opened;
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("--device: {}", error.what()));
  }
}

int guarded_main(const std::function<void()>& body) noexcept {
  // A limit on file size then fails a write, which is cleaned up after, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    body();
    return 0;
  } catch (const LimitPassed& passed) {
    std::fflush(stdout);
    std::fprintf(stderr, "warpline: %s\n", passed.what());
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "warpline: error: %s\n", error.what());
    return 1;
  }
}

}  // namespace warpline::cli
