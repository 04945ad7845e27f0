// Cascades are split as in Zhang et al. 2006, "Parallel-split shadow maps", and kept from shimmering as in Valient
// 2008, "Stable rendering of cascaded shadow maps": each holds a sphere, and moves by whole texels.
#include "pipelines/shadow/layout.h"

#include <fmt/format.h>

#include <glm/gtc/matrix_transform.hpp>

namespace warpline::shadow {
namespace {

using glm::dvec2;

struct Rectangle {
  dvec2 low, size;

  double longest() const { return std::max(size.x, size.y); }
};

// A kept cascade moves in steps of this share of its side, so that it stays in place for many frames.
constexpr double cached_stride = 1.0 / 8;

// Sizes change in steps, and so seldom.
double rounded_up(double length) { return std::exp2(std::ceil(2 * std::log2(length)) / 2); }
double rounded_down(double length) { return length > 0 ? 1 / rounded_up(1 / length) : 0; }

// Its x axis is level, which suits the boxes of most scenes.
dmat4 looking_along(dvec3 direction) {
  return look_at(dvec3(0), direction, std::abs(direction.y) < 0.999 ? dvec3(0, 1, 0) : dvec3(0, 0, -1));
}

// On a coarse grid, so that what moves in the scene seldom changes it.
Bounds box_in(const dmat4& space_from_world, const Bounds& bounds) {
  Bounds box;
  for (u32 corner = 0; corner < 8; ++corner) box.add(space_from_world * dvec4(bounds.corner(corner), 1));
  const double step = rounded_up(glm::distance(bounds.low, bounds.high) / 128);
  return {(glm::ceil(box.low / step - 0.25) - 1.0) * step, (glm::floor(box.high / step + 0.25) + 1.0) * step};
}

// A camera's view volume. Only `middle` changes when the camera turns or is jittered.
class Frustum {
 public:
  Frustum(const GBuffer& gbuffer, const Bounds& scene, double limit)
      : view_(gbuffer.surfaces.view), half_size_(vec2(gbuffer.size()) / 2.0F) {
    spread_ = glm::length(dvec2(view_.per_pixel * half_size_)) + std::abs(view_.x_per_row * half_size_.y);
    lean_ = view_.parallel ? 0 : std::round(64 * glm::length(dvec2(middle(1)))) / 64;

    const dmat4& projection = gbuffer.sight.projection;
    const dvec3 eye = gbuffer.sight.eye(), half = (scene.high - scene.low) / 2.0;
    const dvec3 aside = glm::abs(eye - scene.centre());
    const double centre = -(gbuffer.sight.view_from_world * dvec4(scene.centre(), 1)).z;
    const double nearest = view_.parallel ? centre - glm::length(half)
                                          : glm::length(glm::max(aside - half, 0.0)) / std::hypot(1, spread_ + lean_);
    far = rounded_up(glm::length(aside + half));
    if (projection[2][2] > 0) far = std::min(far, projection[3][2] / projection[2][2]);
    if (limit > 0) far = std::min(far, limit);
    near = (projection[3][2] - projection[3][3]) / (projection[2][2] - projection[2][3]);
    near = std::min(greatest(near, rounded_down(nearest), far * 1e-4), far);
  }

  dvec3 middle(double distance) const { return view_.position(half_size_, static_cast<float>(distance)); }

  // The distance at which the picture's diagonal is this long.
  double distance_for(double width) const { return view_.parallel ? far : width / (2 * spread_); }

  struct Sphere {
    double distance, radius;
  };
  Sphere around(double from, double to) const {
    const double centre = std::min((from + to) / 2 * (view_.parallel ? 1 : 1 + spread_ * spread_), to);
    const auto reach = [&](double end) {
      return std::hypot(end - centre, spread_ * (view_.parallel ? 1 : end) + lean_ * std::abs(end - centre));
    };
    return {centre, 1.01 * std::max(reach(from), reach(to))};
  }

  double near, far;

 private:
  screen::Viewpoint view_;
  vec2 half_size_;
  double spread_, lean_;  // half the picture's diagonal, and its middle's offset from the axis, at distance 1
};

std::vector<Rectangle> tiles_of(const Rectangle& whole, u32 count) {
  if (count == 1) return {whole};
  const int axis = whole.size.x >= whole.size.y ? 0 : 1;
  const u32 half = count / 2;
  Rectangle first = whole, second = whole;
  first.size[axis] *= static_cast<double>(half) / count;
  second.low[axis] += first.size[axis];
  second.size[axis] -= first.size[axis];
  std::vector<Rectangle> tiles = tiles_of(first, half);
  std::ranges::copy(tiles_of(second, count - half), std::back_inserter(tiles));
  return tiles;
}

// What each cascade has to hold.
std::vector<Rectangle> split_view(const Frustum& frustum, const dmat4& light_from_view, const Rectangle& scene,
                                  const MapOptions& options) {
  // Slices past this would hold the whole scene anyway.
  const double last = std::clamp(frustum.distance_for(scene.longest()), frustum.near, frustum.far);
  const auto split = [&](u32 index) {
    const double share = static_cast<double>(index) / options.cascades;
    const double even = std::lerp(frustum.near, last, share);
    const double logarithmic = frustum.near * std::pow(last / frustum.near, share);
    return index == options.cascades ? frustum.far : std::lerp(even, logarithmic, options.split);
  };
  std::vector<Rectangle> slices;
  for (u32 index = 0; index < options.cascades; ++index) {
    const auto [distance, radius] = frustum.around(split(index), split(index + 1));
    const dvec2 centre(light_from_view * dvec4(frustum.middle(distance), 1));
    const dvec2 size = glm::min(scene.size, 2 * radius);
    slices.push_back({glm::clamp(centre - size / 2.0, scene.low, scene.low + (scene.size - size)), size});
  }
  // Seen from outside, a scene is better shared out among the maps.
  std::vector<Rectangle> tiles = tiles_of(scene, options.cascades);
  return tiles[0].longest() <= slices[0].longest() ? tiles : slices;
}

// A map that holds a rectangle inside its margin, and starts at a multiple of `stride` texels.
Rectangle snapped(const Rectangle& wanted, double stride, const MapOptions& options) {
  const double margin = options.margin + 1;
  const dvec2 texel = wanted.size / (options.resolution - 2 * margin - stride);
  return {(glm::floor(wanted.low / (texel * stride)) * stride - margin) * texel,
          texel * static_cast<double>(options.resolution)};
}

void lay_out_cascades(const LitScene& scene, const GBuffer& gbuffer, const dmat4& light_from_world,
                      const MapOptions& options, MapLayout& layout) {
  const dmat4 light_from_view = light_from_world * glm::inverse(gbuffer.sight.view_from_world);
  const Bounds box = box_in(light_from_world, scene.bounds);
  const Rectangle whole{box.low, box.high - box.low};
  const std::vector<Rectangle> wanted =
      options.fit == Fit::samples
          ? std::vector(options.cascades, whole)
          : split_view(Frustum(gbuffer, scene.bounds, options.distance), light_from_view, whole, options);
  // Kernels measure from the eye, which keeps floats precise.
  const dvec3 eye(light_from_view[3]);
  layout.cached = options.cached;
  for (u32 index = 0; index < options.cascades; ++index) {
    const bool kept = index + options.cached >= options.cascades && wanted[index].size != whole.size;
    const auto [low, size] = snapped(wanted[index], kept ? std::ceil(cached_stride * options.resolution) : 1, options);
    layout.cameras.push_back(
        {light_from_world, glm::orthoRH_NO(low.x, low.x + size.x, low.y, low.y + size.y, -box.high.z, -box.low.z)});
    const dvec2 scale = dvec2(options.resolution, -options.resolution) / size;
    layout.cascades.push_back({scale, (dvec2(eye) - dvec2(low.x, low.y + size.y)) * scale});
  }
  layout.maps.light_from_view = mat4x3(mat3(light_from_view));
  layout.maps.depth_scale = static_cast<float>(1 / (box.high.z - box.low.z));
  layout.maps.depth_offset = static_cast<float>((eye.z - box.low.z) / (box.high.z - box.low.z));
}

void lay_out_faces(const LitScene& scene, const GBuffer& gbuffer, const dmat4& light_from_world,
                   const MapOptions& options, MapLayout& layout) {
  constexpr double widest_spot = 1.05;  // radians; past this, one map has coarser texels than a cube
  const bool single = scene.light.kind == shading::LightKind::spot && scene.light.outer_angle <= widest_spot;
  const double half = options.resolution / 2.0;
  const double focal = (half - options.margin) / (single ? std::tan(std::max(scene.light.outer_angle, 1e-3)) : 1);
  const Bounds box = box_in(light_from_world, scene.bounds);
  const double far = rounded_up(glm::length(glm::max(-box.low, box.high))), near = far * 1e-6;
  const Perspective lens{glm::degrees(2 * std::atan(half / focal)), {near, std::numeric_limits<double>::infinity()}};
  for (u32 face = 0; face < (single ? 1 : cube_faces); ++face) {
    const glm::dmat3 turn(in_face(face, {1, 0, 0}), in_face(face, {0, 1, 0}), in_face(face, {0, 0, 1}));
    layout.cameras.push_back({dmat4(turn) * light_from_world, lens});
  }
  layout.cached = options.cached != 0 ? static_cast<u32>(layout.cameras.size()) : 0;
  layout.maps.light_from_view = mat4x3(light_from_world * glm::inverse(gbuffer.sight.view_from_world));
  layout.maps.near = static_cast<float>(near);
  layout.maps.far = static_cast<float>(far);
  layout.maps.focal = static_cast<float>(focal);
}

}  // namespace

LitScene::LitScene(const Scene& scene, u32 light_index, double time) : nodes(scene.world_from_nodes(time)) {
  if (light_index >= scene.lights.size()) {
    throw std::runtime_error(
        fmt::format("'light' is {}, but the mesh has {} lights", light_index, scene.lights.size()));
  }
  light = scene.lights[light_index];
  for (const Instance& instance : scene.instances) add_box_of(instance, nodes, bounds);
  if (bounds.empty() || bounds.low == bounds.high) bounds = {bounds.centre() - 1.0, bounds.centre() + 1.0};
}

MapLayout lay_out_maps(const LitScene& scene, const GBuffer& gbuffer, const MapOptions& options) {
  const dmat4& placed = scene.nodes[scene.light.node];
  const dmat4 turn = looking_along(glm::normalize(-dvec3(placed[2])));
  MapLayout layout;
  if (scene.light.kind == shading::LightKind::directional) {
    lay_out_cascades(scene, gbuffer, turn, options, layout);
  } else {
    lay_out_faces(scene, gbuffer, glm::translate(turn, -dvec3(placed[3])), options, layout);
  }
  layout.maps.side = options.resolution;
  layout.maps.count = static_cast<u32>(layout.cameras.size());
  layout.maps.margin = options.margin;
  return layout;
}

}  // namespace warpline::shadow
