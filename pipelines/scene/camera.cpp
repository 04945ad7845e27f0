#include "pipelines/scene/camera.h"

#include <glm/gtc/matrix_access.hpp>
#include <glm/gtc/matrix_transform.hpp>
#include <stdexcept>

namespace warpline {
namespace {

dmat4 from_rows(dvec4 x, dvec4 y, dvec4 z, dvec4 w) { return glm::transpose(dmat4(x, y, z, w)); }

dmat4 pinhole(dvec4 x, dvec4 y, DepthRange range) {
  const double ratio = range.near / range.far;
  return from_rows(x, y, dvec4(0, 0, ratio, range.near) / (1 - ratio), {0, 0, -1, 0});
}

struct Project {
  double width, height;

  dmat4 operator()(const Perspective& lens) const {
    const double side = lens.across_shorter_side ? std::min(width, height) : height;
    const double focal = side / std::tan(glm::radians(lens.fov_degrees) / 2);
    return pinhole({focal / width, 0, 0, 0}, {0, focal / height, 0, 0}, lens.range);
  }

  dmat4 operator()(const Intrinsics& lens) const {
    return pinhole(dvec4(2 * lens.fx, -2 * lens.skew, width - 2 * lens.cx - 1, 0) / width,
                   dvec4(0, 2 * lens.fy, 2 * lens.cy + 1 - height, 0) / height, lens.range);
  }

  dmat4 operator()(const Orthographic& lens) const {
    return from_rows({2 / lens.height * height / width, 0, 0, 0}, {0, 2 / lens.height, 0, 0},
                     dvec4(0, 0, 1, lens.range.far) / (lens.range.far - lens.range.near), {0, 0, 0, 1});
  }

  dmat4 operator()(const dmat4& matrix) const {
    return glm::row(matrix, 2, (glm::row(matrix, 3) - glm::row(matrix, 2)) / 2.0);
  }
};

double radius_of(const Bounds& bounds) {
  const double radius = bounds.empty() ? 0 : glm::distance(bounds.low, bounds.high) / 2;
  return radius > 0 ? radius : 1;
}

}  // namespace

dmat4 Camera::projection(Size picture) const {
  const Project project{static_cast<double>(picture.width), static_cast<double>(picture.height)};
  const dvec3 moved(2 * shift.x / project.width, -2 * shift.y / project.height, 0);
  return glm::translate(dmat4(1), moved) * std::visit(project, lens);
}

Sight Camera::sight(Size frame, const std::vector<dmat4>& world_from_nodes) const {
  const Size picture = size.width != 0 ? size : frame;
  if (!node) return {view_from_world, projection(picture), picture};
  if (*node >= world_from_nodes.size()) throw std::runtime_error("the camera belongs to another scene");
  dmat4 placed = world_from_nodes[*node];
  for (int axis = 0; axis < 3; ++axis) placed[axis] = glm::normalize(placed[axis]);
  return {glm::inverse(placed), projection(picture), picture};
}

void Cameras::refuse_several(const std::string& port) const {
  if (!views.empty()) only(port);
}

const Camera& Cameras::only(const std::string& port) const {
  if (views.size() != 1) throw std::runtime_error("'" + port + "' must be a single one");
  return views[0];
}

dmat4 look_at(dvec3 eye, dvec3 target, dvec3 up) {
  if (eye == target) throw std::runtime_error("'eye' and 'target' are the same point");
  if (!(glm::length(glm::cross(glm::normalize(target - eye), glm::normalize(up))) > 1e-12)) {
    throw std::runtime_error("'up' must not lie along the line from 'eye' to 'target'");
  }
  return glm::lookAt(eye, target, up);
}

DepthRange range_around(const Bounds& bounds, dvec3 eye) {
  const double far = 2 * (glm::distance(eye, bounds.centre()) + radius_of(bounds));
  return {far * 1e-5, far};
}

Camera frame_bounds(const Bounds& bounds, double azimuth, double elevation, double fov_degrees) {
  const double distance = 1.02 * radius_of(bounds) / std::sin(glm::radians(fov_degrees) / 2);
  const dmat4 turn =
      glm::rotate(glm::rotate(dmat4(1), glm::radians(azimuth), {0, 1, 0}), glm::radians(elevation), {-1, 0, 0});
  const dvec3 eye = bounds.centre() + dvec3(turn[2]) * distance;
  return {.view_from_world = glm::translate(glm::transpose(turn), -eye),
          .lens = Perspective{fov_degrees, range_around(bounds, eye), true}};
}

}  // namespace warpline
