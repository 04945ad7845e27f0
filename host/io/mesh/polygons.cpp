#include "host/io/mesh/polygons.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "host/io/large_memory.h"
#include "pipelines/parallel.h"
#include "pipelines/srgb.h"

namespace warpline {
namespace {

// Ear clipping (Meisters 1975), in the plane of the polygon's area vector.
void triangulate(std::span<const u32> polygon, const std::vector<vec3>& positions, std::vector<u32>& indices) {
  const size_t count = polygon.size();
  if (count < 3) return;
  const auto point = [&](size_t i) { return dvec3(positions[polygon[i]]) - dvec3(positions[polygon[0]]); };
  dvec3 normal(0);
  for (size_t i = 2; i < count; ++i) normal += glm::cross(point(i - 1), point(i));
  const auto turn = [&](size_t a, size_t b, size_t c) {
    return glm::dot(glm::cross(point(b) - point(a), point(c) - point(a)), normal);
  };

  std::vector<size_t> reflex;
  for (size_t i = 0; i < count && count > 3; ++i) {
    if (turn((i == 0 ? count : i) - 1, i, i + 1 == count ? 0 : i + 1) < 0) reflex.push_back(i);
  }
  if (reflex.empty()) {
    for (size_t i = 2; i < count; ++i) indices.insert(indices.end(), {polygon[0], polygon[i - 1], polygon[i]});
    return;
  }
  if (constexpr size_t most = 4096; count > most) {
    throw std::runtime_error("a concave face may have at most " + std::to_string(most) + " corners");
  }

  std::vector<size_t> next(count);
  std::iota(next.begin(), next.end(), 1);
  next.back() = 0;
  // A polygon without an ear crosses itself, and is cut anyhow.
  size_t a = 0;
  for (size_t left = count, failures = 0; left > 2;) {
    const size_t b = next[a], c = next[b];
    const auto inside = [&](size_t other) {
      const bool is_corner = point(other) == point(a) || point(other) == point(b) || point(other) == point(c);
      return !is_corner && turn(a, b, other) >= 0 && turn(b, c, other) >= 0 && turn(c, a, other) >= 0;
    };
    if (failures < left && !reflex.empty() && (turn(a, b, c) < 0 || std::ranges::any_of(reflex, inside))) {
      a = b;
      ++failures;
      continue;
    }
    indices.insert(indices.end(), {polygon[a], polygon[b], polygon[c]});
    std::erase(reflex, b);
    next[a] = c;
    --left;
    if (failures < left) failures = 0;
  }
}

void cut_into_triangles(Polygons& faces, const std::vector<vec3>& positions) {
  std::vector<u32> indices;
  indices.reserve(faces.corners.size() * 3 / 2);
  std::span<const u32> rest = faces.corners;
  for (const u32 length : faces.lengths) {
    triangulate(rest.first(length), positions, indices);
    rest = rest.subspan(length);
  }
  indices.insert(indices.end(), rest.begin(), rest.end());
  faces.corners = std::move(indices);
}

}  // namespace

std::vector<u32> triangles_of(std::vector<Polygons> parts, const std::vector<vec3>& positions) {
  for_each_task(parts.size(), [&](size_t i) {
    if (!parts[i].lengths.empty()) cut_into_triangles(parts[i], positions);
  });
  return joined(parts, &Polygons::corners);
}

std::vector<vec4> linear_colors(std::vector<vec4> colors) {
  const bool are_bytes =
      std::ranges::any_of(colors, [](vec4 color) { return greatest(color.r, color.g, color.b) >= 2; });
  for_each_index(colors.size(), [&](size_t vertex) {
    vec4& color = colors[vertex];
    for (int i = 0; i < 3; ++i) color[i] = static_cast<float>(srgb_to_linear(are_bytes ? color[i] / 255 : color[i]));
  });
  return colors;
}

Scene scene_of_plain_mesh(Geometry geometry) {
  if (geometry.indices.empty()) {
    geometry.topology = raster::Topology::points;
    geometry.indices.resize(geometry.positions.size());
    std::iota(geometry.indices.begin(), geometry.indices.end(), 0);
  }
  Material material;
  if (!geometry.colors.empty()) material.base_color = vec4(1);
  return Scene::of(std::move(geometry), material);
}

}  // namespace warpline
