#include "host/batch/batch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <zlib.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "host/io/files.h"
#include "host/schedule/scheduler.h"

namespace warpline {
namespace {

namespace fs = std::filesystem;

std::string first_open_file(const BatchPlan& plan) {
  for (const Pipeline::Param& param : load_pipeline(plan.pipeline).params) {
    const bool open = param.preset.is_null() && !plan.request.params.contains(param.name);
    if (param.type == "file" && open && !param.about.starts_with("output")) return param.name;
  }
  throw std::runtime_error(plan.pipeline + " has no file parameter left for the inputs; name one with --each");
}

// A file that is read, such as a camera, counts by its contents. Of any other, the name's last part does.
std::string describe_value(const Argument& argument, const Ports::Param* param) {
  if (!argument.edges.empty()) return fmt::format("@{}", fmt::join(argument.edges, ", @"));
  if (param == nullptr || param->type != "file") {
    const auto* text = std::get_if<std::string>(&argument.setting.value);
    return text != nullptr ? *text : argument.setting.shown();
  }
  const fs::path file = argument.setting.as_path();
  const fs::path whole = file.parent_path() / file.filename().string().substr(0, file.filename().string().rfind('#'));
  if (param->names_output || param->name == "destination") return file.filename();
  const std::string bytes = read_file(fs::exists(file) ? file : whole);
  return fmt::format("{} with CRC {:08x}", file.filename().string(),
                     crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::vector<std::string> usable_devices(const std::string& asked) {
  if (!asked.empty() && asked != "cuda") return {asked};
  std::vector<std::string> names;
  for (int ordinal = 0; ordinal < simt::count_gpus(); ++ordinal) {
    try {
      simt::open_cuda(ordinal);
      names.push_back(fmt::format("cuda:{}", ordinal));
    } catch (const std::runtime_error& error) {
      fmt::print(stderr, "warpline: warning: {}\n", error.what());
    }
  }
  return names.empty() ? std::vector{asked} : names;
}

}  // namespace

struct Batch::Worker {
  std::string device_name;
  std::shared_ptr<simt::Device> device;
  std::unique_ptr<Scheduler> scheduler;
};

Batch::Batch(BatchPlan plan) : plan_(std::move(plan)) {
  if (plan_.each.empty()) plan_.each = first_open_file(plan_);
  plan_.request.params[plan_.each] = "input";
  Graph graph = load_pipeline(plan_.pipeline, plan_.request).graph;

  const fs::path root = root_of_inputs(plan_.inputs);
  std::vector<std::string> outputs, settings{"inputs in " + root.string()};
  for (const Graph::Node& node : graph.nodes) {
    settings.push_back(fmt::format("{} = {}", node.name, node.type));
    for (const auto& [key, argument] : node.arguments) {
      const Ports::Param* param = find_named(node.ports.params, key);
      const std::string target = node.name + "." + key;
      if (argument.flag == plan_.each && param != nullptr) {
        input_keys_.push_back(target);
        if (formats_.empty()) formats_ = param->formats;
      } else if (!argument.setting.is_null() || !argument.edges.empty()) {
        settings.push_back(fmt::format("{} = {}", target, describe_value(argument, param)));
      }
      if (param == nullptr || !param->names_output || argument.setting.is_null()) continue;
      const std::string name = argument.setting.as_path().filename();
      if (std::ranges::count(outputs, name) != 0) throw std::runtime_error("two outputs are named " + name);
      outputs.push_back(name);
      output_keys_.push_back(target);
    }
  }
  if (outputs.empty()) throw std::runtime_error(plan_.pipeline + " writes nothing: name an output, or use --dump");
  const Scheduler checked(simt::open_cpu(), std::move(graph));
  if (fs::is_directory(plan_.inputs) && fs::exists(plan_.into) && fs::equivalent(plan_.into, root)) {
    throw std::runtime_error(plan_.into.string() + ": outputs need a folder other than the inputs' own");
  }
  folder_ = std::make_unique<OutputFolder>(plan_.into, outputs, settings);
}

Batch::~Batch() = default;

std::vector<BatchInput> Batch::list(size_t shard, size_t shards) const {
  if (shard >= shards) throw std::invalid_argument("a shard i/n must have 0 <= i < n");
  return list_inputs(plan_.inputs, {formats_, plan_.match, fs::absolute(plan_.into), shard, shards});
}

std::vector<std::string> Batch::open_devices() {
  if (!workers_.empty()) return device_names_;
  const std::vector<std::string> devices = usable_devices(plan_.device);
  for (const std::string& device : devices) device_names_.push_back(simt::open_device(device)->name());
  constexpr size_t most_for_a_device = 16;
  const size_t suited =
      clamped<size_t>(tbb::info::default_concurrency(), 2 * devices.size(), most_for_a_device * devices.size());
  workers_.resize(plan_.workers != 0 ? plan_.workers : suited);
  for (size_t i = 0; i < workers_.size(); ++i) workers_[i].device_name = devices[i % devices.size()];
  return device_names_;
}

void Batch::make(Worker& worker, const BatchInput& input) const {
  if (!worker.device) worker.device = simt::open_device(worker.device_name);
  // A failure leaves the worker without one, so the next input starts afresh.
  auto scheduler = std::move(worker.scheduler);
  if (!scheduler) {
    scheduler = std::make_unique<Scheduler>(worker.device, load_pipeline(plan_.pipeline, plan_.request).graph);
  }
  folder_->make_room_for(input);
  for (const std::string& key : input_keys_) scheduler->set(key, input.file.string());
  for (size_t i = 0; i < output_keys_.size(); ++i) scheduler->set(output_keys_[i], folder_->path_of(input, i).string());
  scheduler->render_again();
  scheduler->write_files();
  folder_->note_success(input);
  worker.scheduler = std::move(scheduler);
}

void Batch::run(std::span<const BatchInput> inputs, const Report& report) {
  const std::scoped_lock running(running_);
  open_devices();
  std::mutex reporting;
  std::vector<const BatchInput*> too_large;
  const auto attempt = [&](Worker& worker, const BatchInput& input, bool alone) {
    Outcome outcome = folder_->is_done(input) ? Outcome::done_before : Outcome::made;
    std::string message;
    try {
      if (outcome == Outcome::made) make(worker, input);
    } catch (const std::exception& error) {
      if (!alone && dynamic_cast<const simt::OutOfMemory*>(&error) != nullptr) {
        const std::scoped_lock lock(reporting);
        too_large.push_back(&input);
        return;
      }
      outcome = Outcome::failed;
      folder_->note_failure(input, message = error.what());
    }
    const std::scoped_lock lock(reporting);
    report(input, outcome, message);
  };

  // With inputs for all, a worker's parallel loops would only take cores from the others.
  const bool saturated =
      inputs.size() >= 4 * workers_.size() && std::cmp_greater_equal(workers_.size(), tbb::info::default_concurrency());
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads;
  for (Worker& worker : std::span(workers_).first(std::min(workers_.size(), inputs.size()))) {
    threads.emplace_back([&] {
      tbb::task_arena(saturated ? 1 : tbb::task_arena::automatic).execute([&] {
        for (size_t i = next++; i < inputs.size(); i = next++) attempt(worker, inputs[i], false);
      });
    });
  }
  threads.clear();

  // These may fit once they have a device to themselves.
  for (const BatchInput* input : too_large) {
    for (Worker& worker : workers_) worker = {worker.device_name};
    attempt(workers_[0], *input, true);
  }
}

}  // namespace warpline
