// What one camera sees of the opaque surfaces: the input of every pass that works in screen space.
#pragma once

#include "kernels/screen/surfaces.h"
#include "pipelines/array.h"
#include "pipelines/scene/camera.h"

namespace warpline {

struct GBuffer {
  static constexpr std::string_view type_name = "gbuffer";
  screen::Surfaces surfaces{};
  // The previous frame's has this frame's shift within a pixel, so that a jitter is no motion.
  Sight sight, previous_sight;
  double time = 0;  // of the scene's animation
  std::vector<std::shared_ptr<void>> memory;

  ivec2 size() const { return surfaces.size(); }
  uvec3 extent() const { return {size(), 1}; }
  screen::Pose pose_from(dvec3 origin) const {
    return {mat3(glm::inverse(sight.view_from_world)), sight.eye() - origin};
  }
};

// Throws unless the camera is a pinhole or an orthographic one, and its view matrix only turns and moves.
screen::Viewpoint viewpoint_of(const Sight& sight);

}  // namespace warpline
