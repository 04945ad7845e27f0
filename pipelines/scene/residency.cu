#include "kernels/raster/clustering.h"
#include "kernels/simt/algorithms.h"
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
  const auto source = mesh(geometry);
  // A mesh that fits one cluster has nothing to gain.
  const bool spatial = layout == Layout::spatial && source->count > raster::cluster_primitives;
  const Kind kind = spatial ? Kind::spatial_clusters : Kind::ordered_clusters;
  return find_or_make<raster::Clusters>(geometry.get(), kind, [&](auto& made) {
    made.owned.push_back(source);
    const u32 segments = divide_up(source->count, raster::FillClusters::segment_primitives);
    u32* order = keep(made, device_->allocate<u32>(spatial ? source->count + raster::cluster_padding : 0));
    const auto offsets = device_->allocate<u32>(size_t{2} * (segments + 1));
    raster::FillClusters fill{source->view, order, source->count, offsets.data(), offsets.data() + segments + 1};

    simt::Stream stream(device_);
    stream.run([&] {
      if (spatial) order_along_curve(stream, source->view, geometry->bounds, order, source->count);
      stream.for_each("mesh.count", segments + 1, fill);
      simt::exclusive_sum(stream, "mesh.scan", fill.cluster_offsets, fill.cluster_offsets, segments + 1);
      simt::exclusive_sum(stream, "mesh.scan", fill.vertex_offsets, fill.vertex_offsets, segments + 1);
    });
    const std::vector<u32> totals = device_->download(offsets);
    made.count = totals[segments];
    fill.headers = keep(made, device_->allocate<raster::Cluster>(made.count + 1));
    fill.positions = keep(made, device_->allocate<vec3>(totals.back() + raster::cluster_padding));
    fill.vertex_indices = keep(made, device_->allocate<u32>(totals.back() + raster::cluster_padding));
    fill.primitives = keep(made, device_->allocate<raster::PackedPrimitive>(source->count + raster::cluster_padding));
    stream.run([&] { stream.for_each("mesh.fill", segments + 1, fill); });
    made.view = {fill.headers, fill.positions, fill.vertex_indices, fill.primitives, order};
  });
}

Residency::Handle<const shading::Texture*> Residency::texture(const std::shared_ptr<const TextureImage>& image) {
  return find_or_make<const shading::Texture*>(image.get(), Kind::texture, [&](auto& made) {
    made.owned.push_back(image);
    const Bitmap bitmap = image->decode();
    if (least(bitmap.size.x, bitmap.size.y) < 1 ||
        greatest<u32>(bitmap.size.x, bitmap.size.y) > shading::max_texture_side) {
      throw std::runtime_error("a texture's sides must be from 1 to " + std::to_string(shading::max_texture_side));
    }
    shading::Texture texture{.size = bitmap.size, .sampler = image->sampler};
    texture.levels = highest_bit(greatest(bitmap.size.x, bitmap.size.y)) + 1;
    u32 total = 0;
    for (u32 level = 0; level < texture.levels; ++level) {
      texture.level_starts[level] = total;
      total += texture.size_of(level).x * texture.size_of(level).y;
    }
    shading::Texel* texels = keep(made, device_->allocate<shading::Texel>(total));
    texture.texels = texels;

    std::vector<u16> table(256);
    for (u32 i = 0; i < table.size(); ++i) {
      table[i] = static_cast<u16>(std::lround(65535 * (image->srgb ? srgb_to_linear(i / 255.0) : i / 255.0)));
    }
    const auto rgba = device_->upload(bitmap.rgba);
    simt::Stream stream(device_);
    stream.run([&] {
      stream.for_each("texture.decode", rgba.size() / 4,
                      shading::DecodeTexels{rgba.data(), stream.parameters(table), texels});
      for (u32 level = 1; level < texture.levels; ++level) {
        stream.for_each_pixel(
            "texture.halve", uvec3(texture.size_of(level), 1),
            shading::HalveTexels{texels + texture.level_starts[level - 1], texels + texture.level_starts[level],
                                 texture.size_of(level - 1), texture.size_of(level)});
      }
    });
    made.view = keep(made, device_->upload(std::vector{texture}));
  });
}

}  // namespace warpline
