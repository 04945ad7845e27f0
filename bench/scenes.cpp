#include "bench/scenes.h"

#include <glm/gtc/matrix_transform.hpp>
#include <random>

#include "bench/odd_scenes.h"
#include "host/io/camera_file.h"
#include "host/io/mesh_files.h"
#include "pipelines/scene/landscape.h"
#include "pipelines/scene/shapes.h"

namespace warpline::bench {
namespace {

const std::map<std::string, std::string>& scene_files() {
  static const std::map<std::string, std::string> files{
      {"sponza", "sponza.glb"}, {"bunny", "bunny.ply"}, {"dragon", "dragon.ply.gz"}, {"armadillo", "armadillo.ply"}};
  return files;
}

}  // namespace

std::vector<std::string> Subjects::names() const {
  if (data_.empty()) return {"knot", "knot16", "landscape", "soup"};
  return {"sponza", "bunny", "dragon", "armadillo", "sponza16", "dragon16"};
}

std::vector<std::filesystem::path> Subjects::files() const {
  if (data_.empty()) return {};
  std::vector<std::filesystem::path> files{data_ / "scenes/cameras.json"};
  for (const auto& [name, file] : scene_files()) files.push_back(data_ / "scenes" / file);
  return files;
}

Subject Subjects::load(const std::string& name) const {
  if (name.ends_with("16")) {
    Subject subject = load(name.substr(0, name.size() - 2));
    for (Instance& instance : subject.scene.instances) {
      instance.geometry = seal(subdivide(subdivide(*instance.geometry)));
    }
    return subject;
  }
  if (name == "landscape") {
    const Scene scene = make_landscape(7, 768);
    return {scene, {scene.cameras}};
  }
  if (!scene_files().contains(name)) {
    return {Scene::of(name == "knot" ? make_knot(16) : odd_scenes().at(name)()),
            {{Camera{look_at({0, 0.4, 2.9}, dvec3(0), {0, 1, 0}), Perspective{40, {0.1, 10}}}}}};
  }
  const Scene scene = load_scene(data_ / "scenes" / scene_files().at(name));
  return {scene, load_cameras(data_ / ("scenes/cameras.json#" + name), &scene)};
}

const Subject& Subjects::get(const std::string& name) {
  if (name != loaded_name_) loaded_ = load(name);
  loaded_name_ = name;
  return loaded_;
}

Subject Subjects::orbit(const std::string& name, u32 views) {
  Subject subject = get(name);
  const Camera first = subject.cameras.views.front();
  const dvec3 middle = subject.scene.loose_bounds().centre();
  subject.cameras.views.assign(views, first);
  for (u32 i = 0; i < views; ++i) {
    const dmat4 turned =
        glm::rotate(glm::translate(first.view_from_world, middle), glm::radians(360.0 * i / views), {0, 1, 0});
    subject.cameras.views[i].view_from_world = glm::translate(turned, -middle);
  }
  return subject;
}

Array random_colors(simt::Device& device, const Scene& scene) {
  std::mt19937 engine(1);
  const auto random = [&] { return static_cast<float>(engine()) * 0x1p-32F; };
  std::vector<vec4> colors;
  for (const Instance& instance : scene.instances) {
    for (size_t i = 0; i < instance.geometry->primitive_count(); ++i) {
      colors.push_back({random(), random(), random(), 1});
    }
  }
  return {.meaning = Meaning::color, .size = {4, colors.size(), 1}, .memory = device.upload(colors).memory()};
}

}  // namespace warpline::bench
