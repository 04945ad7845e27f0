// Cameras, in doubles. View space is right-handed and looks down -Z.
#pragma once

#include <optional>
#include <variant>

#include "pipelines/scene/geometry.h"
#include "pipelines/setting.h"

namespace warpline {

// `far` may be infinite.
struct DepthRange {
  double near = 0, far = 0;
};

struct Perspective {
  double fov_degrees = 0;
  DepthRange range;
  bool across_shorter_side = false;  // otherwise the angle is vertical
};

struct Orthographic {
  double height = 0;
  DepthRange range;
};

// OpenCV's convention: in pixels, with y down and pixel centres at whole numbers.
struct Intrinsics {
  double fx = 0, fy = 0, cx = 0, cy = 0, skew = 0;
  DepthRange range;
};

// A matrix is an OpenGL projection.
using Lens = std::variant<Perspective, Orthographic, Intrinsics, dmat4>;

// A camera in a frame, with every default settled.
struct Sight {
  dmat4 view_from_world{1};
  dmat4 projection{1};
  Size size;

  dvec3 eye() const { return glm::inverse(view_from_world)[3]; }
  bool is_parallel() const { return projection[2][3] == 0; }
  bool operator==(const Sight&) const = default;
};

struct Camera {
  dmat4 view_from_world{1};
  Lens lens;
  Size size;                // of its picture, in the frame's top left corner; 0 for the whole frame
  std::optional<u32> node;  // of the scene, if it follows one; `view_from_world` is then unused
  glm::dvec2 shift{0};      // moves its picture by this many pixels, right and down

  // To clip space with reversed depth.
  dmat4 projection(Size picture) const;
  // `world_from_nodes` is of the scene that it may follow a node of.
  Sight sight(Size frame, const std::vector<dmat4>& world_from_nodes) const;
};

struct Cameras {
  static constexpr std::string_view type_name = "camera";
  std::vector<Camera> views;

  // Both throw, and name the port, if there are several. `only` also does if there is none.
  void refuse_several(const std::string& port = "camera") const;
  const Camera& only(const std::string& port = "camera") const;
};

// Throws if the three do not define a direction and a roll.
dmat4 look_at(dvec3 eye, dvec3 target, dvec3 up);

// Planes that keep all of `bounds` between them, as seen from `eye`.
DepthRange range_around(const Bounds& bounds, dvec3 eye);

// Sees the whole of `bounds` in a picture of any shape, from a direction given in degrees, with +Y up.
Camera frame_bounds(const Bounds& bounds, double azimuth = 25, double elevation = 15, double fov_degrees = 40);

}  // namespace warpline
