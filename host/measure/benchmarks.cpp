#include "host/measure/benchmarks.h"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <zlib.h>

#include <chrono>

#include "host/io/files.h"
#include "warpline_commit.h"

namespace warpline {

BenchmarkSuite::BenchmarkSuite(std::vector<std::string>& arguments)
    : arguments_{"warpline", "--benchmark_repetitions=31", "--benchmark_display_aggregates_only=true"} {
  arguments_.insert(arguments_.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers;
  pointers.reserve(arguments_.size());
  for (std::string& argument : arguments_) pointers.push_back(argument.data());
  int count = static_cast<int>(pointers.size());
  benchmark::Initialize(&count, pointers.data());
  arguments.assign(pointers.begin() + 1, pointers.begin() + count);
}

void BenchmarkSuite::load(const Make& make) {
  const auto start = std::chrono::steady_clock::now();
  loaded_.scheduler = make();
  loaded_.scheduler->render();
  loaded_.load_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  // A GPU needs some work to reach its clocks, and launches are sized by the frame before.
  const int warm_up_frames = loaded_.scheduler->stream().device().is_gpu() ? 50 : 0;
  for (int frame = 0; frame < warm_up_frames; ++frame) loaded_.scheduler->render();
}

void BenchmarkSuite::add_case(const std::string& name, std::function<void()> load,
                              std::function<void(benchmark::State&)> measure) {
  const auto repeat = [this, name, load = std::move(load), measure = std::move(measure)](benchmark::State& state) {
    if (loaded_.name != name) {
      loaded_ = {.name = name};
      try {
        load();
      } catch (const std::exception& error) {
        loaded_.error = error.what();
        failed_ = true;
        fmt::print(stderr, "warpline: {}: {}\n", name, loaded_.error);
      }
    }
    loaded_.error.empty() ? measure(state) : state.SkipWithError(loaded_.error.c_str());
  };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it.
  benchmark::RegisterBenchmark(name.c_str(), repeat)->UseManualTime()->Iterations(1)->Unit(benchmark::kMillisecond);
}

void BenchmarkSuite::add(const std::string& name, Make make) {
  const auto measure = [this](benchmark::State& state) {
    simt::Stream& stream = loaded_.scheduler->stream();
    for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(stream.time_frame(cache_));
    for (const simt::StageTime& stage : stream.time_stages(cache_)) state.counters[stage.name] = stage.seconds;
    state.counters["load"] = loaded_.load_seconds;
    state.counters["scratch"] = static_cast<double>(stream.scratch_bytes());
    state.counters["memory"] = static_cast<double>(stream.device().bytes_in_use());
  };
  add_case(name, [this, make = std::move(make)] { load(make); }, measure);
}

void BenchmarkSuite::add_peer(const std::string& name, std::function<Timer()> make) {
  const auto measure = [this](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(loaded_.peer());
  };
  add_case(name, [this, make = std::move(make)] { loaded_.peer = make(); }, measure);
}

void BenchmarkSuite::add_input(const std::filesystem::path& file) {
  const std::string bytes = read_file(file);
  add_note("crc32 of " + file.filename().string(),
           fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size())));
}

void BenchmarkSuite::add_note(const std::string& key, const std::string& value) {
  benchmark::AddCustomContext(key, value);
}

bool BenchmarkSuite::run(const simt::Device& device, simt::Cache cache) {
  if (cache == simt::Cache::flushed && !device.is_gpu()) throw std::runtime_error("--cache flushed needs a GPU");
  cache_ = cache;
  add_note("warpline_format", "1");
  add_note("commit", WARPLINE_COMMIT);
  add_note("cache", cache == simt::Cache::warm ? "warm" : "flushed");
  for (const auto& [key, value] : device.provenance()) add_note(key, value);
  const size_t cases = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  loaded_ = {};
  return cases != 0 && !failed_;
}

}  // namespace warpline
