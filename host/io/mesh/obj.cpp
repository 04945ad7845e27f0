// Wavefront's polygons, lines and points. Each run of them with one object and material becomes a mesh.
#include <algorithm>
#include <array>
#include <utility>

#include "host/io/files.h"
#include "host/io/large_memory.h"
#include "host/io/mesh/mtl.h"
#include "host/io/mesh/obj_statements.h"
#include "host/io/mesh_files.h"

namespace warpline {
namespace {

using obj::Corner, obj::none, obj::Stretch;

struct Run {
  raster::Topology topology;
  u32 material, object;
  std::vector<Stretch> stretches;
};

class ObjFile {
 public:
  ObjFile(obj::Statements read, const std::filesystem::path& path) : path_(path) {
    for (const std::string& keyword : read.ignored) {
      warn(path, fmt::format("its {} statements are ignored", excerpt(keyword)));
    }
    if (read.positions.empty()) throw std::runtime_error("it has no vertices");
    // One origin for all, so that a vertex is the same in every run.
    all_.set_positions(read.positions);
    all_.colors = linear_colors(std::move(read.colors));
    std::ranges::replace(all_.colors, vec4(0), vec4(1));
    all_.uvs = std::move(read.uvs);
    all_.normals = std::move(read.normals);
    latest_ = make_large<std::vector<u32>>(read.positions.size(), none);
    for (Stretch& stretch : read.stretches) {
      for (const Text& change : stretch.changes) apply(change);
      if (!stretch.corners.empty()) add(std::move(stretch));
    }
  }

  Scene scene() && {
    if (runs_.empty()) {
      all_.normals.resize(all_.normals.size() == all_.positions.size() ? all_.normals.size() : 0);
      all_.uvs.clear();
      return scene_of_plain_mesh(std::move(all_));
    }
    std::vector<MtlMaterial> materials(material_indices_.size());
    for (const auto& [name, index] : material_indices_) {
      if (const MtlMaterial* found = libraries_.find(name)) {
        materials[index] = *found;
      } else if (!all_.colors.empty()) {
        materials[index].material.base_color = vec4(1);
      }
    }
    Scene scene{.nodes = {Node{}}};
    for (const MtlMaterial& one : materials) scene.materials.push_back(one.material);
    for (Run& run : runs_) {
      scene.instances.push_back({seal(geometry_of(run, materials[run.material])), run.material, 0, run.object});
    }
    return scene;
  }

 private:
  void apply(Text change) {
    const std::string keyword = change.keyword();
    if (keyword == "usemtl") material_name_ = change.rest_of_line();
    if (keyword == "mtllib") libraries_.read(path_, change.rest_of_line());
    if (keyword == "o") object_ = runs_.empty() ? 0 : runs_.back().object + 1;
  }

  void add(Stretch stretch) {
    const u32 material = material_indices_.try_emplace(material_name_, material_indices_.size()).first->second;
    if (runs_.empty() || runs_.back().topology != stretch.topology || runs_.back().material != material ||
        runs_.back().object != object_) {
      runs_.push_back({stretch.topology, material, object_});
    }
    runs_.back().stretches.push_back(std::move(stretch));
  }

  // Numbers a run's different corners. Those of one position are few, so they are chained.
  std::vector<Polygons> number_corners(Run& run, std::vector<Corner>& different) {
    constexpr u32 longest_search = 16;
    std::vector<u32> earlier;
    const auto number_of = [&](const Corner& corner) {
      u32 found = corner.x < latest_.size() ? latest_[corner.x] : none;
      for (u32 step = 1; found != none && different[found] != corner; ++step) {
        found = step < longest_search ? earlier[found] : none;
      }
      if (found != none) return found;
      check_range(corner);
      earlier.push_back(std::exchange(latest_[corner.x], different.size()));
      different.push_back(corner);
      return latest_[corner.x];
    };
    std::vector<Polygons> parts;
    for (Stretch& stretch : std::exchange(run.stretches, {})) {
      stretch.faces.corners.resize(stretch.corners.size());
      std::ranges::transform(std::exchange(stretch.corners, {}), stretch.faces.corners.begin(), number_of);
      parts.push_back(std::move(stretch.faces));
    }
    for (const Corner& corner : different) latest_[corner.x] = none;
    return parts;
  }

  void check_range(const Corner& corner) const {
    const uvec3 counts(all_.positions.size(), all_.uvs.size(), all_.normals.size());
    for (int i = 0; i < 3; ++i) {
      if (corner[i] < counts[i] || (corner[i] == none && i != 0)) continue;
      throw std::runtime_error(fmt::format("index {} is out of range: there are {} {}", corner[i] + 1, counts[i],
                                           std::array{"vertices", "texture coordinates", "normals"}[i]));
    }
  }

  Geometry geometry_of(Run& run, const MtlMaterial& material) {
    std::vector<Corner> vertices;
    std::vector<Polygons> faces = number_corners(run, vertices);
    Geometry geometry{.topology = run.topology, .origin = all_.origin};
    const auto gather = [&]<class T>(const std::vector<T>& values, int part, std::vector<T>& out) {
      if (values.empty() || std::ranges::all_of(vertices, [&](Corner vertex) { return vertex[part] == none; })) return;
      reserve_large(out, vertices.size());
      for (const Corner& vertex : vertices) out.push_back(vertex[part] != none ? values[vertex[part]] : T(0));
    };
    gather(all_.positions, 0, geometry.positions);
    gather(all_.colors, 0, geometry.colors);
    gather(all_.uvs, 1, geometry.uvs);
    gather(all_.normals, 2, geometry.normals);
    for (vec2& uv : geometry.uvs) uv = vec2(0, 1) + vec2(1, -1) * (uv * material.uv_scale + material.uv_offset);
    geometry.indices = triangles_of(std::move(faces), geometry.positions);
    return geometry;
  }

  const std::filesystem::path& path_;
  Geometry all_;
  std::vector<Run> runs_;
  std::vector<u32> latest_;  // for each position, the last of its corners in the run that is being numbered
  MtlLibraries libraries_;
  std::map<std::string, u32> material_indices_;
  std::string material_name_;
  u32 object_ = 0;
};

}  // namespace

Scene read_obj(std::string_view bytes, const std::filesystem::path& path) {
  ObjFile file(obj::read_statements(bytes), path);
  return std::move(file).scene();
}

}  // namespace warpline
