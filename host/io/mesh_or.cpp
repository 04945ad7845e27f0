#include "host/io/mesh_files.h"
#include "pipelines/pass.h"

namespace warpline {
namespace {

class MeshOr final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.file("path", path_, "a mesh: .gltf, .glb or .ply; without one, the pipeline's own scene", Need::optional);
    pass.input("otherwise", otherwise_, "the scene to use without a file");
    pass.output("output", output_, "one or the other");
  }

  void prepare(const Context& /*context*/) override { output_.set(path_.empty() ? *otherwise_ : load_scene(path_)); }

 private:
  std::filesystem::path path_;
  Input<Scene> otherwise_;
  Output<Scene> output_;
};

const Registration<MeshOr> registration("mesh_or", "Reads a mesh if one is named, and otherwise passes a scene on");

}  // namespace
}  // namespace warpline
