// The faces between set and empty voxels as a mesh in the world. A face has its own four vertices, for its colour.
#include <fmt/compile.h>

#include <ostream>

#include "host/io/voxel/formats.h"
#include "host/io/voxel/host_grid.h"
#include "kernels/voxel/operators.h"

namespace warpline {
namespace {

struct Face {
  std::array<dvec3, 4> corners;  // counter-clockwise from outside
  vec3 normal;
  Srgb color;
};

// Calls `visit(at, side, word)` with the voxels of a word that are exposed on that side.
template <class Visit>
void for_each_exposed(const voxel::Bits& bits, const Visit& visit) {
  for (u32 brick = 0; brick < bits.brick_count(); ++brick) {
    const u32* words = bits.words + bits.first_slot(brick);
    for (u32 place = 0; place < voxel::brick_words && !bits.has_no_words(brick); ++place) {
      if (words[place] == 0) continue;
      const ivec3 at = bits.corner_of(brick) + voxel::Bits::offset_of(place);
      for (i32 side = 0; side < 6; ++side) {
        visit(at, side, words[place] & ~voxel::neighbours(bits, at, words[place], side));
      }
    }
  }
}

u32 count_faces(const Voxels& voxels) {
  size_t count = 0;
  for_each_exposed(voxels.bits.view(), [&](ivec3 /*at*/, i32 /*side*/, u32 word) { count += popcount(word); });
  if (constexpr size_t most = 1 << 29; count > most) {
    throw std::runtime_error(fmt::format("a mesh may have at most {} faces of voxels, not {}", most, count));
  }
  return static_cast<u32>(count);
}

// `encode(face, bytes)` appends a face.
template <class Encode>
void write_faces(const Voxels& voxels, std::ostream& out, const Encode& encode) {
  const SrgbColors colors(voxels);
  std::string bytes;
  for_each_exposed(voxels.bits.view(), [&](ivec3 at, i32 side, u32 word) {
    const ivec3 normal = voxel::Ranks::across(side);
    const auto along = [&](i32 turn) { return voxel::Ranks::across((side / 2 + turn) % 3 * 2 + 1); };
    const ivec3 u = along(2 - side % 2), v = along(1 + side % 2);
    for (; word != 0; word &= word - 1) {
      const ivec3 voxel = at + ivec3(0, 0, lowest_bit(word));
      const auto corner = [&](ivec3 offset) {
        return voxels.grid.origin + dvec3(voxel + glm::max(normal, 0) + offset) * voxels.grid.voxel_size;
      };
      encode(Face{{corner(ivec3(0)), corner(u), corner(u + v), corner(v)}, normal, colors.at(voxel)}, bytes);
    }
    if (bytes.size() >= 1 << 20) out << std::exchange(bytes, {});
  });
  out << bytes;
}

// Whether floats would move a corner by more than 1/256 voxel.
bool needs_doubles(const Grid& grid) { return glm::length(grid.origin) > 32768 * grid.voxel_size; }

}  // namespace

void write_ply(const Voxels& voxels, const std::filesystem::path& path) {
  const u32 faces = count_faces(voxels);
  const bool doubles = needs_doubles(voxels.grid);
  write_stream(path, [&](std::ostream& out) {
    out << fmt::format(
        "ply\nformat binary_little_endian 1.0\nelement vertex {0}\nproperty {1} x\nproperty {1} y\nproperty {1} z\n"
        "property uchar red\nproperty uchar green\nproperty uchar blue\n"
        "element face {2}\nproperty list uchar uint vertex_indices\nend_header\n",
        4 * faces, doubles ? "double" : "float", 2 * faces);
    write_faces(voxels, out, [&](const Face& face, std::string& bytes) {
      for (const dvec3& corner : face.corners) {
        doubles ? append_bytes(bytes, corner, face.color) : append_bytes(bytes, vec3(corner), face.color);
      }
    });
    std::string bytes;
    for (u32 first = 0; first < 4 * faces; first += 4) {
      append_bytes(bytes, u8{3}, first + uvec3(0, 1, 2), u8{3}, first + uvec3(0, 2, 3));
      if (bytes.size() >= 1 << 20) out << std::exchange(bytes, {});
    }
    out << bytes;
  });
}

void write_obj(const Voxels& voxels, const std::filesystem::path& path) {
  const bool doubles = needs_doubles(voxels.grid);
  write_stream(path, [&](std::ostream& out) {
    size_t first = 1;
    write_faces(voxels, out, [&](const Face& face, std::string& text) {
      const vec3 color = glm::round(vec3(face.color) * (1000.0F / 255)) / 1000.0F;
      const std::string ending = fmt::format(FMT_COMPILE(" {} {} {}\n"), color.r, color.g, color.b);
      const auto vertex = [&](auto at) {
        fmt::format_to(std::back_inserter(text), FMT_COMPILE("v {} {} {}{}"), at.x, at.y, at.z, ending);
      };
      for (const dvec3& corner : face.corners) doubles ? vertex(corner) : vertex(vec3(corner));
      fmt::format_to(std::back_inserter(text), FMT_COMPILE("f {} {} {} {}\n"), first, first + 1, first + 2, first + 3);
      first += 4;
    });
  });
}

void write_stl(const Voxels& voxels, const std::filesystem::path& path) {
  std::string header(80, ' ');
  append_bytes(header, 2 * count_faces(voxels));
  write_stream(path, [&](std::ostream& out) {
    out << header;
    write_faces(voxels, out, [](const Face& face, std::string& bytes) {
      for (size_t i = 1; i < 3; ++i) {
        append_bytes(bytes, face.normal, vec3(face.corners[0]), vec3(face.corners[i]), vec3(face.corners[i + 1]),
                     u16{0});
      }
    });
  });
}

}  // namespace warpline
