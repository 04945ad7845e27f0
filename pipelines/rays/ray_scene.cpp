#include "pipelines/rays/ray_scene.h"

#include <glm/gtc/matrix_transform.hpp>

#include "kernels/shading/normal_matrix.h"
#include "pipelines/rays/bvh_builder.h"
#include "pipelines/scene/device_material.h"

namespace warpline {

void RayScene::update(const Context& context, const Scene& scene, double time) {
  std::vector<std::shared_ptr<const void>> residents;
  const auto hold = [&](const auto& handle) {
    residents.push_back(handle);
    return handle->view;
  };
  materials_.clear();
  for (const Material& material : scene.materials) {
    materials_.push_back(device_material(context.residency, material, Maps::all_but_normals, residents));
  }

  const std::vector<dmat4> nodes = scene.world_from_nodes(time);
  std::vector<Placed> placed;
  Bounds bounds;
  size_t triangles = 0;
  bodies_.clear();
  for (const Instance& instance : scene.instances) {
    if (instance.geometry->topology != raster::Topology::triangles) continue;
    triangles += instance.geometry->primitive_count();
    if (triangles > max_triangles) {
      throw std::runtime_error("rays can be cast at " + std::to_string(max_triangles) +
                               " triangles at most, with every instance counted");
    }
    const Material& material = scene.materials[instance.material];
    placed.push_back({instance.geometry, world_from_object(instance, nodes),
                      material.alpha_mode == shading::AlphaMode::opaque, rays::Scene::strength(material)});
    bodies_.push_back({hold(context.residency.mesh(instance.geometry)), normal_matrix(placed.back().world_from_object),
                       instance.material});
    add_box_of(instance, nodes, bounds);
  }
  residents_ = std::move(residents);

  origin_ = bounds.centre();
  view_.gap = bounds.empty() ? 0 : static_cast<float>(glm::distance(bounds.low, bounds.high) * 4e-6);
  lights_.clear();
  for (const Light& light : scene.lights) {
    lights_.push_back(light.placed(glm::translate(dmat4(1), -origin_) * nodes[light.node]));
  }
  if (placed == placed_) return;
  placed_.clear();
  build(context.device, placed);
  placed_ = std::move(placed);
}

std::vector<rays::Triangle> RayScene::triangles_of(const std::vector<Placed>& bodies) const {
  std::vector<rays::Triangle> triangles;
  for (u32 body = 0; body < bodies.size(); ++body) {
    const auto geometry = on_host(bodies[body].geometry);
    const dmat4 moved = glm::translate(dmat4(1), -origin_) * bodies[body].world_from_object;
    for (u32 primitive = 0; primitive < geometry->primitive_count(); ++primitive) {
      const auto corner = [&](size_t which) {
        return vec3(moved * dvec4(geometry->positions[geometry->indices[3 * size_t{primitive} + which]], 1));
      };
      const rays::Triangle triangle{corner(0), body, corner(1), primitive, corner(2), bodies[body].solid};
      const vec3 area = triangle.double_area();
      if (area != vec3(0) && is_finite(area.x + area.y + area.z)) triangles.push_back(triangle);
    }
  }
  return triangles;
}

void RayScene::build(simt::Device& device, const std::vector<Placed>& bodies) {
  std::vector<rays::Triangle> triangles = triangles_of(bodies);
  const rays::BuiltBvh tree = rays::build_bvh(triangles);
  nodes_ = device.upload(tree.nodes);
  sleeves_ = device.upload(tree.sleeves);
  triangles_ = device.upload(triangles);

  std::vector<rays::Emitter> emitters;
  double emitted = 0;
  for (u32 i = 0; i < triangles.size(); ++i) {
    const float strength = bodies[triangles[i].body].strength;
    if (strength == 0) continue;
    emitted += strength * glm::length(dvec3(triangles[i].double_area())) / 2;
    emitters.push_back({i, static_cast<float>(emitted)});
  }
  view_.emitted = static_cast<float>(emitted);
  for (rays::Emitter& emitter : emitters) emitter.end /= view_.emitted;
  emitters_ = device.upload(emitters);
}

rays::Scene RayScene::view(simt::Stream& stream) const {
  rays::Scene view = view_;
  view.bvh = {nodes_.data(), sleeves_.data(), triangles_.data()};
  view.triangle_count = triangles_.size();
  view.bodies = stream.parameters(bodies_);
  view.materials = stream.parameters(materials_);
  view.lights = stream.parameters(lights_);
  view.light_count = lights_.size();
  view.emitters = emitters_.data();
  view.emitter_count = emitters_.size();
  return view;
}

}  // namespace warpline
