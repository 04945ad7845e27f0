#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "host/io/mesh_files.h"
#include "host/python/arrays.h"
#include "host/python/bindings.h"
#include "pipelines/pass.h"

namespace warpline::python {
namespace {

// Kernels may be given any scene, but a `shared_ptr` lets a repeated call see that it is the same one.
using SharedScene = std::shared_ptr<const Scene>;

void add_numbers(nb::handle object, Numbers& numbers, int depth = 0) {
  if (nb::isinstance<nb::float_>(object) || nb::isinstance<nb::int_>(object)) {
    if (!std::isfinite(numbers.emplace_back(nb::cast<double>(object)))) throw nb::type_error("expected finite numbers");
  } else if (depth < 4 && (nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object))) {
    for (const nb::handle item : object) add_numbers(item, numbers, depth + 1);
  } else if (depth < 4 && nb::hasattr(object, "tolist")) {
    add_numbers(object.attr("tolist")(), numbers, depth + 1);
  } else {
    throw nb::type_error(
        (std::string("expected text, a path or numbers, found ") + nb::inst_name(object).c_str()).c_str());
  }
}

nb::object to_object(const Setting& setting) {
  if (const auto* on = std::get_if<bool>(&setting.value)) return nb::bool_(*on);
  if (const auto* number = std::get_if<double>(&setting.value)) return nb::float_(*number);
  if (const auto* text = std::get_if<std::string>(&setting.value)) return to_text(*text);
  if (setting.is_null()) return nb::none();
  nb::list numbers;
  for (const double number : setting.as_numbers()) numbers.append(number);
  return nb::tuple(numbers);
}

// The pass's line, and for each port: its kind, name, type, line, whether it is required, and its default.
nb::tuple describe(const std::string& name) {
  const PassType& type = find_pass_type(name);
  const auto pass = type.make();
  Ports ports;
  pass->describe(ports);
  nb::list rows;
  const auto add = [&](const char* kind, const Ports::Port& port, const Setting& preset) {
    rows.append(nb::make_tuple(kind, port.name, port.type, port.about, port.need != Need::optional, to_object(preset)));
  };
  for (const auto& input : ports.inputs) add("input", input, {});
  for (const auto& param : ports.params) add("param", param, param.preset);
  for (const auto& output : ports.outputs) add("output", output, {});
  return nb::make_tuple(type.about, rows);
}

template <class T>
nb::object rows_of_three(std::vector<glm::vec<3, T>> rows) {
  using Rows = decltype(rows);
  auto* held = new Rows(std::move(rows));
  const nb::capsule owner(held, [](void* pointer) noexcept { delete static_cast<Rows*>(pointer); });
  return nb::ndarray<nb::numpy, T>(reinterpret_cast<T*>(held->data()), {held->size(), 3}, owner).cast();
}

nb::tuple triangles_of(const SharedScene& scene) {
  std::vector<dvec3> vertices;
  std::vector<glm::i64vec3> faces;
  const std::vector<dmat4> nodes = scene->world_from_nodes();
  for (const Instance& instance : scene->instances) {
    const Geometry& geometry = *instance.geometry;
    if (geometry.topology != raster::Topology::triangles) continue;
    const dmat4 world = world_from_object(instance, nodes);
    const bool mirrored = glm::determinant(glm::dmat3(world)) < 0;
    for (u32 face = 0; face < geometry.primitive_count(); ++face) {
      glm::i64vec3 corners = raster::Mesh{.indices = geometry.indices.data()}.corners(face);
      if (mirrored) std::swap(corners.y, corners.z);
      faces.push_back(corners + static_cast<i64>(vertices.size()));
    }
    for (const vec3& position : geometry.positions) vertices.emplace_back(world * dvec4(position, 1));
  }
  return nb::make_tuple(rows_of_three(std::move(vertices)), rows_of_three(std::move(faces)));
}

void bind_errors(nb::module_& module) {
  static PyObject* error = PyErr_NewExceptionWithDoc("warpline.Error", "What went wrong in Warpline, and where.",
                                                     PyExc_RuntimeError, nullptr);
  static PyObject* full = PyErr_NewException(
      "warpline.OutOfMemory", nb::make_tuple(nb::handle(error), nb::handle(PyExc_MemoryError)).ptr(), nullptr);
  module.attr("Error") = nb::handle(error);
  module.attr("OutOfMemory") = nb::handle(full);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const simt::OutOfMemory& failure) {
      PyErr_SetObject(full, to_text(failure.what()).ptr());
    } catch (const std::runtime_error& failure) {
      PyErr_SetObject(error, to_text(failure.what()).ptr());
    } catch (const std::logic_error& failure) {
      PyErr_SetObject(error, to_text(failure.what()).ptr());
    }
  });
}

}  // namespace

Setting to_setting(nb::handle object) {
  if (nb::isinstance<nb::bool_>(object)) return object.is(Py_True);
  if (nb::isinstance<nb::str>(object)) {
    if (std::string text; nb::try_cast(object, text)) return text;
  }
  const bool is_number = nb::isinstance<nb::float_>(object) || nb::isinstance<nb::int_>(object);
  if (!is_number && !nb::isinstance<nb::tuple>(object) && !nb::isinstance<nb::list>(object)) {
    if (nb::hasattr(object, "tolist")) return to_setting(object.attr("tolist")());
    if (std::filesystem::path path; nb::try_cast(object, path)) return path.string();
  }
  Numbers numbers;
  numbers.reserve(4);
  add_numbers(object, numbers);
  return is_number ? Setting(numbers[0]) : Setting(std::move(numbers));
}

nb::str to_text(const std::string& bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

}  // namespace warpline::python

NB_MODULE(_core, module) {
  using namespace warpline;
  using namespace warpline::python;
  bind_errors(module);
  bind_calls(module);
  bind_batches(module);
  nb::class_<SharedScene>(module, "Scene", "A mesh file's geometry, materials, lights and cameras.")
      .def("triangles", triangles_of, "NumPy arrays (vertices, faces) in world space, in the order of the ids.");
  module.def(
      "load_mesh",
      [](const std::filesystem::path& path) -> SharedScene { return std::make_shared<Scene>(load_scene(path)); },
      nb::arg("path"), nb::call_guard<nb::gil_scoped_release>(), "Reads a mesh file once, for any number of calls.");
  module.def("describe", describe);
  module.def("count_gpus", simt::count_gpus);
  module.attr("version") = WARPLINE_VERSION;
}
