// Wavefront's polygons, lines and points. Each run of them with one object and material becomes a mesh.
#include <algorithm>
#include <array>
#include <utility>

#include "host/io/files.h"
#include "host/io/mesh/mtl.h"
#include "host/io/mesh/polygons.h"
#include "host/io/mesh/text.h"
#include "host/io/mesh_files.h"

namespace warpline {
namespace {

constexpr u32 none = ~0U;

// Indices of a position, a texture coordinate and a normal.
using Corner = uvec3;

struct Run {
  raster::Topology topology;
  u32 material, object;
  std::vector<Corner> corners;
  Polygons faces;  // their corners are numbered later
};

class ObjFile {
 public:
  ObjFile(std::string_view bytes, const std::filesystem::path& path) : path_(path) {
    std::vector<dvec3> positions;
    for (Text text(bytes); text.next_line();) read_statement(text, positions);
    if (positions.empty()) throw std::runtime_error("it has no vertices");
    // One origin for all, so that a vertex is the same in every run.
    all_.set_positions(positions);
    all_.colors = linear_colors(std::move(all_.colors));
    if (!all_.colors.empty()) all_.colors.resize(positions.size(), vec4(1));
    latest_.resize(positions.size(), none);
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
  void read_statement(Text& text, std::vector<dvec3>& positions) {
    const std::string keyword = text.keyword();
    std::array<double, 7> values{};
    if (keyword == "v") {
      if (text.numbers(values, 3) >= 6) {
        all_.colors.resize(positions.size(), vec4(1));
        all_.colors.emplace_back(values[3], values[4], values[5], 1);
      }
      positions.emplace_back(values[0], values[1], values[2]);
    } else if (keyword == "f" || keyword == "l" || keyword == "p") {
      read_element(text, keyword[0], {positions.size(), all_.uvs.size(), all_.normals.size()});
    } else if (keyword == "vt") {
      text.numbers(std::span(values).first(3), 1);
      all_.uvs.emplace_back(values[0], values[1]);
    } else if (keyword == "vn") {
      text.numbers(std::span(values).first(3), 3);
      all_.normals.emplace_back(values[0], values[1], values[2]);
    } else if (keyword == "usemtl") {
      material_name_ = text.rest_of_line();
      material_ = none;
    } else if (keyword == "mtllib") {
      libraries_.read(path_, text.rest_of_line());
    } else if (keyword == "o") {
      object_ = runs_.empty() ? 0 : runs_.back().object + 1;
    } else if (keyword != "g" && keyword != "s" && keyword != "vp") {
      skip_statement(text, keyword);
    }
  }

  // What is not a word may be a damaged vertex, and skipping that would shift every later index.
  void skip_statement(const Text& text, const std::string& keyword) {
    const bool is_word =
        keyword == "curv2" || keyword.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
    if (!is_word) text.fail(fmt::format("{} is not an OBJ statement", excerpt(keyword)));
    if (skipped_.size() < 8 && skipped_.insert(keyword).second) {
      warn(path_, fmt::format("its {} statements are ignored", excerpt(keyword)));
    }
  }

  void read_element(Text& text, char kind, uvec3 counts) {
    using raster::Topology;
    const auto topology = static_cast<Topology>(std::string_view("plf").find(kind) + 1);
    if (material_ == none) {
      material_ = material_indices_.emplace(material_name_, material_indices_.size()).first->second;
    }
    if (runs_.empty() || runs_.back().topology != topology || runs_.back().material != material_ ||
        runs_.back().object != object_) {
      runs_.push_back({topology, material_, object_});
    }
    Run& run = runs_.back();
    u32 length = 0;
    for (; text.has_word(); ++length) {
      if (topology == Topology::lines && length >= 2) run.corners.push_back(Corner(run.corners.back()));
      run.corners.push_back(read_corner(text, counts));
    }
    if (length < static_cast<u32>(topology)) {
      text.fail(fmt::format("expected at least {} indices", static_cast<u32>(topology)));
    }
    if (topology == Topology::triangles) run.faces.count_face(length);
  }

  // A negative index counts back from the `counts` read so far.
  static Corner read_corner(Text& text, uvec3 counts) {
    Corner corner(none);
    std::string_view rest = text.word();
    for (int i = 0; i < 3; ++i) {
      const std::string_view part = i < 2 ? rest.substr(0, rest.find('/')) : rest;
      rest.remove_prefix(least(part.size() + 1, rest.size()));
      if (part.empty() && i != 0) continue;
      const auto index = text.as_number<i64>(part);
      if (index == 0 || index < -i64{counts[i]} || index >= none) {
        text.fail(fmt::format("index {} is out of range", index));
      }
      corner[i] = static_cast<u32>(index > 0 ? index - 1 : counts[i] + index);
    }
    return corner;
  }

  // Numbers a run's different corners. Those of one position are few, so they are chained.
  std::vector<u32> number_corners(const Run& run, std::vector<Corner>& different) {
    constexpr u32 longest_search = 16;
    const uvec3 counts(all_.positions.size(), all_.uvs.size(), all_.normals.size());
    std::vector<u32> indices, earlier;
    indices.reserve(run.corners.size());
    for (const Corner& corner : run.corners) {
      for (int i = 0; i < 3; ++i) {
        if (corner[i] == none || corner[i] < counts[i]) continue;
        throw std::runtime_error(fmt::format("index {} is out of range: there are {} {}", corner[i] + 1, counts[i],
                                             std::array{"vertices", "texture coordinates", "normals"}[i]));
      }
      u32 found = latest_[corner.x];
      for (u32 step = 1; found != none && different[found] != corner; ++step) {
        found = step < longest_search ? earlier[found] : none;
      }
      if (found == none) {
        found = different.size();
        different.push_back(corner);
        earlier.push_back(std::exchange(latest_[corner.x], found));
      }
      indices.push_back(found);
    }
    for (const Corner& corner : different) latest_[corner.x] = none;
    return indices;
  }

  Geometry geometry_of(Run& run, const MtlMaterial& material) {
    std::vector<Corner> vertices;
    Geometry geometry{.topology = run.topology, .indices = number_corners(run, vertices), .origin = all_.origin};
    run.corners = {};
    const auto gather = [&]<class T>(const std::vector<T>& values, int part, std::vector<T>& out) {
      if (values.empty() || std::ranges::all_of(vertices, [&](Corner vertex) { return vertex[part] == none; })) return;
      out.reserve(vertices.size());
      for (const Corner& vertex : vertices) out.push_back(vertex[part] != none ? values[vertex[part]] : T(0));
    };
    gather(all_.positions, 0, geometry.positions);
    gather(all_.colors, 0, geometry.colors);
    gather(all_.uvs, 1, geometry.uvs);
    gather(all_.normals, 2, geometry.normals);
    for (vec2& uv : geometry.uvs) uv = vec2(0, 1) + vec2(1, -1) * (uv * material.uv_scale + material.uv_offset);
    if (run.topology == raster::Topology::triangles) {
      run.faces.corners = std::move(geometry.indices);
      geometry.indices = std::move(run.faces).triangles(geometry.positions);
    }
    return geometry;
  }

  const std::filesystem::path& path_;
  Geometry all_;
  std::vector<Run> runs_;
  std::vector<u32> latest_;  // for each position, the last of its corners in the run that is being numbered
  MtlLibraries libraries_;
  std::map<std::string, u32> material_indices_;
  std::string material_name_;
  u32 material_ = none, object_ = 0;
  std::set<std::string> skipped_;
};

}  // namespace

Scene read_obj(std::string_view bytes, const std::filesystem::path& path) { return ObjFile(bytes, path).scene(); }

}  // namespace warpline
