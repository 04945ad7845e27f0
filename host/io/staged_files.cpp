// Outputs are written under other names and renamed together. A signal that ends the process removes them first.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <random>
#include <set>

#include "host/io/files.h"

namespace warpline {
namespace {

namespace fs = std::filesystem;

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP, SIGXFSZ};

// The temporary files of all threads. While an object exists, its thread alone may use them, and gets no signal.
class Pending {
 public:
  Pending() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask_);
    while (state().busy.test_and_set()) sched_yield();
  }
  Pending(const Pending&) = delete;
  ~Pending() {
    state().busy.clear();
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  }

  // A program's own handlers stay; it is then to unwind the stack.
  static void add(const fs::path& file) {
    if (state().files.empty()) {
      for (const int signal : ending_signals) replace_handler(signal, SIG_DFL, remove_all_and_end);
      state().owner = getpid();
    }
    state().files.insert(file.string());
  }

  static void forget(const fs::path& file) {
    if (state().files.erase(file.string()) == 0 || !state().files.empty()) return;
    for (const int signal : ending_signals) replace_handler(signal, remove_all_and_end, SIG_DFL);
  }

 private:
  struct State {
    std::atomic_flag busy;
    std::set<std::string> files;
    pid_t owner = 0;  // a forked child leaves them alone
  };
  static State& state() {
    static State only;
    return only;
  }

  static void replace_handler(int signal, void (*old)(int), void (*handler)(int)) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != old) return;
    action.sa_handler = handler;
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, nullptr);
  }

  static void remove_all_and_end(int signal) {
    if (state().owner == getpid()) {
      while (state().busy.test_and_set()) sched_yield();
      for (const std::string& file : state().files) unlink(file.c_str());
    }
    replace_handler(signal, remove_all_and_end, SIG_DFL);
    kill(getpid(), signal);
  }

  sigset_t mask_{};
};

}  // namespace

StagedFiles::~StagedFiles() {
  if (files_.empty()) return;
  const Pending held;
  for (const File& file : files_) {
    unlink(file.temporary.c_str());
    Pending::forget(file.temporary);
  }
}

fs::path StagedFiles::stage(const fs::path& destination) {
  const fs::path resolved = fs::weakly_canonical(fs::absolute(destination));
  if (std::ranges::find(files_, resolved, &File::resolved) != files_.end()) {
    throw std::runtime_error("two outputs are to be written to it");
  }
  if (fs::exists(resolved) && !fs::is_regular_file(resolved)) throw std::runtime_error("it is not a regular file");
  // Machines may share the folder, so a process id would not do.
  std::random_device random;
  const fs::path temporary = resolved.parent_path() / fmt::format(".warpline-{:08x}{:08x}.part", random(), random());
  files_.push_back({destination, resolved, temporary});
  const Pending held;
  Pending::add(temporary);
  return temporary;
}

std::vector<fs::path> StagedFiles::commit() {
  std::vector<fs::path> written;
  const Pending held;
  for (const File& file : files_) {
    naming_file(file.named, [&] { fs::rename(file.temporary, file.resolved); });
    Pending::forget(file.temporary);
    written.push_back(file.named);
  }
  files_.clear();
  return written;
}

}  // namespace warpline
