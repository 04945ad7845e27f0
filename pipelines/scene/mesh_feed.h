// Makes geometry of arrays that are on the device already, and may change before every frame.
#pragma once

#include "pipelines/scene/residency.h"

namespace warpline {

namespace raster {
struct MeshSurvey;
}

struct DeviceGeometry {
  std::shared_ptr<simt::Device> device;
  Resident<raster::Mesh> mesh;
  Resident<raster::Clusters> clusters;
  size_t vertex_count;
};

// The caller's device memory.
struct MeshPointers {
  const vec3* positions = nullptr;
  size_t vertex_count = 0;
  const void* indices = nullptr;
  size_t primitive_count = 0;
  bool wide_indices = false;  // 64 bits each, and otherwise 32
  raster::Topology topology = raster::Topology::triangles;
  // Null where the mesh has none.
  const vec3* normals = nullptr;
  const vec2* uvs = nullptr;
  const vec4* colors = nullptr;

  bool operator==(const MeshPointers&) const = default;
};

// The geometry that this gives reads the caller's arrays, and is valid until the next is asked for.
class MeshFeed {
 public:
  explicit MeshFeed(std::shared_ptr<simt::Device> device) : device_(std::move(device)) {}

  // Waits for the mesh's box. Throws if an index is out of range.
  std::shared_ptr<const Geometry> take(const MeshPointers& mesh);

  // For frames that any enclosing box will do for. This guesses one from the last mesh and does not wait, and while the
  // pointers stay the same, so does the result. After the frame ask `guessed_right`, and if not, start over with
  // `take`.
  std::shared_ptr<const Geometry> guess(const MeshPointers& mesh);
  bool guessed_right() const;

  // Runs the launch that read the last mesh again, and gives its seconds on the device.
  double time() const;

 private:
  void start(const MeshPointers& mesh, bool confined);
  raster::MeshSurvey survey() const;
  std::shared_ptr<const Geometry> describe(const MeshPointers& mesh, const Bounds& bounds, bool finite) const;

  std::shared_ptr<simt::Device> device_;
  simt::Buffer<raster::Cluster> headers_;
  simt::Buffer<vec3> positions_;
  simt::Buffer<u32> indices_, vertex_indices_;
  simt::Buffer<raster::PackedPrimitive> primitives_;
  simt::Buffer<raster::MeshSurvey> surveys_;
  simt::Launch launch_{};
  Bounds expected_;  // empty if the last mesh gives nothing to go by
  MeshPointers guessed_for_;
  std::shared_ptr<const Geometry> guessed_;
};

}  // namespace warpline
