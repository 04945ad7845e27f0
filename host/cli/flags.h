// Command-line flags, on CLI11.
#pragma once

#include <CLI/CLI.hpp>

#include "kernels/simt/device.h"

namespace warpline::cli {

// False if help was asked for, and has been printed. An unknown flag is an error that names the nearest known one.
bool parse(CLI::App& app, std::vector<std::string> words);

struct DeviceFlags {
  std::string device;
  std::string cache = "warm";

  void add_to(CLI::App& app, bool with_cache);
  // Says on stderr which it opened.
  std::shared_ptr<simt::Device> open() const;
  simt::Cache cache_state() const { return cache == "warm" ? simt::Cache::warm : simt::Cache::flushed; }
};

// A result is outside a limit that the user has set. Its exit status is 2, and any other failure's is 1.
struct LimitPassed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Prints what `body` throws, and gives the exit status.
int guarded_main(const std::function<void()>& body) noexcept;

}  // namespace warpline::cli
