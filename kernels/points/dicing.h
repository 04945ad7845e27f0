// Cuts triangles into pieces of about equal area, and makes a lit surfel of each.
#pragma once

#include "kernels/points/surfels.h"
#include "kernels/rays/truths.h"
#include "kernels/simt/atomic.h"
#include "kernels/simt/search.h"

namespace warpline::points {

// A triangle's claim to surfels, up to 2^36. A sliver's counts its length too.
WL_DEVICE u64 claim_of(const rays::Scene& scene, size_t index) {
  const rays::Triangle& triangle = scene.bvh.triangles[index];
  const float scale = 1 / largest_of(scene.bvh.nodes->high - scene.bvh.nodes->low);
  const vec3 ab = (triangle.b - triangle.a) * scale, ac = (triangle.c - triangle.a) * scale;
  const float longest = greatest(glm::dot(ab, ab), glm::dot(ac, ac), glm::dot(ab - ac, ab - ac));
  return static_cast<u64>(saturate(fmaxf(glm::length(glm::cross(ab, ac)), longest / 32) / 2) * 0x1p36F) + 1;
}

struct SumClaims {
  static constexpr u32 each = 16;
  rays::Scene scene;
  u64* total;

  WL_DEVICE void operator()(size_t thread) const {
    u64 sum = 0;
    const u32 threads = divide_up(scene.triangle_count, each);
    for (size_t i = thread; i < scene.triangle_count; i += threads) sum += claim_of(scene, i);
    simt::atomic_add(total, sum);
  }
};

// As parts of 2^31, with a 0 after the last.
struct ShareClaims {
  rays::Scene scene;
  const u64* total;
  u32* shares;

  WL_DEVICE void operator()(size_t i) const {
    const double claim = i < scene.triangle_count ? static_cast<double>(claim_of(scene, i)) : 0;
    shares[i] = static_cast<u32>(claim / static_cast<double>(*total) * 0x1p31);
  }
};

// One of `count` pieces of equal area. Each cut goes through the longest edge.
struct Piece {
  vec3 a{1, 0, 0}, b{0, 1, 0}, c{0, 0, 1};  // weights of the triangle's corners

  WL_DEVICE Piece(const rays::Triangle& triangle, u32 index, u32 count) {
    const vec3 to_b = triangle.b - triangle.a, to_c = triangle.c - triangle.a;
    const auto squared = [&](vec3 edge) {
      const vec3 placed = to_b * edge.y + to_c * edge.z;
      return glm::dot(placed, placed);
    };
    while (count > 1) {
      const float ab = squared(b - a), bc = squared(c - b), ca = squared(a - c);
      const vec3 old_a = a, old_b = b, old_c = c;
      if (bc > ab && bc >= ca) {
        a = old_b, b = old_c, c = old_a;
      } else if (ca > ab) {
        a = old_c, b = old_a, c = old_b;
      }
      const u32 near_a = count / 2;
      const vec3 cut = a + (b - a) * (static_cast<float>(near_a) / static_cast<float>(count));
      if (index < near_a) {
        b = cut, count = near_a;
      } else {
        a = cut, index -= near_a, count -= near_a;
      }
    }
  }

  WL_DEVICE vec3 centroid() const { return (a + b + c) / 3.0F; }

  // Even over the piece, for a point that is even over the unit square.
  WL_DEVICE vec3 at(vec2 unit) const { return glm::mix(a, glm::mix(b, c, unit.y), sqrtf(unit.x)); }
};

// The shape that stands for a piece. A slanting needle's own hull would hide far more than the needle does, and overlap
// those of thousands of its neighbours. So a spot at a random place takes its place; spots overlap enough to close a
// surface.
struct Outline {
  static constexpr float loosest = 64;  // a hull's area over its piece's
  // In square roots of the area: half of a spot's side, and how far it may jut out of its triangle's box.
  static constexpr float reach = 2.5F, overhang = 1;
  vec3 weights;  // of the point that is lit
  vec3 corners[3], low, high;
  bool is_spot;

  WL_DEVICE Outline(const rays::Triangle& triangle, const Piece& piece, vec3 normal, float area, u32 seed)
      : weights(piece.centroid()),
        corners{triangle.at(piece.a), triangle.at(piece.b), triangle.at(piece.c)},
        low(glm::min(glm::min(corners[0], corners[1]), corners[2])),
        high(glm::max(glm::max(corners[0], corners[1]), corners[2])),
        is_spot(Shape{vec3(0), (high - low) / 2.0F, normal}.section() > loosest * area) {
    if (!is_spot) return;
    weights = piece.at({sampling::to_unit(sampling::hash(seed, 1)), sampling::to_unit(sampling::hash(seed, 2))});
    const vec3 middle = corners[0] = corners[1] = corners[2] = triangle.at(weights);
    const float side = sqrtf(area);
    low = glm::max(middle - reach * side, glm::min(glm::min(triangle.a, triangle.b), triangle.c) - overhang * side);
    high = glm::min(middle + reach * side, glm::max(glm::max(triangle.a, triangle.b), triangle.c) + overhang * side);
  }

  WL_DEVICE Hull hull(vec3 normal) const {
    return Hull::around(low, high, normal, [&](vec3 up, vec3 from) {
      const vec3 heights(glm::dot(up, corners[0] - from), glm::dot(up, corners[1] - from),
                         glm::dot(up, corners[2] - from));
      const float tilt = is_spot ? glm::dot(glm::abs(up - normal), high - low) : 0;
      return vec2(-largest_of(-heights) - tilt, largest_of(heights) + tilt);
    });
  }
};

// Every triangle gets one surfel, and its share of the rest. Emitters then get `emitter_count` more of their own.
struct MakeSurfels {
  rays::Paths paths;
  const u32* shares_before;  // for each triangle, and for all
  u32 surface_count, emitter_count;
  Hull* hulls;
  SurfelLight* lights;

  struct Slot {
    u32 owner, index, count;
  };

  template <class First>
  static WL_DEVICE Slot find(u32 surfel, u32 owners, const First& first_of) {
    const u32 owner = simt::count_below(owners, surfel + 1, first_of) - 1;
    return {owner, surfel - first_of(owner), first_of(owner + 1) - first_of(owner)};
  }

  WL_DEVICE Slot slot_of(u32 surfel) const {
    const rays::Scene& scene = paths.scene;
    if (surfel < surface_count) {
      const double rate = (surface_count - scene.triangle_count + 0.5) / shares_before[scene.triangle_count];
      return find(surfel, scene.triangle_count, [&](u32 i) { return i + static_cast<u32>(shares_before[i] * rate); });
    }
    const u32 rest = emitter_count - scene.emitter_count;
    Slot slot = find(surfel - surface_count, scene.emitter_count, [&](u32 i) {
      if (i == 0 || i == scene.emitter_count) return i == 0 ? 0 : emitter_count;
      return i + static_cast<u32>(double{saturate(scene.emitters[i - 1].end)} * rest);
    });
    slot.owner = scene.emitters[slot.owner].triangle;
    return slot;
  }

  // Of four points in the piece, those that an alpha mask keeps.
  WL_DEVICE float coverage(const rays::Triangle& triangle, const Piece& piece) const {
    if (triangle.solid) return 1;
    float share = 0;
    WL_NO_UNROLL
    for (int i = 0; i < 4; ++i) {
      const vec3 corner = i == 0 ? piece.a : (i == 1 ? piece.b : piece.c);
      const vec3 weights = i < 3 ? (corner + piece.centroid()) / 2.0F : piece.centroid();
      share += paths.scene.stops({&triangle, 0, weights}) ? 0.25F : 0;
    }
    return share;
  }

  struct Side {
    vec3 radiance, albedo;
  };

  // Light that is given off goes to the emitters' tree, unless the side faces its own mesh: a cube is too coarse to
  // hide the inside of a small bulb.
  WL_DEVICE Side side_of(const rays::Hit& hit, vec3 outward, bool is_emitter) const {
    const rays::Scene& scene = paths.scene;
    const rays::Point point = scene.point(hit, -outward);
    bool shines_out = false;
    if (rays::Scene::strength(scene.material(hit)) > 0) {
      const rays::Hit faced = scene.trace({point.lifted, outward});
      shines_out = !faced || faced.triangle->body != hit.triangle->body;
    }
    const vec3 given = shines_out == is_emitter ? point.emission : vec3(0);
    if (is_emitter) return {given, vec3(0)};
    vec3 arriving(0);
    for (u32 light = 0; light < scene.light_count; ++light) {
      arriving += paths.from_lights(point, light) / static_cast<float>(scene.light_count);
    }
    return {given + point.surface.diffuse() * arriving, point.surface.diffuse()};
  }

  WL_DEVICE void operator()(size_t surfel) const {
    const bool is_emitter = surfel >= surface_count;
    const Slot slot = slot_of(static_cast<u32>(surfel));
    const rays::Triangle& triangle = paths.scene.bvh.triangles[slot.owner];
    const Piece piece(triangle, slot.index, slot.count);
    const vec3 double_area = triangle.double_area();
    const bool mirrored = glm::determinant(paths.scene.bodies[triangle.body].normal_from_object) < 0;
    vec3 normal = direction_of(mirrored ? -double_area : double_area);
    const float area = fabsf(glm::dot(normal, double_area)) / 2 / static_cast<float>(slot.count);
    const Outline outline(triangle, piece, normal, area, static_cast<u32>(surfel));
    const rays::Hit hit{&triangle, 0, outline.weights};

    SurfelLight light{};
    WL_NO_UNROLL
    for (int turn = 0; turn < 2; ++turn) {
      const Side side = side_of(hit, turn == 0 ? normal : -normal, is_emitter);
      light = {light.back, Rgbe::nearest(side.radiance), Rgbe::nearest(side.albedo), 0};
    }
    if (is_emitter && light.front.is_zero()) light = {light.back, light.front, light.albedo, 0}, normal = -normal;

    Hull hull = outline.hull(normal);
    const float covered = coverage(triangle, piece);
    hull.area = covered * area;
    hull.set(Fit::sheet, static_cast<u32>(covered * Hull::opaque));
    hull.role = is_emitter ? Role::emitter : Role::surface;
    if (!(hull.area > 0 && is_finite(hull.area))) hull.role = Role::absent;
    light.offset = pack_signed((triangle.at(hit.weights) - hull.centre) / hull.half.value());
    hulls[surfel] = hull;
    lights[surfel] = light;
  }
};

}  // namespace warpline::points
