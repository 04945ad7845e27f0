// Times pipelines through Google Benchmark, whole and stage by stage. docs/measuring.md gives the method.
#pragma once

#include "host/measure/provenance.h"
#include "host/measure/samples.h"
#include "kernels/simt/traffic.h"

namespace benchmark {
class State;
}

namespace warpline {

class BenchmarkSuite {
 public:
  using Make = std::function<std::unique_ptr<Scheduler>()>;

  // Takes Google Benchmark's flags out of `arguments`.
  explicit BenchmarkSuite(std::vector<std::string>& arguments);

  // `make` is called only if the case is selected, and its result is dropped when the next case starts.
  void add(const std::string& name, Make make);
  // The same for a library's code, which `make` wraps in a function that runs it once and gives its seconds.
  using Timer = std::function<double()>;
  void add_peer(const std::string& name, std::function<Timer()> make);
  // Records a file's CRC-32 with the results.
  static void add_input(const std::filesystem::path& file);
  static void add_note(const std::string& key, const std::string& value);

  // Has each case count the bytes that it moves, if the device is a GPU that lets its counters be read.
  void count_bytes(simt::Device& device);

  // False if a case failed or none was selected.
  bool run(const simt::Device& device, simt::Cache cache);

  // Loads the only case first, so that the results can say in which order its stages run.
  bool run_alone(const std::string& name, const Make& make, simt::Cache cache);

  // These two are of the last case, after a run.
  Scheduler& scheduler() const { return *loaded_.scheduler; }
  std::string table() const;

 private:
  struct Loaded {
    std::string name, error;
    std::unique_ptr<Scheduler> scheduler;
    Timer peer;
    double load_seconds = 0;
    size_t bytes = 0, peak_bytes = 0;
    FrameSamples samples;
    std::map<std::string, simt::Traffic> traffic;  // by stage; the frame's has no name
  };
  void load(const Make& make);
  void count_traffic();
  void measure(benchmark::State& state);
  // `load` is called before a case's first repetition, and `measure` for each.
  void add_case(const std::string& name, std::function<void()> load, std::function<void(benchmark::State&)> measure);

  std::vector<std::string> arguments_;
  Loaded loaded_;
  simt::Cache cache_ = simt::Cache::warm;
  double bandwidth_ = 0;  // 0 if bytes are not counted
  bool failed_ = false;
};

}  // namespace warpline
