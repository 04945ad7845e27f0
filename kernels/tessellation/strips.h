// Expands sources, such as patches or strands, straight into triangle setup. Each source becomes a run of slots, which
// are the vertices of triangle strips. The runs lie end to end and a warp takes the next 126 slots, so its load is the
// same at any level, and no vertex is ever stored. A triangle's id is the slot of its first vertex.
//
// A `Domain` has a `frame`, a `lookout`, a type `Varyings`, a constant `has_cutouts`, and:
//   u32 hull(source)                           picks the source's levels and gives its slots; 0 culls it
//   StripVertex<Varyings> vertex(source, place)
//   u32 triangles(source) and const Draw& draw(source)
//   Shaded shade(source, Fragment<Varyings>&)
#pragma once

#include "kernels/raster/setup.h"
#include "kernels/simt/search.h"

namespace warpline::tessellation {

inline constexpr u32 unit_slots = raster::cluster_vertices - 2;
inline constexpr u32 max_slots = 0x7FFFFF00;
inline constexpr u32 max_level = 1023;

// Setup leaves such triangles with alpha masks to `DrawSmallMasked`.
inline constexpr i32 small_masked_side = 16;
WL_DEVICE bool is_small_masked(const raster::Candidate& triangle) {
  return triangle.outline().extent() < (small_masked_side - 1) * raster::subpixels;
}

template <class Varyings>
struct StripVertex {
  Varyings varyings;  // with a `position`, from the eye
  bool starts;        // a triangle, with the next two slots
  bool flipped;       // that triangle's corners are in clockwise order
};

// The camera, for positions that are taken from the eye along the world's axes.
struct Lookout {
  mat4 clip_from_eye;
  vec4 sides[6];       // of the view volume, with unit normals that point inwards
  float pixels;        // that a length of 1 covers: at distance 1, or at any distance if the rays are parallel
  vec3 parallel_view;  // towards an orthographic camera; zero for a perspective one

  WL_DEVICE vec4 clip_position(vec3 point) const { return transform_point(clip_from_eye, point); }

  // By distance rather than depth, so that no level changes when the camera turns.
  WL_DEVICE float pixels_at(vec3 point) const {
    return parallel_view != vec3(0) ? pixels : pixels / sqrtf(glm::dot(point, point));
  }

  WL_DEVICE vec3 to_eye(vec3 point) const { return parallel_view != vec3(0) ? parallel_view : direction_of(-point); }

  // Whether anything within `margin` of the points' convex hull may show.
  template <u32 Count>
  WL_DEVICE bool may_see(const vec3 (&points)[Count], float margin) const {
    float size = 0;
    for (const vec3& point : points) size += fabsf(point.x) + fabsf(point.y) + fabsf(point.z);
    bool seen = is_finite(size);
    for (const vec4& side : sides) {
      float most = -3e38F;
      for (const vec3& point : points) most = fmaxf(most, glm::dot(vec3(side), point));
      seen &= !(most + side.w + margin + 0x1p-18F * size < 0);
    }
    return seen;
  }
};

struct LevelRange {
  u32 least = 1, most = 256;

  WL_DEVICE u32 fit(float wanted) const {
    return static_cast<u32>(fminf(fmaxf(ceilf(wanted), static_cast<float>(least)), static_cast<float>(most)));
  }
};

struct Runs {
  struct Status {
    u32 slots;
    u32 too_many;  // a flag
    u32 masked_units;
  };
  struct Slot {
    u32 source, place;
  };

  u32* offsets;       // one for each source, and one past them
  u32* unit_sources;  // the source of each unit's first slot, and one past them
  u32* masked_units;  // those with alpha masks, in no fixed order
  Status* status;
  u32 sources, unit_capacity;

  // None if the frame will be replayed or refused.
  WL_DEVICE u32 slots() const {
    return any_of(status->too_many != 0, status->slots > unit_capacity * unit_slots) ? 0 : status->slots;
  }

  // The last source from `first` to `last` that starts at the slot or before it.
  WL_DEVICE u32 search(u32 slot, u32 first, u32 last) const {
    return first + simt::count_below(last - first, slot + 1, [&](u32 i) { return offsets[first + 1 + i]; });
  }

  WL_DEVICE Slot find(u32 slot) const {
    const u32 source = search(slot, unit_sources[slot / unit_slots], unit_sources[slot / unit_slots + 1]);
    return {source, slot - offsets[source]};
  }
};

template <class Domain>
struct Hull {
  Domain domain;
  Runs runs;

  WL_DEVICE void operator()(size_t source) const {
    if (source == runs.sources) *runs.status = {};
    runs.offsets[source] = source < runs.sources ? domain.hull(source) : 0;
  }
};

// Runs once the slots have been summed into offsets. No run is long enough for a sum to step over the refused range.
struct IndexUnits {
  Runs runs;

  // An index is both a source's and a unit's.
  WL_DEVICE void operator()(size_t index) const {
    if (index == 0) runs.status->slots = runs.offsets[runs.sources];
    if (index <= runs.sources && runs.offsets[index] > max_slots) simt::raise_flag(&runs.status->too_many);
    if (index <= runs.unit_capacity) runs.unit_sources[index] = runs.search(index * unit_slots, 0, runs.sources);
  }
};

template <class Domain>
struct ExpandStrips {
  using Setup = raster::Setup<raster::PlainVertexShader, true>;
  using Shared = Setup::Shared;
  static constexpr u32 threads = Setup::threads;
  static constexpr u32 blocks_per_processor = 18;

  Setup setup;  // its frame has two draws, without and with cutouts; they only tell setup how to treat triangles
  Domain domain;
  Runs runs;

  WL_DEVICE void operator()(simt::Block& block, Shared& shared) const {
    const simt::Warp warp = block.warp();
    const raster::Batch& batch = setup.batch;
    const u32 index = block.warp_in_launch(), slots = runs.slots();
    const u32 first = ((batch.first_unit + index) >> batch.part_bits) * unit_slots;
    if (any_of(index >= batch.units, first >= slots)) return;

    raster::UnitSpace& space = shared.of_warp[warp.index];
    u32 starts = 0, flipped = 0, masked = 0;  // a bit for each round
    WL_NO_UNROLL
    for (u32 round = 0; round < Setup::vertex_rounds; ++round) {
      const u32 i = Setup::lane_in(warp, round);
      const auto [source, place] = runs.find(least(first + i, slots - 1));
      const auto vertex = domain.vertex(source, place);
      const raster::Draw& draw = domain.draw(source);
      Setup::place_vertex<true>(space, i, setup.frame.views[0], raster::Topology::triangles, clip_position(vertex));
      space.indices[i] = i;
      starts |= static_cast<u32>(vertex.starts) << round;
      flipped |= static_cast<u32>(vertex.flipped != draw.mirrored) << round;
      masked |= static_cast<u32>(Domain::has_cutouts && draw.cutout) << round;
    }

    // A slot that starts no triangle has the same vertex three times, which setup drops at once.
    raster::PackedPrimitive primitives[Setup::primitive_rounds];
    const u32 part = (batch.first_unit + index) & low_bits(batch.part_bits);
    WL_UNROLL
    for (u32 round = 0; round < Setup::primitive_rounds; ++round) {
      const u32 i = Setup::lane_in(warp, round), steps = (flipped >> round & 1) != 0 ? 0x010200 : 0x020100;
      const bool own = all_of((starts >> round & 1) != 0, i < unit_slots,
                              (i << batch.part_bits) / raster::cluster_primitives == part);
      primitives[round] = {own ? i * 0x01010101 + steps : 0};
    }
    const bool has_masks = Domain::has_cutouts && warp.any(masked != 0);
    if (has_masks) {
      if (part == 0 && warp.lane == 0) {
        runs.masked_units[simt::atomic_add(&runs.status->masked_units, 1)] = first / unit_slots;
      }
      warp.sync();
      drop_small_masked(space, masked, primitives);
    }
    const raster::Unit unit{setup.frame.draws + (has_masks ? 1 : 0), index, 0, 0, first};
    setup.set_up_primitives(warp, unit, space, primitives, unit_slots, [&](u32 vertex) {
      const auto [source, place] = runs.find(least(first + vertex, slots - 1));
      return clip_position(domain.vertex(source, place));
    });
  }

  static WL_DEVICE void drop_small_masked(const raster::UnitSpace& space, u32 masked,
                                          raster::PackedPrimitive (&primitives)[Setup::primitive_rounds]) {
    WL_UNROLL
    for (u32 round = 0; round < Setup::primitive_rounds; ++round) {
      raster::Candidate triangle{};
      if ((masked >> round & 1) != 0 && fetch_corners(space, primitives[round], triangle) &&
          is_small_masked(triangle)) {
        primitives[round] = {0};
      }
    }
  }

  WL_DEVICE vec4 clip_position(const StripVertex<typename Domain::Varyings>& vertex) const {
    return domain.lookout.clip_position(vertex.varyings.position);
  }
};

template <class Domain>
struct CountTriangles {
  Domain domain;
  Runs runs;
  u64* totals;  // sources that were kept, and their triangles

  WL_DEVICE void operator()(size_t source) const {
    if (runs.offsets[source] == runs.offsets[source + 1]) return;
    simt::atomic_add(totals, 1);
    simt::atomic_add(totals + 1, domain.triangles(source));
  }
};

template <class Domain>
struct ListVertices {
  Domain domain;
  Runs runs;
  vec3 eye;
  Aligned4* vertices;

  WL_DEVICE void operator()(size_t slot) const {
    if (slot >= runs.slots()) return;
    const auto [source, place] = runs.find(slot);
    const auto vertex = domain.vertex(source, place);
    const float turn = vertex.flipped != domain.draw(source).mirrored ? -1 : 1;
    vertices[slot] = {{eye + vertex.varyings.position, vertex.starts ? turn : 0}};
  }
};

}  // namespace warpline::tessellation
