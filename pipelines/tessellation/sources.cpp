#include "pipelines/tessellation/sources.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>
#include <span>

#include "kernels/image/sampling.h"

namespace warpline {
namespace {

using tessellation::Patch;
using Wide = __uint128_t;

// A corner or an edge, named by three times its patch plus its place in it.
struct Part {
  Patch* patch;
  u32 own;

  u32 next(u32 steps) const { return (own + steps) % 3; }
};

// Calls `visit` with each set of parts that have the same key, in input order. Sets are visited in parallel.
template <class KeyOf, class Visit>
void for_each_group(std::span<Patch> patches, const KeyOf& key_of, const Visit& visit) {
  const auto part_at = [&](u32 i) { return Part{&patches[i / 3], i % 3}; };
  // A key takes 96 bits at most, and its part's number the rest.
  std::vector<Wide> sorted(3 * patches.size());
  tbb::parallel_for(size_t{0}, sorted.size(), [&](size_t i) { sorted[i] = Wide{key_of(part_at(i))} << 32 | i; });
  tbb::parallel_sort(sorted);
  tbb::parallel_for(tbb::blocked_range<size_t>(0, sorted.size()), [&](const auto& range) {
    std::vector<Part> group;
    for (size_t first = range.begin(); first < range.end(); ++first) {
      const auto is_alike = [&](size_t i) { return i < sorted.size() && sorted[i] >> 32 == sorted[first] >> 32; };
      if (is_alike(first - 1)) continue;
      group.clear();
      for (size_t i = first; is_alike(i); ++i) group.push_back(part_at(static_cast<u32>(sorted[i])));
      visit(group);
    }
  });
}

vec3 face_normal(const Patch& patch) {
  const auto& at = patch.shape.corners;
  return direction_of(glm::cross(direction_of(at[1] - at[0]), direction_of(at[2] - at[0])));
}

size_t patch_count(const Geometry& geometry) {
  return geometry.topology == raster::Topology::triangles ? geometry.primitive_count() : 0;
}

void fill_patches(const Geometry& geometry, Patch* patches) {
  tbb::parallel_for(size_t{0}, patch_count(geometry), [&](size_t index) {
    Patch& patch = patches[index] = {};
    for (u32 corner = 0; corner < 3; ++corner) {
      const u32 vertex = geometry.indices[3 * index + corner];
      patch.shape.corners[corner] = geometry.positions[vertex];
      if (!geometry.normals.empty()) patch.normals[corner] = direction_of(geometry.normals[vertex]);
      if (!geometry.uvs.empty()) patch.uvs[Patch::inside][corner] = {geometry.uvs[vertex]};
    }
  });
}

// Gives the same number to corners at the same place.
std::vector<u32> share_corners(std::span<Patch> patches) {
  const auto place_of = [](const Part& corner) {
    const auto bits = bit_cast<uvec3>(corner.patch->shape.corners[corner.own] + 0.0F);
    return Wide{bits.x} << 64 | Wide{bits.y} << 32 | bits.z;
  };
  std::vector<u32> numbers(3 * patches.size());
  for_each_group(patches, place_of, [&](const std::vector<Part>& group) {
    vec3 sum(0);
    for (const Part& part : group) {
      const auto& at = part.patch->shape.corners;
      const auto side = [&](u32 steps) { return direction_of(at[part.next(steps)] - at[part.own]); };
      const vec3 given = part.patch->normals[part.own];
      // A corner weighs by about its angle, so the way that a face is cut into triangles matters little.
      sum += (given != vec3(0) ? given : face_normal(*part.patch)) * (1.001F - glm::dot(side(1), side(2)));
    }
    const vec3 direction = direction_of(sum);
    for (const auto [patch, own] : group) {
      constexpr float crease = 0.8F;  // the least cosine between a face and a normal that is made up for it
      patch->shape.directions[own] = direction;
      patch->uvs[Patch::at_corner][own] = group[0].patch->uvs[Patch::inside][group[0].own];
      if (patch->normals[own] == vec3(0)) {
        patch->normals[own] = glm::dot(direction, face_normal(*patch)) > crease ? direction : face_normal(*patch);
      }
      numbers[3 * (patch - patches.data()) + own] = 3 * (group[0].patch - patches.data()) + group[0].own;
    }
  });
  return numbers;
}

void share_edges(std::span<Patch> patches, const std::vector<u32>& numbers) {
  const auto end_of = [&](const Part& edge, u32 steps) {
    return numbers[3 * (edge.patch - patches.data()) + edge.next(steps)];
  };
  const auto ends_of = [&](const Part& edge) {
    const u64 from = end_of(edge, 1), to = end_of(edge, 2);
    return least(from, to) << 32 | greatest(from, to);
  };
  for_each_group(patches, ends_of, [&](const std::vector<Part>& group) {
    vec3 bulge(0);
    for (const Part& edge : group) {
      const vec3 along = edge.patch->shape.corners[edge.next(2)] - edge.patch->shape.corners[edge.next(1)];
      const vec3 from = edge.patch->normals[edge.next(1)], to = edge.patch->normals[edge.next(2)];
      bulge += (to * glm::dot(along, to) - from * glm::dot(along, from)) / static_cast<float>(group.size());
    }
    const Part& first = group[0];
    for (const Part& edge : group) {
      edge.patch->shape.bulges[edge.own] = bulge;
      for (const u32 steps : {1U, 2U}) {
        const u32 same = end_of(edge, steps) == end_of(first, 1) ? 1 : 2;
        edge.patch->uvs[edge.own][edge.next(steps)] = first.patch->uvs[Patch::inside][first.next(same)];
      }
    }
  });
}

}  // namespace

void PatchStore::update(simt::Device& device, const DrawList& list) {
  // The parts of one mesh, such as those of different materials, are on one node, and are joined with one another.
  std::map<u32, std::vector<std::shared_ptr<const Geometry>>> meshes;
  decltype(patches_) wanted;
  for (const Instance* instance : list.instances()) {
    if (wanted.try_emplace(instance->geometry).second) meshes[instance->node].push_back(instance->geometry);
  }
  if (std::ranges::equal(wanted, patches_, [](const auto& a, const auto& b) { return a.first == b.first; })) return;

  for (const auto& [node, parts] : meshes) {
    std::vector<size_t> starts{0};
    for (const auto& geometry : parts) starts.push_back(starts.back() + patch_count(*geometry));
    const auto memory = std::make_unique_for_overwrite<Patch[]>(starts.back());
    const std::span patches(memory.get(), starts.back());
    for (size_t i = 0; i < parts.size(); ++i) fill_patches(*on_host(parts[i]), patches.data() + starts[i]);
    share_edges(patches, share_corners(patches));
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto& buffer = wanted[parts[i]] = device.allocate<Patch>(starts[i + 1] - starts[i]);
      if (buffer.size() != 0) device.copy_to_device(buffer.data(), &patches[starts[i]], buffer.size() * sizeof(Patch));
    }
  }
  patches_ = std::move(wanted);
}

void RootStore::update(simt::Device& device, const Scene& scene, const DrawList& list, u32 count, u32 seed,
                       dvec3 wind) {
  Request request{.count = count, .seed = seed, .wind = wind};
  const std::vector<dmat4> nodes = scene.world_from_nodes();
  for (const Instance* instance : list.instances()) {
    request.draws.emplace_back(instance->geometry, world_from_object(*instance, nodes));
  }
  if (request == request_) return;

  const auto for_each_triangle = [&](const auto& visit) {
    for (u32 draw = 0; draw < request.draws.size(); ++draw) {
      const auto geometry = on_host(request.draws[draw].first);
      if (geometry->topology != raster::Topology::triangles) continue;
      const glm::dmat3 linear(request.draws[draw].second);
      for (size_t first = 0; first < geometry->indices.size() / 3 * 3; first += 3) {
        const auto corners = [&](const std::vector<vec3>& values) {
          const u32* at = &geometry->indices[first];
          return values.empty() ? mat3(0) : mat3(values[at[0]], values[at[1]], values[at[2]]);
        };
        const glm::dmat3 at(corners(geometry->positions));
        const double area = glm::length(glm::cross(linear * (at[1] - at[0]), linear * (at[2] - at[0])));
        if (std::isfinite(area) && area > 0) visit(draw, at, corners(geometry->normals), area);
      }
    }
  };
  double total = 0, passed = 0;
  for_each_triangle([&](u32, const auto&, const auto&, double area) { total += area; });

  std::vector<tessellation::Root> roots;
  const dvec3 centre = scene.loose_bounds().centre(), downwind = direction_of(wind);
  const auto random = [&](u32 which) { return sampling::to_unit(sampling::hash(3 * roots.size() + which, ~seed)); };
  for_each_triangle([&](u32 draw, const glm::dmat3& at, const mat3& normals, double area) {
    for (passed += area; (static_cast<double>(roots.size()) + random(0)) / count < passed / total;) {
      const double out = std::sqrt(random(1));
      const dvec3 weights(1 - out, out * (1 - random(2)), out * random(2));
      const vec3 smooth = direction_of(normals * vec3(weights));
      const dvec3 in_world = request.draws[draw].second * dvec4(at * weights, 1);
      roots.push_back({at * weights, draw,
                       smooth != vec3(0) ? smooth : vec3(glm::normalize(glm::cross(at[1] - at[0], at[2] - at[0]))),
                       static_cast<float>(glm::dot(in_world - centre, downwind))});
    }
  });
  roots_ = device.upload(roots);
  request_ = std::move(request);
}

}  // namespace warpline
