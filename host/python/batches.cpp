#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "host/batch/batch.h"
#include "host/python/bindings.h"

namespace warpline::python {
namespace {

namespace fs = std::filesystem;

// Each is a file and its name.
using Inputs = std::vector<std::pair<fs::path, fs::path>>;

void open(Batch* batch, const fs::path& pipeline, const fs::path& inputs, const fs::path& into, const nb::dict& params,
          const std::string& each, const std::string& match, const std::string& device, u32 workers) {
  BatchPlan plan{pipeline, {}, inputs, into, each, match, device, workers};
  for (const auto [key, value] : params) {
    const auto name = nb::cast<std::string>(key);
    if (value.is_none()) continue;
    if (name.find('.') != std::string::npos) {
      plan.request.sets.emplace_back(name, to_setting(value));
    } else {
      plan.request.params[name] = to_setting(value);
    }
  }
  new (batch) Batch(std::move(plan));
}

nb::list list(const Batch& batch, size_t shard, size_t shards) {
  nb::list inputs;
  for (const auto& [file, name] : batch.list(shard, shards)) {
    inputs.append(nb::make_tuple(to_text(file), to_text(name)));
  }
  return inputs;
}

nb::tuple run(Batch& batch, const Inputs& given) {
  std::vector<BatchInput> inputs;
  for (const auto& [file, name] : given) inputs.push_back({file, name});
  std::map<Batch::Outcome, size_t> counts;
  std::map<std::string, std::string> failures;
  {
    const nb::gil_scoped_release released;
    const simt::KeptGpuSelection selection;
    batch.run(inputs, [&](const BatchInput& input, Batch::Outcome outcome, const std::string& message) {
      ++counts[outcome];
      if (outcome == Batch::Outcome::failed) failures[input.name] = message;
    });
  }
  const nb::dict failed;
  for (const auto& [name, message] : failures) failed[to_text(name)] = to_text(message);
  return nb::make_tuple(counts[Batch::Outcome::made], counts[Batch::Outcome::done_before], failed);
}

}  // namespace

void bind_batches(nb::module_& module) {
  nb::class_<Batch>(module, "Batch")
      .def("__init__", open)
      .def("list", list)
      .def("run", run)
      .def("note_failure", [](const Batch& batch, const fs::path& name,
                              const std::string& message) { batch.folder().note_failure({{}, name}, message); })
      .def("sweep", [](const Batch& batch) { batch.folder().sweep(); });
}

}  // namespace warpline::python
