#include <utility>

#include "kernels/raster/clustering.h"
#include "kernels/shading/texture_levels.h"
#include "kernels/simt/algorithms.h"
#include "pipelines/parallel.h"
#include "pipelines/scene/mesh_feed.h"
#include "pipelines/scene/residency.h"
#include "pipelines/srgb.h"

namespace warpline {
namespace {

template <class View, class T>
T* keep(Resident<View>& resident, const simt::Buffer<T>& buffer) {
  resident.owned.push_back(buffer.memory());
  return buffer.data();
}

void order_along_curve(simt::Stream& stream, const raster::Mesh& mesh, const Bounds& bounds, u32* order, u32 count) {
  const dvec3 extent = bounds.high - bounds.low;
  const auto keys = stream.allocate<u32>(count), sorted_keys = stream.allocate<u32>(count);
  const auto primitives = stream.allocate<u32>(count);
  const auto inverse_extent = static_cast<float>(1 / greatest(extent.x, extent.y, extent.z));
  stream.for_each("mesh.keys", count,
                  raster::CurveKeys{mesh, vec3(bounds.low), inverse_extent, keys.data(), primitives.data()});
  simt::sort_pairs(stream, "mesh.sort", {keys.data(), primitives.data()}, {sorted_keys.data(), order}, count);
}

// A segment's loop is long and branches at every step. Alone in a block, it has a warp or a core to itself.
struct FillSegment {
  static constexpr u32 threads = simt::warp_size;
  raster::FillClusters fill;

  WL_DEVICE void operator()(uvec3 block, u32 thread) const {
    if (thread == 0) fill(block.x);
  }
};

struct ClusterArrays {
  simt::Buffer<raster::Cluster> headers;
  simt::Buffer<vec3> positions;
  simt::Buffer<u32> vertex_indices, order;
  simt::Buffer<raster::PackedPrimitive> primitives;
};

ClusterArrays make_clusters(const std::shared_ptr<simt::Device>& device, const raster::Mesh& mesh,
                            const Geometry& geometry, bool spatial) {
  const auto count = static_cast<u32>(geometry.primitive_count());
  const u32 segments = divide_up(count, raster::FillClusters::segment_primitives);
  const auto order = device->allocate<u32>(spatial ? count + raster::cluster_padding : 0);
  const auto offsets = device->allocate<u32>(size_t{2} * (segments + 1));
  raster::FillClusters fill{mesh, order.data(), count, offsets.data(), offsets.data() + segments + 1};

  simt::Stream stream(device);
  stream.run([&] {
    if (spatial) order_along_curve(stream, mesh, geometry.bounds, order.data(), count);
    stream.launch("mesh.count", segments + 1, FillSegment{fill});
    simt::exclusive_sum(stream, "mesh.scan", fill.cluster_offsets, fill.cluster_offsets, segments + 1);
    simt::exclusive_sum(stream, "mesh.scan", fill.vertex_offsets, fill.vertex_offsets, segments + 1);
  });
  const std::vector<u32> totals = device->download(offsets);
  ClusterArrays made{device->allocate<raster::Cluster>(totals[segments] + 1),
                     device->allocate<vec3>(totals.back() + raster::cluster_padding),
                     device->allocate<u32>(totals.back() + raster::cluster_padding), order,
                     device->allocate<raster::PackedPrimitive>(count + raster::cluster_padding)};
  fill.headers = made.headers.data();
  fill.positions = made.positions.data();
  fill.vertex_indices = made.vertex_indices.data();
  fill.primitives = made.primitives.data();
  stream.run([&] { stream.launch("mesh.fill", segments + 1, FillSegment{fill}); });
  return made;
}

// The CPU executor is done with a small mesh before the GPU's two graphs would have been built.
bool is_small(const Geometry& geometry) { return !geometry.on_device && geometry.primitive_count() <= 1 << 16; }

// A mesh that fits one cluster has nothing to gain.
bool is_spatial(const Geometry& geometry, Layout layout) {
  return layout == Layout::spatial && geometry.primitive_count() > raster::cluster_primitives;
}

ClusterArrays make_clusters_on_host(const std::shared_ptr<simt::Device>& device, const Geometry& geometry,
                                    bool spatial) {
  const raster::Mesh mesh{
      .indices = geometry.indices.data(), .positions = geometry.positions.data(), .topology = geometry.topology};
  return make_clusters(device->is_gpu() ? simt::open_cpu() : device, mesh, geometry, spatial);
}

// A scene may have thousands of small meshes, so the arrays of each share one allocation and one copy.
ClusterArrays on_device(simt::Device& device, const ClusterArrays& host) {
  if (!device.is_gpu()) return host;
  const auto room = []<class T>(const simt::Buffer<T>& values) {
    return divide_up<size_t>(values.size() * sizeof(T), 128) * 128;
  };
  std::vector<std::byte> all(room(host.headers) + room(host.positions) + room(host.vertex_indices) + room(host.order) +
                             room(host.primitives));
  const auto memory = device.allocate<std::byte>(all.size());
  size_t used = 0;
  const auto place = [&]<class T>(const simt::Buffer<T>& values) -> simt::Buffer<T> {
    if (values.size() == 0) return {};
    const size_t start = std::exchange(used, used + room(values));
    std::memcpy(&all[start], values.data(), values.size() * sizeof(T));
    return {{memory.memory(), memory.data() + start}, values.size()};
  };
  ClusterArrays placed{place(host.headers), place(host.positions), place(host.vertex_indices), place(host.order),
                       place(host.primitives)};
  device.send(memory.data(), all.data(), all.size());
  return placed;
}

void adopt(Resident<raster::Clusters>& made, const Residency::Handle<raster::Mesh>& source,
           const ClusterArrays& arrays) {
  made.owned.push_back(source);
  made.count = static_cast<u32>(arrays.headers.size() - 1);
  made.view = {keep(made, arrays.headers), keep(made, arrays.positions), keep(made, arrays.vertex_indices),
               keep(made, arrays.primitives), keep(made, arrays.order)};
}

}  // namespace

template <class View, class Make>
Residency::Handle<View> Residency::find_or_make(const void* source, Kind kind, const Make& make) {
  if (cache_.size() >= next_sweep_) {
    std::erase_if(cache_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * cache_.size() + 64;
  }
  if (const auto found = cache_[{source, kind}].lock()) return std::static_pointer_cast<const Resident<View>>(found);
  const auto made = std::make_shared<Resident<View>>();
  make(*made);
  cache_[{source, kind}] = made;
  return made;
}

Residency::Handle<raster::Mesh> Residency::mesh(const std::shared_ptr<const Geometry>& geometry) {
  if (geometry->on_device) return {geometry->on_device, &geometry->on_device->mesh};
  return find_or_make<raster::Mesh>(geometry.get(), Kind::mesh, [&](auto& made) {
    made.owned.push_back(geometry);
    const auto upload = [&](const auto& values) { return keep(made, device_->upload(values)); };
    made.view = {upload(geometry->indices), upload(geometry->positions), upload(geometry->normals),
                 upload(geometry->uvs),     upload(geometry->colors),    nullptr,
                 geometry->topology};
    made.count = static_cast<u32>(geometry->primitive_count());
  });
}

Residency::Handle<const vec4*> Residency::attribute(const std::shared_ptr<const Geometry>& geometry,
                                                    const VertexAttribute& attribute) {
  return find_or_make<const vec4*>(&attribute, Kind::attribute, [&](auto& made) {
    made.owned.push_back(geometry);
    made.view = keep(made, device_->upload(attribute.values));
  });
}

Residency::Handle<raster::Clusters> Residency::clusters(const std::shared_ptr<const Geometry>& geometry,
                                                        Layout layout) {
  if (geometry->on_device) return {geometry->on_device, &geometry->on_device->clusters};
  const bool spatial = is_spatial(*geometry, layout);
  return find_or_make<raster::Clusters>(geometry.get(), kind_of_clusters(spatial), [&](auto& made) {
    const auto source = mesh(geometry);
    adopt(made, source,
          is_small(*geometry) ? on_device(*device_, make_clusters_on_host(device_, *geometry, spatial))
                              : make_clusters(device_, source->view, *geometry, spatial));
  });
}

std::vector<Residency::Handle<raster::Clusters>> Residency::cluster_ahead(
    std::vector<std::shared_ptr<const Geometry>> geometries, Layout layout) {
  const auto kind = [&](const Geometry& geometry) { return kind_of_clusters(is_spatial(geometry, layout)); };
  std::erase_if(geometries, [&](const auto& geometry) {
    return !is_small(*geometry) || !cache_[{geometry.get(), kind(*geometry)}].expired();
  });
  std::vector<ClusterArrays> arrays(geometries.size());
  for_each_task(arrays.size(), [&](size_t i) {
    arrays[i] = make_clusters_on_host(device_, *geometries[i], is_spatial(*geometries[i], layout));
  });
  // Threads that call CUDA at once are slower than one.
  std::vector<Handle<raster::Clusters>> handles(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    handles[i] = find_or_make<raster::Clusters>(geometries[i].get(), kind(*geometries[i]), [&](auto& made) {
      adopt(made, mesh(geometries[i]), on_device(*device_, std::exchange(arrays[i], {})));
    });
  }
  return handles;
}

Residency::Handle<const shading::Texture*> Residency::texture(const std::shared_ptr<const TextureImage>& image) {
  return find_or_make<const shading::Texture*>(image.get(), Kind::texture, [&](auto& made) {
    made.owned.push_back(image);
    const Bitmap bitmap = image->decode();
    if (least(bitmap.size.x, bitmap.size.y) < 1 ||
        greatest<u32>(bitmap.size.x, bitmap.size.y) > shading::max_texture_side) {
      throw std::runtime_error("a texture's sides must be from 1 to " + std::to_string(shading::max_texture_side));
    }
    shading::Texture texture{.sampler = image->sampler,
                             .last_level = static_cast<u8>(highest_bit(greatest(bitmap.size.x, bitmap.size.y)))};
    u32 total = 0;
    for (u32 level = 0; level <= texture.last_level; ++level) {
      const glm::uvec2 size = glm::max(bitmap.size >> static_cast<i32>(level), 1);
      texture.levels[level] = {size, total, size.x + 2};
      total += (size.x + 2) * (size.y + 2);
    }
    shading::Texel* texels = keep(made, device_->allocate<shading::Texel>(total));
    texture.texels = texels;

    std::vector<u16> table(256);
    for (u32 i = 0; i < table.size(); ++i) {
      table[i] = static_cast<u16>(std::lround(65535 * (image->srgb ? srgb_to_linear(i / 255.0) : i / 255.0)));
    }
    const auto rgba = device_->upload(bitmap.rgba);
    simt::Stream stream(device_);
    const auto fill = [&]<class Source>(std::string_view name, const shading::Texture::Level& level, Source source) {
      stream.for_each_pixel(name, uvec3(level.size + 2.0F, 1),
                            shading::FillLevel<Source>{source, level, image->sampler, texels});
    };
    stream.run([&] {
      fill("texture.decode", texture.levels[0],
           shading::DecodeTexels{rgba.data(), image->holds_normals ? nullptr : stream.parameters(table)});
      for (u32 level = 1; level <= texture.last_level; ++level) {
        fill("texture.halve", texture.levels[level], shading::HalveTexels{texels, texture.levels[level - 1]});
      }
    });
    made.view = keep(made, device_->upload(std::vector{texture}));
  });
}

}  // namespace warpline
