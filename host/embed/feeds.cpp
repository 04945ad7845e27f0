#include "host/embed/feeds.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/io/array_files.h"
#include "host/io/camera_file.h"
#include "host/io/mesh_files.h"
#include "host/io/voxel/formats.h"
#include "pipelines/passes/camera.h"
#include "pipelines/scene/mesh_feed.h"

namespace warpline {
namespace {

using DevicePointer = std::shared_ptr<simt::Device>;

template <class T>
const T& expect(const Value& value, std::string_view what) {
  if (const T* held = std::get_if<T>(&value)) return *held;
  throw std::invalid_argument(fmt::format("expected {}", what));
}

template <class T>
std::vector<T> to_vector(simt::Device& device, const Tensor& tensor) {
  std::vector<T> values(tensor.bytes() / sizeof(T));
  if (tensor.on_host) {
    std::copy_n(static_cast<const T*>(tensor.data), values.size(), values.data());
  } else if (!values.empty()) {
    device.copy_to_host(values.data(), tensor.data, tensor.bytes());
  }
  return values;
}

// `copy` holds the values if they are not on the device as they are.
const void* on_device(simt::Device& device, const Tensor& tensor, simt::Buffer<std::byte>& copy) {
  if (tensor.count() == 0 || !tensor.on_host || !device.is_gpu()) return tensor.data;
  if (copy.size() < tensor.bytes()) copy = device.allocate<std::byte>(tensor.bytes());
  device.send(copy.data(), tensor.data, tensor.bytes());
  return copy.data();
}

class SceneFeed final : public Feed {
 public:
  explicit SceneFeed(const DevicePointer& device) : device_(device), feed_(device) {}

  void describe(Ports& pass) override {
    Feed::describe(pass);
    pass.output("output", output_, "");
  }
  void prepare(const Context& /*context*/) override { output_.set(*scene_); }

  bool take(const Value& value, bool may_guess) override {
    const auto before = scene_;
    is_fed_ = false;
    if (const auto* scene = std::get_if<std::shared_ptr<const Scene>>(&value)) {
      scene_ = *scene;
    } else if (const auto* file = std::get_if<Setting>(&value)) {
      scene_ = std::make_shared<Scene>(load_scene(file->as_path()));
    } else if (const auto geometry = geometry_of(expect<MeshTensors>(value, "a mesh"), may_guess);
               geometry != geometry_) {
      scene_ = std::make_shared<Scene>(
          Scene{.nodes = {Node{}}, .instances = {{.geometry = geometry_ = geometry}}, .materials = {Material{}}});
    }
    return scene_ != before;
  }

  bool guessed_right() const override { return !is_fed_ || feed_.guessed_right(); }
  double time() const override { return is_fed_ ? feed_.time() : 0; }

 private:
  static void check(const MeshTensors& mesh) {
    const auto require = [](const Tensor& tensor, bool fits, std::string_view name, std::string_view form) {
      if (fits) return;
      throw std::invalid_argument(
          fmt::format("{} must be {}; these have the shape ({})", name, form, fmt::join(tensor.shape, ", ")));
    };
    const auto is_float = [](const Tensor& tensor) { return tensor.scalar >= Scalar::f32; };
    const auto& [vertices, faces, normals, uvs, colors] = mesh;
    require(vertices, is_float(vertices) && vertices.shape.size() == 2 && vertices.shape[1] == 3, "vertices",
            "floats of shape (V, 3)");
    const bool integers = !is_float(faces) && faces.scalar != Scalar::boolean;
    require(faces, integers && faces.shape.size() == 2 && faces.shape[1] >= 1 && faces.shape[1] <= 3, "faces",
            "integers of shape (F, 3), or (F, 2) for lines or (F, 1) for points");
    const auto require_columns = [&](const std::optional<Tensor>& values, std::string_view name, size_t columns) {
      if (!values) return;
      require(*values, values->scalar == Scalar::f32 && values->shape == std::vector{mesh.vertices.shape[0], columns},
              name, fmt::format("float32 of shape (V, {})", columns));
    };
    require_columns(normals, "normals", 3);
    require_columns(uvs, "uvs", 2);
    require_columns(colors, "colors", 4);
  }

  std::shared_ptr<const Geometry> geometry_of(const MeshTensors& mesh, bool may_guess) {
    check(mesh);
    if (mesh.vertices.scalar == Scalar::f64) return precise_geometry(mesh);
    const auto pointer = [&](const std::optional<Tensor>& values, size_t slot) {
      return values ? on_device(*device_, *values, copies_[slot]) : nullptr;
    };
    const MeshPointers pointers{static_cast<const vec3*>(on_device(*device_, mesh.vertices, copies_[0])),
                                mesh.vertices.shape[0],
                                on_device(*device_, mesh.faces, copies_[1]),
                                mesh.faces.shape[0],
                                mesh.faces.scalar == Scalar::i64,
                                static_cast<raster::Topology>(mesh.faces.shape[1]),
                                static_cast<const vec3*>(pointer(mesh.normals, 2)),
                                static_cast<const vec2*>(pointer(mesh.uvs, 3)),
                                static_cast<const vec4*>(pointer(mesh.colors, 4))};
    is_fed_ = true;
    return may_guess ? feed_.guess(pointers) : feed_.take(pointers);
  }

  // Doubles go the way of a file's, which keeps their precision far from the origin.
  std::shared_ptr<const Geometry> precise_geometry(const MeshTensors& mesh) const {
    Geometry geometry{.topology = static_cast<raster::Topology>(mesh.faces.shape[1])};
    geometry.set_positions(to_vector<dvec3>(*device_, mesh.vertices));
    if (mesh.faces.scalar == Scalar::i64) {
      for (const u64 index : to_vector<u64>(*device_, mesh.faces)) geometry.indices.push_back(least<u64>(index, ~0U));
    } else {
      geometry.indices = to_vector<u32>(*device_, mesh.faces);
    }
    if (mesh.normals) geometry.normals = to_vector<vec3>(*device_, *mesh.normals);
    if (mesh.uvs) geometry.uvs = to_vector<vec2>(*device_, *mesh.uvs);
    if (mesh.colors) geometry.colors = to_vector<vec4>(*device_, *mesh.colors);
    return seal(std::move(geometry));
  }

  DevicePointer device_;
  MeshFeed feed_;
  bool is_fed_ = false;
  std::array<simt::Buffer<std::byte>, 5> copies_;
  std::shared_ptr<const Geometry> geometry_;
  std::shared_ptr<const Scene> scene_;
  Output<Scene> output_;
};

class CameraFeed final : public Feed {
 public:
  CameraFeed() { settings_.describe(keys_); }

  void describe(Ports& pass) override {
    Feed::describe(pass);
    pass.input("mesh", scene_, "", Need::optional);
    pass.output("output", output_, "");
  }

  bool take(const Value& value, bool /*may_guess*/) override {
    if (const auto* file = std::get_if<Setting>(&value)) {
      file_ = file->as_path();
      return true;
    }
    const auto& cameras = expect<CameraKeys>(value, "a camera");
    if (cameras.empty()) throw std::invalid_argument("the list of cameras is empty");
    const auto same_key = [](const auto& a, const auto& b) {
      return a.first == b.first && a.second.value == b.second.value;
    };
    const auto same_camera = [&](const auto& a, const auto& b) { return std::ranges::equal(a, b, same_key); };
    if (std::ranges::equal(cameras, cameras_, same_camera)) return false;
    cameras_ = cameras;
    return true;
  }

  void prepare(const Context& /*context*/) override {
    const Scene* scene = scene_ ? &*scene_ : nullptr;
    Cameras made = file_.empty() ? Cameras{} : load_cameras(file_, scene);
    for (const auto& camera : cameras_) {
      settings_ = {};
      for (const auto& [key, value] : camera) assign(key, value);
      settings_.check();
      std::ranges::copy(settings_.make(scene), std::back_inserter(made.views));
    }
    output_.set(std::move(made));
  }

 private:
  void assign(const std::string& key, const Setting& value) {
    const Ports::Param* param = find_named(keys_.params, key);
    if (param == nullptr) {
      throw std::invalid_argument(fmt::format("unknown key '{}'{}", key, suggestion(key, names_of(keys_.params))));
    }
    try {
      param->assign(value);
    } catch (const std::exception& error) {
      throw std::invalid_argument(fmt::format("{}: {}", key, error.what()));
    }
  }

  CameraSettings settings_;
  Ports keys_;
  std::filesystem::path file_;
  CameraKeys cameras_;
  Input<Scene> scene_;
  Output<Cameras> output_;
};

class ArrayFeed final : public Feed {
 public:
  ArrayFeed(DevicePointer device, bool read_on_host) : device_(std::move(device)), read_on_host_(read_on_host) {}

  void describe(Ports& pass) override {
    Feed::describe(pass);
    pass.output("output", output_, "");
  }
  void prepare(const Context& /*context*/) override {
    if (read_on_host_) output_.set(array_);
  }
  void record(simt::Stream& /*stream*/) override { output_.set(array_); }

  bool take(const Value& value, bool /*may_guess*/) override {
    const auto& tensor = expect<Tensor>(value, "an array");
    const std::vector<size_t> last_shape = read_on_host_ ? array_.shape() : std::vector<size_t>{};
    array_ = shaped_as(tensor);
    const void* data = on_device(*device_, tensor, copy_);
    if (reinterpret_cast<size_t>(data) % 16 != 0) throw std::invalid_argument("it must be 16-byte aligned");
    array_.memory = {std::shared_ptr<void>(), const_cast<void*>(data)};
    if (!read_on_host_) return false;
    const std::vector<u32> last_words = std::exchange(words_, to_vector<u32>(*device_, tensor));
    return words_ != last_words || array_.shape() != last_shape;
  }

 private:
  static Array shaped_as(const Tensor& tensor) {
    const std::vector<size_t>& shape = tensor.shape;
    const auto* found = std::ranges::find(element_scalars, tensor.scalar);
    if (found == element_scalars.end()) throw std::invalid_argument("expected float32, int32, uint32 or int64");
    const auto element = static_cast<Element>(found - element_scalars.begin());
    if (shape.empty() || shape.size() > 4 || std::ranges::max(shape) > max_primitives) {
      throw std::invalid_argument(
          fmt::format("expected the shape (N), (H, W), (H, W, channels) or (views, H, W, channels), found ({})",
                      fmt::join(shape, ", ")));
    }
    if (shape.size() == 1) return Array::list(element, shape[0]);
    const size_t* sides = shape.data() + (shape.size() == 4 ? 1 : 0);
    return {.element = element,
            .meaning = tensor.scalar == Scalar::f32 ? Meaning::color : Meaning::plain,
            .size = uvec3(sides[1], sides[0], shape.size() == 4 ? shape[0] : 1),
            .channels = shape.size() == 2 ? 1 : static_cast<u32>(sides[2])};
  }

  DevicePointer device_;
  bool read_on_host_;
  simt::Buffer<std::byte> copy_;
  std::vector<u32> words_;
  Array array_;
  Output<Array> output_;
};

class VoxelFeed final : public Feed {
 public:
  explicit VoxelFeed(DevicePointer device) : device_(std::move(device)) {}

  void describe(Ports& pass) override {
    Feed::describe(pass);
    pass.output("output", output_, "");
  }
  void prepare(const Context& context) override { output_.set(read_npy_voxels(file_).on_device(context.device)); }

  bool take(const Value& value, bool /*may_guess*/) override {
    const auto& tensor = expect<Tensor>(value, "an array");
    constexpr std::array descriptions{"|u1", "<i4", "<u4", "<i8", "<f4", "<f8"};
    const std::vector<char> cells = to_vector<char>(*device_, tensor);
    file_ = Npy{descriptions[static_cast<size_t>(tensor.scalar)], tensor.shape}.header();
    file_.append(cells.begin(), cells.end());
    return true;
  }

 private:
  DevicePointer device_;
  std::string file_;
  Output<Voxels> output_;
};

}  // namespace

std::unique_ptr<Feed> make_feed(std::string_view type, const DevicePointer& device, bool read_on_host) {
  if (type == Scene::type_name) return std::make_unique<SceneFeed>(device);
  if (type == Cameras::type_name) return std::make_unique<CameraFeed>();
  if (type == Array::type_name) return std::make_unique<ArrayFeed>(device, read_on_host);
  if (type == Voxels::type_name) return std::make_unique<VoxelFeed>(device);
  throw std::invalid_argument(fmt::format("a {} can only come from another pass", type));
}

}  // namespace warpline
