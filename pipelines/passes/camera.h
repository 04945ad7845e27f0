// The keys that describe a camera, in a pipeline's node or in a camera file.
#pragma once

#include "pipelines/ports.h"
#include "pipelines/scene/scene.h"

namespace warpline {

class CameraSettings {
 public:
  void describe(Ports& pass);
  void check() const;
  // `scene` may be null if the settings say all there is to say.
  std::vector<Camera> make(const Scene* scene) const;

 private:
  dmat4 pose() const;
  Lens lens(const dmat4& view_from_world, const Scene* scene) const;

  Numbers eye_, target_, view_, extrinsics_, projection_, intrinsics_;
  dvec3 up_{0, 1, 0};
  std::optional<double> vfov_, height_, near_, far_;
  u32 orbit_ = 0;
  double elevation_ = 15;
  i32 scene_camera_ = -1;
  Size size_;
};

}  // namespace warpline
