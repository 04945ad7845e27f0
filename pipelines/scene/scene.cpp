#include "pipelines/scene/scene.h"

#include <algorithm>
#include <glm/gtc/matrix_transform.hpp>
#include <glm/gtc/quaternion.hpp>

namespace warpline {
namespace {

glm::dquat quaternion(dvec4 xyzw) { return {xyzw.w, xyzw.x, xyzw.y, xyzw.z}; }

}  // namespace

dvec4 Track::at(double time) const {
  const bool cubic = interpolation == Interpolation::cubic;
  const auto key = [&](size_t i) { return values[cubic ? 3 * i + 1 : i]; };
  const auto next = static_cast<size_t>(std::ranges::upper_bound(times, time) - times.begin());
  if (next == 0) return key(0);
  if (next == times.size() || interpolation == Interpolation::step) return key(next - 1);

  const double span = times[next] - times[next - 1];
  const double t = (time - times[next - 1]) / span;
  if (cubic) {
    const dvec4 tangents = values[3 * next - 1] * (1 - t) - values[3 * next] * t;
    const dvec4 value = glm::mix(key(next - 1), key(next), t * t * (3 - 2 * t)) + tangents * (span * t * (1 - t));
    return property == Property::rotation ? glm::normalize(value) : value;
  }
  if (property != Property::rotation) return glm::mix(key(next - 1), key(next), t);
  const glm::dquat between = glm::slerp(quaternion(key(next - 1)), quaternion(key(next)), t);
  return {between.x, between.y, between.z, between.w};
}

dmat4 Node::parent_from_node(double time) const {
  dvec4 pose[] = {dvec4(translation, 0), rotation, dvec4(scale, 0)};
  for (const Track& track : tracks) pose[static_cast<size_t>(track.property)] = track.at(time);
  dmat4 moved = glm::translate(dmat4(1), dvec3(pose[0]) + velocity * time);
  if (spin != dvec3(0)) moved = glm::rotate(moved, glm::length(spin) * time, spin);
  return glm::scale(moved * glm::mat4_cast(quaternion(pose[1])), dvec3(pose[2])) * matrix;
}

shading::Light Light::placed(const dmat4& space_from_node) const {
  return {kind,
          dvec3(space_from_node[3]),
          glm::normalize(-dvec3(space_from_node[2])),
          intensity,
          static_cast<float>(std::cos(inner_angle)),
          static_cast<float>(std::cos(outer_angle)),
          static_cast<float>(range)};
}

Scene Scene::of(Geometry geometry, Material material) {
  return {
      .nodes = {Node{}}, .instances = {{.geometry = seal(std::move(geometry))}}, .materials = {std::move(material)}};
}

void Scene::append(const Scene& other, std::optional<u32> parent) {
  const auto first_node = static_cast<u32>(nodes.size());
  const auto first_material = static_cast<u32>(materials.size());
  const u32 first_object = instances.empty() ? 0 : instances.back().object + 1;
  for (Node node : other.nodes) {
    node.parent = node.parent ? *node.parent + first_node : parent;
    nodes.push_back(std::move(node));
  }
  for (const Instance& instance : other.instances) {
    instances.push_back({instance.geometry, instance.material + first_material, instance.node + first_node,
                         instance.object + first_object, instance.group});
  }
  materials.insert(materials.end(), other.materials.begin(), other.materials.end());
  for (const Light& light : other.lights) lights.emplace_back(light).node += first_node;
  for (Camera camera : other.cameras) {
    if (camera.node) *camera.node += first_node;
    cameras.push_back(camera);
  }
}

std::vector<bool> Scene::moving_nodes() const {
  std::vector<bool> moves;
  moves.reserve(nodes.size());
  for (const Node& node : nodes) moves.push_back(node.is_animated() || (node.parent && moves[*node.parent]));
  return moves;
}

std::vector<dmat4> Scene::world_from_nodes(double time) const {
  std::vector<dmat4> transforms;
  transforms.reserve(nodes.size());
  for (const Node& node : nodes) {
    const dmat4 local = node.parent_from_node(time);
    transforms.push_back(node.parent ? transforms[*node.parent] * local : local);
  }
  return transforms;
}

dmat4 world_from_object(const Instance& instance, const std::vector<dmat4>& world_from_nodes) {
  return glm::translate(world_from_nodes[instance.node], instance.geometry->origin);
}

void add_box_of(const Instance& instance, const std::vector<dmat4>& world_from_nodes, Bounds& bounds) {
  const Bounds& box = instance.geometry->bounds;
  const dmat4 transform = world_from_object(instance, world_from_nodes);
  for (u32 corner = 0; corner < 8; ++corner) {
    bounds.add(transform * dvec4(box.corner(corner), 1));
  }
}

Bounds Scene::loose_bounds() const {
  const std::vector<dmat4> transforms = world_from_nodes();
  Bounds bounds;
  for (const Instance& instance : instances) add_box_of(instance, transforms, bounds);
  return bounds;
}

Measurements measure(const Scene& scene) {
  const std::vector<dmat4> transforms = scene.world_from_nodes();
  Measurements totals;
  for (const Instance& instance : scene.instances) {
    const auto held = on_host(instance.geometry);
    const Geometry& geometry = *held;
    const dmat4 transform = world_from_object(instance, transforms);
    size_t* counts[] = {&totals.points, &totals.lines, &totals.triangles};
    *counts[static_cast<size_t>(geometry.topology) - 1] += geometry.primitive_count();

    const raster::Mesh mesh{.indices = geometry.indices.data(), .topology = geometry.topology};
    for (u32 primitive = 0; primitive < geometry.primitive_count(); ++primitive) {
      dvec3 corners[3];
      for (int i = 0; i < 3; ++i) {
        corners[i] = transform * dvec4(geometry.positions[mesh.corners(primitive)[i]], 1);
        totals.bounds.add(corners[i]);
      }
      const double area = glm::length(glm::cross(corners[1] - corners[0], corners[2] - corners[0])) / 2;
      if (geometry.topology == raster::Topology::triangles && std::isfinite(area)) totals.area += area;
    }
  }
  return totals;
}

}  // namespace warpline
