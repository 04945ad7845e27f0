// Calls of passes and pipelines. Each kind of call keeps a `Function`, with its graph and its memory, for the next.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <list>
#include <set>

#include "host/config/pipeline_file.h"
#include "host/embed/function.h"
#include "host/io/large_memory.h"
#include "host/python/arrays.h"
#include "host/python/bindings.h"

namespace warpline::python {
namespace {

// The GIL guards this. A function is taken out while it runs, so threads never share one.
using Idle = std::list<std::pair<std::string, std::unique_ptr<Function>>>;
Idle& idle() {
  static auto* const functions = new Idle;
  return *functions;
}
constexpr size_t most_idle = 16;

CameraKeys::value_type to_camera(nb::handle keys) {
  if (!nb::isinstance<nb::dict>(keys)) throw nb::type_error("a camera is a dict of its keys");
  CameraKeys::value_type camera;
  camera.reserve(nb::len(keys));
  for (const auto [key, value] : nb::borrow<nb::dict>(keys)) {
    if (!value.is_none()) camera.emplace_back(nb::str(key).c_str(), to_setting(value));
  }
  return camera;
}

MeshTensors to_mesh(nb::handle parts, CallArrays& arrays) {
  const size_t count = nb::len(parts);
  if (count < 2 || count > 5) throw nb::type_error("a mesh is (vertices, faces), and perhaps normals, uvs and colors");
  const auto attribute = [&](size_t i) {
    return i < count && !parts[i].is_none() ? std::optional(arrays.borrow(parts[i], Role::attribute)) : std::nullopt;
  };
  return {arrays.borrow(parts[0], Role::vertices), arrays.borrow(parts[1], Role::faces), attribute(2), attribute(3),
          attribute(4)};
}

// For a key that takes data, and not only numbers.
Value to_data(nb::handle object, CallArrays& arrays) {
  if (nb::isinstance<nb::dict>(object)) return CameraKeys{to_camera(object)};
  if (nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object)) {
    if (nb::len(object) != 0 && !nb::isinstance<nb::dict>(object[0])) return to_mesh(object, arrays);
    CameraKeys cameras;
    for (const nb::handle camera : object) cameras.push_back(to_camera(camera));
    return cameras;
  }
  if (nb::isinstance<std::shared_ptr<const Scene>>(object)) return nb::cast<std::shared_ptr<const Scene>&>(object);
  if (library_of(object) != nullptr) return arrays.borrow(object, Role::array);
  return to_setting(object);
}

Tensor download(simt::Device& device, Tensor tensor) {
  if (device.is_gpu() && !tensor.on_host) {
    const auto memory = allocate_large(tensor.bytes());
    device.copy_to_host(memory.get(), tensor.data, tensor.bytes());
    tensor.data = (tensor.owner = memory).get();
  }
  tensor.on_host = true;
  return tensor;
}

class Callable {
 public:
  Callable(std::string name, bool is_pipeline)
      : name_(std::move(name)), kind_(is_pipeline ? Callee::Kind::pipeline : Callee::Kind::pass) {
    static size_t made = 0;
    serial_ = std::to_string(made++);
    if (is_pipeline) {
      const std::set<std::string> data{"file", "array", "camera", "mesh", "voxels"};
      for (const Pipeline::Param& param : load_pipeline(name_).params) {
        if (data.contains(param.type)) takes_data_.insert(param.name);
      }
    } else {
      Ports ports;
      const auto pass = find_pass_type(name_).make();
      pass->describe(ports);
      for (const auto& input : ports.inputs) takes_data_.insert(input.name);
    }
  }

  nb::tuple call(const nb::dict& arguments, const std::vector<std::string>& outputs, std::string device,
                 nb::handle like) const {
    CallArrays arrays;
    if (!like.is_none()) arrays.imitate(like);
    const Values values = to_values(arguments, arrays);
    if (const auto gpu = arrays.gpu()) {
      const std::string own = "cuda:" + std::to_string(*gpu);
      if (!device.empty() && device != own && device != "cuda") {
        throw std::invalid_argument("device: the arrays are on " + own + ", and not on " + device);
      }
      device = own;
    }
    const auto streams = arrays.streams();

    Idle taken = take(key_of(values, outputs, device, streams.value_or(std::vector<void*>{})));
    std::vector<Tensor> results;
    {
      const nb::gil_scoped_release released;
      std::optional<simt::KeptGpuSelection> selection;
      if (device != "cpu") selection.emplace();
      std::unique_ptr<Function>& function = taken.front().second;
      if (!function) function = std::make_unique<Function>(simt::open_device(device), Callee{kind_, name_, outputs});
      if (!streams) function->device().follow_all();
      for (void* stream : streams.value_or(std::vector<void*>{})) function->device().follow(stream);
      results = (*function)(values);
      for (Tensor& result : results) {
        if (arrays.wants_results_on_host()) result = download(function->device(), std::move(result));
      }
    }
    idle().splice(idle().begin(), taken);
    if (idle().size() > most_idle) idle().pop_back();

    nb::list given;
    for (Tensor& result : results) {
      given.append(result.scalar == Scalar::f64 ? grid_of(result) : arrays.give(std::move(result)));
    }
    return nb::tuple(given);
  }

 private:
  static nb::object grid_of(const Tensor& numbers) {
    const dvec4& grid = *static_cast<const dvec4*>(numbers.data);
    return nb::make_tuple(nb::make_tuple(grid.x, grid.y, grid.z), grid.w);
  }

  Values to_values(const nb::dict& arguments, CallArrays& arrays) const {
    Values values;
    values.reserve(arguments.size());
    for (const auto [key, object] : arguments) {
      if (object.is_none()) continue;
      std::string name = nb::cast<std::string>(key);
      try {
        Value value = takes_data_.contains(name) ? to_data(object, arrays) : to_setting(object);
        values.emplace_back(std::move(name), std::move(value));
      } catch (const nb::builtin_exception& error) {
        throw nb::type_error((nb::cast<std::string>(key) + ": " + error.what()).c_str());
      }
    }
    return values;
  }

  // The streams are part of it, since a dropped result's memory is safe to reuse only after the work in its own stream.
  std::string key_of(const Values& values, const std::vector<std::string>& outputs, const std::string& device,
                     const std::vector<void*>& streams) const {
    std::string key;
    key.reserve(128);
    key.append(serial_).append(1, ' ').append(device).append(1, ' ');
    for (const auto& [name, value] : values) key.append(name).append(1, static_cast<char>(value.index()));
    for (const std::string& output : outputs) key.append(output).append(1, ' ');
    return key.append(reinterpret_cast<const char*>(streams.data()), streams.size() * sizeof(void*));
  }

  static Idle take(std::string key) {
    Idle taken;
    if (const auto found = std::ranges::find(idle(), key, &Idle::value_type::first); found != idle().end()) {
      taken.splice(taken.begin(), idle(), found);
    } else {
      taken.emplace_back(std::move(key), nullptr);
    }
    return taken;
  }

  std::string name_, serial_;
  Callee::Kind kind_;
  std::set<std::string> takes_data_;
};

}  // namespace

void bind_calls(nb::module_& module) {
  nb::class_<Callable>(module, "Callable")
      .def(nb::init<std::string, bool>())
      .def("call", &Callable::call, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("default_outputs", default_outputs);
  module.def("release", [] { idle().clear(); }, "Frees the graphs and the memory that are kept for repeated calls.");
  module.def("time_last_frame", [] {
    if (idle().empty()) throw std::logic_error("no call has been made");
    const simt::KeptGpuSelection selection;
    return idle().front().second->time_frame();
  });
}

}  // namespace warpline::python
