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

// Prints what `body` throws, and gives the exit status.
int guarded_main(const std::function<void()>& body) noexcept;

}  // namespace warpline::cli
