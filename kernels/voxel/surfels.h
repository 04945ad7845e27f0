// What a voxel's triangles look like along each axis, and the light that they send back.
#pragma once

#include "kernels/voxel/light_volume.h"
#include "kernels/voxel/preview.h"
#include "kernels/voxel/shaders.h"

namespace warpline::voxel {

// Sums are integers, so that their order does not matter.
struct Surfel {
  static constexpr u32 lines = 16;  // through a voxel, along each axis
  static constexpr float one = 4096, one_emitted = 0x1p24F;
  u32 crossed[3];     // a bit for each line that meets a triangle
  u32 normals[3][3];  // signed: over each axis's crossings, turned up that axis
  u32 crossings;
  u32 albedo[3];  // this and the next: over all crossings
  u64 emission[3];

  WL_DEVICE vec3 normal(i32 axis) const {
    return direction_of(ivec3(uvec3(normals[axis][0], normals[axis][1], normals[axis][2])));
  }
  WL_DEVICE vec3 leaving(vec3 arriving) const {
    return (vec3(albedo[0], albedo[1], albedo[2]) / one * arriving +
            vec3(emission[0], emission[1], emission[2]) / one_emitted) /
           static_cast<float>(crossings);
  }
};

// Which of 4x4 lines along z meet a triangle within the voxel about the origin. Neighbouring voxels share the lines,
// so a surface covers each line once.
WL_DEVICE u32 lines_crossed(vec3 a, vec3 b, vec3 c) {
  const vec3 normal = glm::cross(b - a, c - a);
  if (normal.z == 0) return 0;
  const float sign = normal.z > 0 ? 1.0F : -1.0F;
  const auto edge = [&](vec3 from, vec3 to) {
    return sign * vec3(from.y - to.y, to.x - from.x, from.x * to.y - from.y * to.x);
  };
  const vec3 edges[] = {edge(a, b), edge(b, c), edge(c, a)};
  const vec2 slope = -vec2(normal) / normal.z;
  const vec3 depth(slope, a.z - glm::dot(slope, vec2(a)));
  u32 crossed = 0;
  WL_UNROLL
  for (u32 line = 0; line < Surfel::lines; ++line) {
    const vec3 at((vec2(line % 4, line / 4) - 1.5F) / 4.0F, 1);  // NOLINT(bugprone-integer-division): it is the row.
    const float z = glm::dot(depth, at);
    const float inside = fminf(fminf(glm::dot(edges[0], at), glm::dot(edges[1], at)), glm::dot(edges[2], at));
    crossed |= all_of(inside >= 0, z >= -0.5F, z < 0.5F) ? 1U << line : 0;
  }
  return crossed;
}

// Runs over the pairs of a voxel and a triangle, in any order.
struct SumSurfels {
  Meshes meshes;
  Lists lists;
  shading::SceneTables scene;
  float unit;
  Surfel* surfels;

  WL_DEVICE void operator()(size_t pair) const {
    if (pair >= lists.offsets[lists.voxel_capacity]) return;
    const u32 chunk = static_cast<u32>(pair) / Lists::chunk_pairs, first = greatest(lists.chunks[chunk], 1U) - 1;
    const u32 rank = lists.rank_of(pair, first, lists.chunks[chunk + 1] - first);
    const u32 id = lists.ids[pair];
    const ivec3 voxel = lists.voxels[rank];
    const raster::Draw& draw = meshes.frame.draw_of_id(0, id);
    const shading::Material& material = scene.material(&draw);
    vec3 corners[3];
    WL_UNROLL
    for (int i = 0; i < 3; ++i) {
      raster::NoVaryings unread;
      corners[i] =
          vec3(meshes.shade_corner(PlainVertexShader{}, draw, id, i, unread) - (voxel * steps + centre)) / float{steps};
    }
    uvec3 crossed;
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const auto turned = [&](int i) {
        return vec3(corners[i][(axis + 1) % 3], corners[i][(axis + 2) % 3], corners[i][axis]);
      };
      crossed[axis] = lines_crossed(turned(0), turned(1), turned(2));
    }
    if (crossed == uvec3(0) || material.alpha_mode == shading::AlphaMode::blend) return;
    add(surfels[rank], crossed, material, make_fragment(meshes, SurfaceVertexShader{}, voxel, id));
  }

  WL_DEVICE void add(Surfel& surfel, uvec3 crossed, const shading::Material& material,
                     const SurfaceFragment& fragment) const {
    const auto accumulate = [](u32* sum, float value) {
      if (const i32 whole = round_to_int(value); whole != 0) simt::accumulate(sum, whole);
    };
    // A mask keeps as many lines as its mean alpha says.
    const vec4 color = base_color(scene, fragment);
    crossed &= low_bits(round_to_int(saturate(color.a) * Surfel::lines));
    float crossings = 0;
    WL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const auto own = static_cast<float>(popcount(crossed[axis]));
      const vec3 normal = fragment.normal * copysignf(own * Surfel::one, fragment.normal[axis]);
      simt::set_bits(surfel.crossed + axis, crossed[axis]);
      WL_UNROLL
      for (int i = 0; i < 3; ++i) accumulate(surfel.normals[axis] + i, normal[i]);
      crossings += own;
    }
    accumulate(&surfel.crossings, crossings);
    const auto sample = [&](const shading::Texture* map) {
      return map != nullptr ? map->sample(fragment.in.uv, fragment.ddx.uv, fragment.ddy.uv, 1) : vec4(1);
    };
    const float diffuse = material.unlit ? 0 : 1 - material.metallic * sample(material.metallic_roughness_map).b;
    const vec3 emission = material.unlit ? vec3(color) : material.emissive * vec3(sample(material.emissive_map));
    WL_UNROLL
    for (int i = 0; i < 3; ++i) {
      accumulate(surfel.albedo + i, saturate(color[i] * diffuse) * crossings * Surfel::one);
      const float emitted = fminf(emission[i] / unit, Level::brightest) * crossings * Surfel::one_emitted;
      if (emission[i] > 0) simt::atomic_add(surfel.emission + i, static_cast<u64>(emitted));
    }
  }
};

struct FindBlockers {
  const Surfel* surfels;
  bool* blocks_light;

  WL_DEVICE void operator()(size_t rank) const { blocks_light[rank] = surfels[rank].crossings != 0; }
};

// Runs over the voxels along each axis in turn, and writes the two faces of that axis.
struct LightSurfels {
  const ivec3* voxels;
  const Surfel* surfels;
  u32 count;
  Pyramid blockers;
  const shading::Light* lights;  // with lengths in voxels, and light in the levels' unit
  u32 light_count;
  LightVolume bounced;  // without faces at the first bounce
  Level out;

  WL_DEVICE bool sees(const shading::Light& light, vec3 from, vec3 to_light) const {
    const Pyramid::Hit hit = blockers.cast(from, to_light);
    // A lamp's own fitting shares its voxels, and casts no shadow.
    return hit.axis < 0 || (light.kind != shading::LightKind::directional &&
                            glm::distance(from, hit.point) > glm::distance(from, light.position) - 2);
  }

  WL_DEVICE void operator()(size_t index) const {
    const auto rank = static_cast<u32>(index % count);
    const auto axis = static_cast<i32>(index / count);
    const Surfel& surfel = surfels[rank];
    const float coverage = static_cast<float>(popcount(surfel.crossed[axis])) / Surfel::lines;
    if (coverage == 0) return;
    const ivec3 voxel = voxels[rank];
    const vec3 normal = surfel.normal(axis), centre = vec3(voxel) + 0.5F;
    // It clears the steps of the voxels that a plane touches.
    const vec3 lift = normal * (glm::dot(glm::abs(normal), vec3(1)) + 0.01F);
    vec3 above(0), below(0);
    for (u32 i = 0; i < light_count; ++i) {
      const auto [to_light, tint, strength] = lights[i].arrival(centre);
      const vec3 arriving = tint * strength;
      const float cosine = glm::dot(to_light, normal);
      if (cosine == 0 || arriving == vec3(0) ||
          !sees(lights[i], cosine > 0 ? centre + lift : centre - lift, to_light)) {
        continue;
      }
      above += arriving * (fmaxf(cosine, 0) / shading::pi);
      below += arriving * (fmaxf(-cosine, 0) / shading::pi);
    }
    const auto store = [&](i32 face, vec3 direct, vec3 facing) {
      const vec3 arriving = bounced.probes.faces != nullptr ? direct + vec3(bounced.at(centre, facing)) : direct;
      out.face(face, voxel) = simt::Half4::of(vec4(glm::min(surfel.leaving(arriving), Level::brightest), 1) * coverage);
    };
    store(2 * axis, above, normal);
    store(2 * axis + 1, below, -normal);
    out.mark(voxel);
  }
};

}  // namespace warpline::voxel
