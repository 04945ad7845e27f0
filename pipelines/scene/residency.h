// Meshes and textures on the device. Each is uploaded once, and stays as long as a pass holds it.
#pragma once

#include "kernels/simt/device.h"
#include "pipelines/scene/scene.h"

namespace warpline {

// Clusters in input order serve every pipeline. Where order does not matter, clusters of neighbours share more
// vertices, cull better and touch fewer tiles.
enum class Layout : u8 { input_order, spatial };

template <class View>
struct Resident {
  View view{};
  u32 count = 0;
  std::vector<std::shared_ptr<const void>> owned;  // its memory, and the host data whose address names it
};

class Residency {
 public:
  template <class View>
  using Handle = std::shared_ptr<const Resident<View>>;

  explicit Residency(std::shared_ptr<simt::Device> device) : device_(std::move(device)) {}

  Handle<raster::Mesh> mesh(const std::shared_ptr<const Geometry>& geometry);
  Handle<raster::Clusters> clusters(const std::shared_ptr<const Geometry>& geometry, Layout layout);
  // Has all cores cluster those small meshes that lack it. `clusters` finds them while the handles are held.
  std::vector<Handle<raster::Clusters>> cluster_ahead(std::vector<std::shared_ptr<const Geometry>> geometries,
                                                      Layout layout);
  Handle<const vec4*> attribute(const std::shared_ptr<const Geometry>& geometry, const VertexAttribute& attribute);
  Handle<const shading::Texture*> texture(const std::shared_ptr<const TextureImage>& image);

 private:
  enum class Kind : u8 { mesh, ordered_clusters, spatial_clusters, attribute, texture };
  static Kind kind_of_clusters(bool spatial) { return spatial ? Kind::spatial_clusters : Kind::ordered_clusters; }

  template <class View, class Make>
  Handle<View> find_or_make(const void* source, Kind kind, const Make& make);

  std::shared_ptr<simt::Device> device_;
  std::map<std::pair<const void*, Kind>, std::weak_ptr<const void>> cache_;
  size_t next_sweep_ = 64;
};

}  // namespace warpline
