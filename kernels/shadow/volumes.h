// Shadow volumes (Crow 1977), closed as in Everitt and Kilgard 2002, "Practical and robust stenciled shadow volumes".
// Every triangle casts, turned to face the light, and sides that neighbours share cancel or double (Bergeron 1986), so
// a mesh need not be closed or consistently wound.
#pragma once

#include "kernels/raster/mesh.h"
#include "kernels/shading/lighting.h"
#include "kernels/simt/atomic.h"
#include "kernels/simt/search.h"

namespace warpline::shadow {

// The triangle on the other side of an edge.
struct Mate {
  static constexpr u32 none = ~0U;
  u32 bits = none;

  WL_DEVICE u32 triangle() const { return bits / 2; }
  WL_DEVICE bool is_wound_alike() const { return bits % 2 != 0; }
};

struct Caster {
  raster::Mesh mesh;
  const Mate* mates;  // three for each triangle; edge i starts at corner i
  mat4 view_from_object;
  u32 first_triangle;  // counted through all casters
};

// Writes each triangle's volume, in view space, straight into the rasterizer's clusters. Every triangle has room for
// all eight faces, so nothing is queued; setup drops the unused, whose corners coincide.
struct ExtrudeVolumes {
  static constexpr u32 vertices = 6, faces = 8, per_cluster = raster::cluster_primitives / faces;
  struct alignas(16) Faces {
    raster::PackedPrimitive values[faces];
  };
  struct alignas(8) Vertices {
    vec3 values[vertices];
  };

  const Caster* casters;
  u32 caster_count, triangle_count;
  shading::Light light;
  float reach;
  bool meets;     // all volumes end in one distant point
  bool far_caps;  // they can be seen
  raster::Cluster* headers;
  Vertices* positions;
  Faces* primitives;
  u32* around_eye;  // counts the volumes that hold the eye; may be null

  struct Placed {
    vec3 corners[3];
    vec3 normal;  // of the side that faces the light
    bool turned, finite;
  };

  WL_DEVICE vec3 to_light(vec3 point) const {
    return light.kind == shading::LightKind::directional ? -light.direction : light.position - point;
  }

  WL_DEVICE Placed place(const Caster& caster, u32 triangle) const {
    const uvec3 indices = caster.mesh.corners(triangle);
    const auto corner = [&](u32 index) {
      return vec3(transform_point(caster.view_from_object, caster.mesh.positions[index]));
    };
    const vec3 a = corner(indices.x), b = corner(indices.y), c = corner(indices.z);
    const vec3 normal = glm::cross(direction_of(b - a), c - a);
    const float facing = glm::dot(normal, to_light(a));
    return {{a, b, c}, facing < 0 ? -normal : normal, facing < 0, is_finite(facing)};
  }

  WL_DEVICE bool shadows_eye(const Placed& own) const {
    // Of two neighbours, exactly one has a ray that meets their edge.
    const auto is_inside = [&](vec3 from, vec3 to) {
      const float side = glm::dot(direction_of(to_light(vec3(0))), glm::cross(from, to));
      const bool ascends = from.x != to.x ? from.x < to.x : (from.y != to.y ? from.y < to.y : from.z < to.z);
      return (side != 0 ? side > 0 : ascends) != own.turned;
    };
    const auto& [a, b, c] = own.corners;
    return glm::dot(own.normal, a) > 0 && is_inside(a, b) && is_inside(b, c) && is_inside(c, a);
  }

  WL_DEVICE void extrude(u32 index, Vertices& points, Faces& made) const {
    const auto first_of = [&](u32 caster) { return casters[caster].first_triangle; };
    const Caster* caster = casters + (simt::count_below(caster_count, index + 1, first_of) - 1);
    const u32 triangle = index - caster->first_triangle, rank = index % per_cluster;
    const Placed own = place(*caster, triangle);
    if (!own.finite) return;
    if (around_eye != nullptr && shadows_eye(own)) simt::atomic_add(around_eye, 1U);

    // A face with an odd id counts twice.
    const auto add = [&](u32 slot, u32 a, u32 b, u32 c, bool twice) {
      const u32 corners = own.turned ? a | c << 8 | b << 16 : a | b << 8 | c << 16;
      made.values[slot] = {(corners + rank * vertices * 0x10101) | (rank * faces + (twice ? 1 : 0)) << 24};
    };
    const auto far = [&](u32 corner) { return meets ? 3 : 3 + corner; };
    add(6, 0, 1, 2, false);
    if (far_caps) add(7, far(0), far(2), far(1), false);
    WL_UNROLL
    for (u32 from = 0; from < 3; ++from) {
      const vec3 corner = own.corners[from];
      points.values[from] = corner;
      points.values[3 + from] = (meets ? vec3(0) : corner) - direction_of(to_light(corner)) * reach;

      const Mate mate = caster->mates[size_t{3} * triangle + from];
      bool twice = false;
      if (mate.bits != Mate::none) {
        const Placed other = place(*caster, mate.triangle());
        const bool cancels = (other.turned == own.turned) == mate.is_wound_alike();
        twice = other.finite;
        if (twice && (cancels || mate.triangle() < triangle)) continue;
      }
      const u32 to = (from + 1) % 3;
      add(2 * from, to, from, far(from), twice);
      add(2 * from + 1, to, far(from), far(to), twice);
    }
  }

  // One index more than the clusters hold writes the header that ends the last.
  WL_DEVICE void operator()(size_t thread) const {
    const auto index = static_cast<u32>(thread);
    if (index % per_cluster == 0) headers[index / per_cluster] = {vec3(0), index * vertices, vec3(0), index * faces};
    Vertices points{};
    Faces made{};
    if (index < triangle_count) extrude(index, points, made);
    positions[index] = points;
    primitives[index] = made;
  }
};

}  // namespace warpline::shadow
