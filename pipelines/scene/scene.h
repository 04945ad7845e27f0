// What is drawn: instances of shared geometry on a hierarchy of animated nodes, with materials, lights and cameras.
#pragma once

#include <functional>

#include "kernels/shading/materials.h"
#include "pipelines/scene/camera.h"

namespace warpline {

struct Bitmap {
  ivec2 size{0};
  std::vector<u8> rgba;
};

struct TextureImage {
  std::function<Bitmap()> decode;  // called only if something samples it
  bool srgb = true;
  shading::Sampler sampler;
  bool holds_normals = false;
};

struct Material : shading::MaterialFactors {
  std::shared_ptr<const TextureImage> base_color_map, metallic_roughness_map, emissive_map, normal_map;
};

// Keyframes of one property, as in glTF. A rotation is a quaternion (x, y, z, w).
struct Track {
  enum class Property : u8 { translation, rotation, scale };
  enum class Interpolation : u8 { step, linear, cubic };
  Property property = Property::translation;
  Interpolation interpolation = Interpolation::linear;
  std::vector<double> times;
  std::vector<dvec4> values;  // if cubic, three for each time: the tangent in, the value, the tangent out

  dvec4 at(double time) const;
};

struct Node {
  std::optional<u32> parent;  // comes earlier in the scene
  dvec3 translation{0};
  dvec4 rotation{0, 0, 0, 1};
  dvec3 scale{1};
  dmat4 matrix{1};  // applied before those three
  std::vector<Track> tracks;
  // For each second: a step, and a rotation vector in radians about the node's own origin.
  dvec3 velocity{0}, spin{0};

  bool is_animated() const { return !tracks.empty() || velocity != dvec3(0) || spin != dvec3(0); }
  dmat4 parent_from_node(double time) const;
};

struct Instance {
  std::shared_ptr<const Geometry> geometry;
  u32 material = 0, node = 0;
  u32 object = 0;  // the instance id in outputs; the parts of one glTF mesh share it
  u32 group = 0;   // which of the meshes that were last merged it came from
};

// It shines down its node's -Z.
struct Light {
  shading::LightKind kind = shading::LightKind::directional;
  u32 node = 0;
  vec3 intensity{1};
  double inner_angle = 0, outer_angle = 0;  // of a spot, in radians from its axis
  double range = 0;                         // at which a point or spot light has faded out; 0 for never

  // For kernels. `space_from_node` is its node's transform, into whichever space they shade in.
  shading::Light placed(const dmat4& space_from_node) const;
};

struct Scene {
  static constexpr std::string_view type_name = "mesh";
  std::string name;
  std::vector<Node> nodes;
  std::vector<Instance> instances;
  std::vector<Material> materials;
  std::vector<Light> lights;
  std::vector<Camera> cameras;

  static Scene of(Geometry geometry, Material material = {});

  // Its nodes go under `parent`, and its objects are numbered after those that are here. Geometry is shared.
  void append(const Scene& other, std::optional<u32> parent = std::nullopt);

  std::vector<dmat4> world_from_nodes(double time = 0) const;
  // For each node, whether it or any node above it is animated.
  std::vector<bool> moving_nodes() const;
  // Holds the boxes of all instances, so it is not tight where they are rotated.
  Bounds loose_bounds() const;
};

// Takes an instance's stored positions to the world.
dmat4 world_from_object(const Instance& instance, const std::vector<dmat4>& world_from_nodes);
void add_box_of(const Instance& instance, const std::vector<dmat4>& world_from_nodes, Bounds& bounds);

struct Measurements {
  size_t triangles = 0, lines = 0, points = 0;
  Bounds bounds;
  double area = 0;
};

Measurements measure(const Scene& scene);

}  // namespace warpline
