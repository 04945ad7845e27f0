// The commands that run, check and draw a pipeline.
#include <fmt/format.h>

#include <thread>

#include "host/cli/invocation.h"
#include "host/cli/progress.h"
#include "host/schedule/read_ahead.h"
#include "host/schedule/sequence.h"

namespace warpline::cli {
namespace {

namespace fs = std::filesystem;

struct Sequence {
  size_t frames = 0;  // 0 for one frame with plain names
  double per_second = 30;
};

void play(Scheduler& scheduler, Sequence sequence) {
  const size_t frames = std::max<size_t>(sequence.frames, 1);
  Progress progress(frames, "frames");
  for (size_t frame = 0; frame < frames; ++frame) {
    if (sequence.frames != 0) go_to_frame(scheduler, frame, sequence.per_second);
    scheduler.render();
    const std::vector<fs::path> files = scheduler.write_files();
    progress.erase();
    for (const fs::path& file : files) fmt::print("wrote {}\n", file.string());
    std::fflush(stdout);
    progress.step();
  }
}

// Editors save by replacing a file as often as by writing to it, so its name is polled.
using Stamps = std::map<fs::path, fs::file_time_type>;

Stamps stamps_of(const std::set<fs::path>& files) {
  Stamps stamps;
  std::error_code missing;
  for (const fs::path& file : files) stamps[file] = fs::last_write_time(file, missing);
  return stamps;
}

[[noreturn]] void watch(const Invocation& invocation, const std::shared_ptr<simt::Device>& device, Sequence sequence) {
  std::set<fs::path> files = files_read_by(load_pipeline(invocation.source, invocation.request));
  for (;;) {
    Stamps seen = stamps_of(files);
    guarded_main([&] {
      Pipeline pipeline = load_pipeline(invocation.source, invocation.request);
      files.merge(files_read_by(pipeline));
      seen.merge(stamps_of(files));
      play(*invocation.schedule(std::move(pipeline.graph), device), sequence);
    });
    fmt::print(stderr, "watching {} files; Ctrl-C ends it\n", files.size());
    // Waits for a change, and then for the writing to end.
    for (bool changed = false;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
      const Stamps now = stamps_of(files);
      if (changed && now == seen) break;
      changed |= std::exchange(seen, now) != now;
    }
  }
}

void run(Words words) {
  Sequence sequence;
  bool watches = false;
  const auto invocation = parse_invocation("run", std::move(words), [&](CLI::App& app) {
    app.add_option("--frames", sequence.frames, "makes a sequence, with numbered outputs")
        ->check(CLI::Range(1, 1'000'000));
    app.add_option_function<std::string>(
           "--fps",
           [&](const std::string& text) {
             try {
               sequence.per_second = Setting::from_command_line(text).as_number({1e-6, 1e6}, false);
             } catch (const std::invalid_argument& error) {
               throw std::runtime_error(fmt::format("--fps: {}", error.what()));
             }
           },
           "frames in a second of that sequence (default 30)")
        ->type_name("number");
    app.add_flag("--watch", watches, "runs again whenever the pipeline, a shader or an input is saved");
  });
  if (!invocation) return;
  // CUDA takes a third of its start to open and close eight work queues, and one stream needs only one.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);  // NOLINT(concurrency-mt-unsafe): there are no threads yet.
  Graph graph = invocation->graph();
  if (watches) watch(*invocation, invocation->flags.open(), sequence);
  std::jthread reading([&] { read_ahead(graph); });
  const auto device = invocation->flags.open();
  reading.join();
  // The process ends next, which frees its memory sooner than thousands of calls to CUDA would.
  static Scheduler* const scheduler = invocation->schedule(std::move(graph), device).release();
  play(*scheduler, sequence);
}

void check(Words words) {
  if (const auto invocation = parse_invocation("check", std::move(words))) {
    fmt::print("{}: {} nodes, no problems\n", invocation->source, invocation->graph().nodes.size());
  }
}

void graph(Words words) {
  if (const auto invocation = parse_invocation("graph", std::move(words))) {
    fmt::print("{}", invocation->graph().to_graphviz());
  }
}

const Command run_command("run", "NAME|FILE.json [--PARAM value]...", "run a pipeline; --help lists its parameters",
                          run);
const Command check_command("check", "NAME|FILE.json", "validate a pipeline, without any inputs", check);
const Command graph_command("graph", "NAME|FILE.json", "write a pipeline as Graphviz", graph);

}  // namespace
}  // namespace warpline::cli
