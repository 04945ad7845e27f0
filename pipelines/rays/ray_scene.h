// A scene's triangles, placed in the world and put on the device under a tree of boxes.
#pragma once

#include "kernels/rays/scene.h"
#include "pipelines/pass.h"
#include "pipelines/scene/scene.h"

namespace warpline {

class RayScene {
 public:
  static constexpr size_t max_triangles = 1 << 26;

  // Builds the tree again only if something in it has changed. Lines and points are left out.
  void update(const Context& context, const Scene& scene, double time);

  // Valid for the frame that is being recorded.
  rays::Scene view(simt::Stream& stream) const;
  // Where the kernels' positions start, in the world.
  dvec3 origin() const { return origin_; }

 private:
  struct Placed {
    std::shared_ptr<const Geometry> geometry;
    dmat4 world_from_object;
    bool solid;
    float strength;

    bool operator==(const Placed&) const = default;
  };

  std::vector<rays::Triangle> triangles_of(const std::vector<Placed>& bodies) const;
  void build(simt::Device& device, const std::vector<Placed>& bodies);

  std::vector<Placed> placed_;
  dvec3 origin_{0};
  rays::Scene view_{};
  simt::Buffer<rays::Node> nodes_;
  simt::Buffer<rays::Sleeve> sleeves_;
  simt::Buffer<rays::Triangle> triangles_;
  simt::Buffer<rays::Emitter> emitters_;
  std::vector<rays::Body> bodies_;
  std::vector<shading::Material> materials_;
  std::vector<shading::Light> lights_;
  std::vector<std::shared_ptr<const void>> residents_;
};

}  // namespace warpline
