#include "pipelines/scene/shapes.h"

#include <array>

#include "pipelines/pass.h"
#include "pipelines/scene/landscape.h"

namespace warpline {
namespace {

class Shape final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.param("kind", kind_, {"plane", "box", "sphere", "knot"}, "each reaches 1 from the origin");
    pass.param("detail", detail_, Range{1, 1024}, "triangles grow with its square");
    pass.output("output", output_, "the mesh");
  }

  void prepare(const Context& /*context*/) override {
    constexpr std::array makers{make_plane, make_box, make_sphere, make_knot};
    output_.set(Scene::of(makers[static_cast<size_t>(kind_)](detail_)));
  }

 private:
  enum class Kind : u8 { plane, box, sphere, knot };
  Kind kind_ = Kind::sphere;
  i32 detail_ = 16;
  Output<Scene> output_;
};

class Subdivide final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.input("mesh", scene_, "its lines and points stay as they are");
    pass.param("rounds", rounds_, Range{0, 14}, "each makes four triangles of one");
    pass.output("output", output_, "the same surface");
  }

  void prepare(const Context& /*context*/) override {
    Scene scene = *scene_;
    std::map<const Geometry*, std::shared_ptr<const Geometry>> done;
    for (Instance& instance : scene.instances) {
      auto& finer = done[instance.geometry.get()];
      if (!finer) finer = refine(*on_host(instance.geometry));
      instance.geometry = finer;
    }
    output_.set(std::move(scene));
  }

 private:
  std::shared_ptr<const Geometry> refine(Geometry geometry) const {
    if (geometry.primitive_count() << 2 * rounds_ > 1 << 28) {
      throw std::runtime_error("'rounds' would give one mesh more than 268435456 triangles");
    }
    for (u32 round = 0; round < rounds_; ++round) geometry = subdivide(geometry);
    return seal(std::move(geometry));
  }

  Input<Scene> scene_;
  u32 rounds_ = 1;
  Output<Scene> output_;
};

class Landscape final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.param("seed", seed_, Range{0, 1e6}, "of the mountains and the forest");
    pass.param("detail", detail_, Range{8, 4096}, "quads along a side of the terrain");
    pass.output("output", output_, "the scene, with a sun and a camera of its own");
  }

  void prepare(const Context& /*context*/) override { output_.set(make_landscape(seed_, detail_)); }

 private:
  u32 seed_ = 7;
  i32 detail_ = 768;
  Output<Scene> output_;
};

const Registration<Shape> shape("shape", "A procedural plane, box, sphere or trefoil knot");
const Registration<Subdivide> subdivision("subdivide", "Midpoint subdivision with shared vertices");
const Registration<Landscape> landscape("landscape", "A procedural mountain lake with an instanced forest");

}  // namespace
}  // namespace warpline
