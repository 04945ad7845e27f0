// A line on stderr that shows how far long work is. It is drawn only on a terminal.
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <string>

namespace warpline::cli {

class Progress {
 public:
  Progress(size_t total, std::string label) : total_(total), label_(std::move(label)) { draw(); }
  Progress(const Progress&) = delete;
  ~Progress() { erase(); }

  void step() {
    ++done_;
    draw();
  }

  // Before printing anything else. The next step draws the line again.
  void erase() const {
    if (shown_) std::fputs("\r\033[K", stderr);
  }

 private:
  void draw() const {
    if (!shown_) return;
    constexpr size_t width = 24;
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    const double left = done_ == 0 ? 0 : seconds / static_cast<double>(done_) * static_cast<double>(total_ - done_);
    fmt::print(stderr, "\r\033[K[{:<{}}] {} of {} {}{}", std::string(width * done_ / total_, '='), width, done_, total_,
               label_, done_ == 0 ? "" : fmt::format(", {:.0f} s left", left));
  }

  size_t total_, done_ = 0;
  std::string label_;
  bool shown_ = total_ > 1 && isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace warpline::cli
