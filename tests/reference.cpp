#include "tests/reference.h"

#include <algorithm>

namespace warpline::test {
namespace {

// From the Direct3D 11.3 specification, in sixteenths of a pixel from its centre.
std::vector<ivec2> sample_positions(u32 samples) {
  if (samples == 2) return {{4, 4}, {-4, -4}};
  if (samples == 4) return {{-2, -6}, {6, -2}, {-6, 2}, {2, 6}};
  if (samples == 8) return {{1, -3}, {-1, 3}, {5, 1}, {-3, -5}, {-5, 5}, {-7, -1}, {3, 7}, {7, -7}};
  return {{0, 0}};
}

// Positive if `point` is to the right of the line as seen on the screen.
i64 side(ivec2 from, ivec2 to, ivec2 point) {
  return i64{to.x - from.x} * (point.y - from.y) - i64{to.y - from.y} * (point.x - from.x);
}

// The top-left rule is the same as moving the point a little right, and far less than that down.
bool covers(const ivec2 (&clockwise)[3], ivec2 point) {
  for (int i = 0; i < 3; ++i) {
    const ivec2 from = clockwise[i], to = clockwise[(i + 1) % 3];
    const i64 here = side(from, to, point), right = side(from, to, point + ivec2(1, 0));
    const i64 decisive = here != 0 ? here : right;
    if ((decisive != 0 ? decisive : side(from, to, point + ivec2(0, 1))) < 0) return false;
  }
  return true;
}

// Whether the two share some area: no axis of either separates them.
bool overlaps_pixel(const ivec2 (&clockwise)[3], ivec2 low, ivec2 high, ivec2 pixel) {
  const ivec2 near = pixel * 256, far = near + 256;
  if (high.x <= near.x || high.y <= near.y || low.x >= far.x || low.y >= far.y) return false;
  const std::vector<ivec2> square{near, {near.x, far.y}, {far.x, near.y}, far};
  for (int i = 0; i < 3; ++i) {
    const auto inside = [&](ivec2 corner) { return side(clockwise[i], clockwise[(i + 1) % 3], corner) > 0; };
    if (std::ranges::none_of(square, inside)) return false;
  }
  return true;
}

}  // namespace

bool is_counter_clockwise(const ScreenTriangle& triangle) {
  return side(triangle.corners[0], triangle.corners[1], triangle.corners[2]) < 0;
}

void for_each_fragment(const ScreenTriangles& triangles, ivec2 size, const ReferenceState& state,
                       const std::function<void(size_t, size_t)>& visit) {
  const std::vector<ivec2> positions = sample_positions(state.samples);
  const glm::ivec4 scissor = state.scissor.value_or(glm::ivec4(0, 0, size));
  for (size_t id = 0; id < triangles.size(); ++id) {
    ivec2 corners[3] = {triangles[id].corners[0], triangles[id].corners[1], triangles[id].corners[2]};
    if (is_counter_clockwise(triangles[id])) std::swap(corners[0], corners[1]);
    if (side(corners[0], corners[1], corners[2]) == 0) continue;
    const ivec2 low = glm::min(corners[0], glm::min(corners[1], corners[2]));
    const ivec2 high = glm::max(corners[0], glm::max(corners[1], corners[2]));
    const ivec2 first = glm::max(low / 256 - 1, ivec2(scissor));
    const ivec2 end = glm::min(glm::min(high / 256 + 2, size), ivec2(scissor) + ivec2(scissor.z, scissor.w));
    for (i32 y = first.y; y < end.y; ++y) {
      for (i32 x = first.x; x < end.x; ++x) {
        for (size_t sample = 0; sample < positions.size(); ++sample) {
          const bool hit = state.conservative ? overlaps_pixel(corners, low, high, {x, y})
                                              : covers(corners, ivec2(x, y) * 256 + 128 + positions[sample] * 16);
          if (hit) visit(id, (static_cast<size_t>(y) * size.x + x) * positions.size() + sample);
        }
      }
    }
  }
}

std::vector<i32> reference_ids(const ScreenTriangles& triangles, ivec2 size, const ReferenceState& state) {
  std::vector<i32> ids(size_t{state.samples} * size.x * size.y, -1);
  for_each_fragment(triangles, size, state, [&](size_t id, size_t sample) {
    if (ids[sample] < 0 || triangles[id].distance < triangles[ids[sample]].distance) ids[sample] = static_cast<i32>(id);
  });
  return ids;
}

std::vector<RayHit> cast_rays(const std::vector<dvec3>& soup, dvec3 eye, dvec3 target, double fov, DepthRange range,
                              ivec2 size) {
  const dvec3 forward = glm::normalize(target - eye), right = glm::normalize(glm::cross(forward, {0, 1, 0}));
  const dvec3 down = glm::cross(forward, right);
  const double pixel_size = 2 * std::tan(glm::radians(fov) / 2) / size.y;
  const auto cast = [&](double x, double y) {
    const dvec3 ray = forward + (right * (x - size.x / 2.0) + down * (y - size.y / 2.0)) * pixel_size;
    RayHit nearest;
    for (size_t i = 0; i < soup.size(); i += 3) {
      const dvec3 solved =
          glm::inverse(glm::dmat3(soup[i + 1] - soup[i], soup[i + 2] - soup[i], -ray)) * (eye - soup[i]);
      const dvec3 weights(1 - solved.x - solved.y, solved.x, solved.y);
      const bool inside = weights.x >= 0 && weights.y >= 0 && weights.z >= 0;
      if (inside && solved.z >= range.near && solved.z <= range.far &&
          (nearest.id < 0 || solved.z < nearest.distance)) {
        nearest = {static_cast<i32>(i / 3), solved.z, weights, eye + ray * solved.z};
      }
    }
    return nearest;
  };
  std::vector<RayHit> hits;
  for (i32 y = 0; y < size.y; ++y) {
    for (i32 x = 0; x < size.x; ++x) {
      RayHit& hit = hits.emplace_back(cast(x + 0.5, y + 0.5));
      for (const double dx : {0.48, 0.52}) {
        for (const double dy : {0.48, 0.52}) hit.doubtful |= cast(x + dx, y + dy).id != hit.id;
      }
    }
  }
  return hits;
}

}  // namespace warpline::test
