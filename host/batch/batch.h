// Runs a pipeline on many files. Each worker thread has a stream and a graph of its own, and reads, renders and writes
// one input at a time, so the three overlap between workers. See docs/batches.md.
#pragma once

#include <mutex>

#include "host/batch/output_folder.h"
#include "host/config/pipeline_file.h"

namespace warpline {

struct BatchPlan {
  std::string pipeline;
  Request request;
  std::filesystem::path inputs, into;
  std::string each;    // the parameter that takes each input; by default the first file that is not given
  std::string match;   // wildcards for the inputs' names
  std::string device;  // by default all GPUs that work, or else the CPU
  u32 workers = 0;     // by default one for each core, up to 16 for each device
};

class Batch {
 public:
  enum class Outcome : u8 { made, done_before, failed };
  // Called by one thread at a time. The message is a failure's.
  using Report = std::function<void(const BatchInput&, Outcome, const std::string& message)>;

  explicit Batch(BatchPlan plan);
  Batch(const Batch&) = delete;
  ~Batch();

  std::vector<BatchInput> list(size_t shard = 0, size_t shards = 1) const;
  // Opens the devices if need be, and gives their names.
  std::vector<std::string> open_devices();
  void run(std::span<const BatchInput> inputs, const Report& report);
  const OutputFolder& folder() const { return *folder_; }

 private:
  struct Worker;

  void make(Worker& worker, const BatchInput& input) const;

  BatchPlan plan_;
  std::vector<std::string> formats_;
  std::vector<std::string> input_keys_, output_keys_;  // "node.key"
  std::unique_ptr<OutputFolder> folder_;
  std::vector<std::string> device_names_;
  std::vector<Worker> workers_;
  std::mutex running_;
};

}  // namespace warpline
