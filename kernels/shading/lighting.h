// glTF's metallic-roughness model: Lambert, and GGX with height-correlated Smith visibility (Heitz 2014).
#pragma once

#include "kernels/simt/fused.h"

namespace warpline::shading {

inline constexpr float pi = 3.14159265F;

enum class LightKind : u8 { directional, point, spot };

struct Arrival {
  vec3 to_light;
  vec3 color;
  float share;  // of the colour, on a surface that faces the light
};

// A point or spot light, with its divisions done. A range fades it out as glTF recommends.
struct alignas(16) Lamp {
  vec3 position;
  float per_range_squared;
  vec3 axis;  // this and `offset` give a value that is 0 at the edge of a spot's cone, and 1 where it is full
  float offset;
  vec3 intensity;

  WL_DEVICE Arrival arrival(vec3 point) const {
    const vec3 to_lamp = position - point;
    const float squared = fmaxf(glm::dot(to_lamp, to_lamp), 1e-30F), reached = squared * per_range_squared;
    const float nearness = 1 / sqrtf(squared);
    const vec3 to_light = to_lamp * nearness;
    const float inside = saturate(offset - glm::dot(axis, to_light)) * nearness;
    return {to_light, intensity, inside * inside * saturate(1 - reached * reached)};
  }
};

struct Light {
  LightKind kind;
  vec3 position;   // from the eye
  vec3 direction;  // in which it shines
  vec3 intensity;
  float inner_cosine, outer_cosine;
  float range;  // 0 for no limit

  WL_DEVICE Lamp lamp() const {
    const float per_range_squared = range > 0 ? 1 / (range * range) : 0;
    if (kind != LightKind::spot) return {position, per_range_squared, vec3(0), 1, intensity};
    const float steepness = 1 / fmaxf(inner_cosine - outer_cosine, 1e-3F);
    return {position, per_range_squared, direction * steepness, -outer_cosine * steepness, intensity};
  }

  WL_DEVICE Arrival arrival(vec3 point) const {
    return kind == LightKind::directional ? Arrival{-direction, intensity, 1} : lamp().arrival(point);
  }
};

WL_DEVICE float alpha_squared(float roughness) {
  const float alpha = fmaxf(roughness * roughness, 0.01F);
  return alpha * alpha;
}

// How far Schlick's Fresnel term has gone from its value head on towards 1.
WL_DEVICE float grazing_share(float cosine) {
  const float x = 1 - saturate(cosine), squared = x * x;
  return squared * squared * x;
}

// Sums over lights, which hold none of the surface's colours.
struct Gathered {
  vec3 diffuse, specular, grazing;

  // With default member values instead, nvcc 13 prints "Invalid bitcast".
  WL_DEVICE Gathered() : Gathered(vec3(0), vec3(0), vec3(0)) {}
  WL_DEVICE Gathered(vec3 diffuse, vec3 specular, vec3 grazing)
      : diffuse(diffuse), specular(specular), grazing(grazing) {}

  WL_DEVICE Gathered operator+(const Gathered& more) const {
    return {diffuse + more.diffuse, specular + more.specular, grazing + more.grazing};
  }
};

// All of a surface that the shape of its reflection depends on.
struct Microfacets {
  vec3 normal, to_eye;
  float alpha2, n_v, view_root;

  static WL_DEVICE Microfacets of(vec3 normal, vec3 to_eye, float roughness) {
    const float alpha2 = alpha_squared(roughness), n_v = fmaxf(fused::dot(normal, to_eye), 1e-4F);
    return {normal, to_eye, alpha2, n_v, fused::root(fmaf(n_v * n_v, 1 - alpha2, alpha2))};
  }

  // The reciprocal of the visibility term, halved.
  WL_DEVICE float masking(float n_l) const {
    return fmaf(n_l, view_root, n_v * fused::root(fmaf(n_l * n_l, 1 - alpha2, alpha2)));
  }

  WL_DEVICE void gather(const Arrival& arrival, Gathered& sums) const {
    const float n_l = fused::dot(normal, arrival.to_light), facing = n_l * arrival.share;
    if (!(facing > 0)) return;
    const vec3 half = arrival.to_light + to_eye;
    const float squared = fmaxf(fused::dot(half, half), 1e-12F), shortness = fused::inverse_root(squared);
    const float n_h = saturate(fused::dot(normal, half) * shortness), spread = fmaf(n_h * n_h, alpha2 - 1, 1);
    const float lobe = facing * (alpha2 / 2) * fused::reciprocal(spread * spread * masking(n_l));
    const float grazing = grazing_share(squared * shortness / 2);
    sums.diffuse = fused::fma(arrival.color, fmaf(-facing, grazing, facing), sums.diffuse);
    sums.specular = fused::fma(arrival.color, lobe, sums.specular);
    sums.grazing = fused::fma(arrival.color, lobe * grazing, sums.grazing);
  }
};

struct Surface {
  vec3 position;  // from the eye
  vec3 normal, to_eye;
  vec3 base_color;
  float metallic, roughness;

  WL_DEVICE vec3 diffuse() const { return base_color * (1 - metallic); }
  WL_DEVICE vec3 head_on() const { return fused::fma(base_color, metallic, vec3(0.04F * (1 - metallic))); }
  WL_DEVICE Microfacets microfacets() const { return Microfacets::of(normal, to_eye, roughness); }

  WL_DEVICE vec3 fresnel(float cosine, float grazing) const {
    return fused::fma(glm::max(grazing - head_on(), 0.0F), grazing_share(cosine), head_on());
  }

  WL_DEVICE vec3 diffuse_of(const Gathered& sums) const {
    return diffuse() * (1.0F - head_on()) * sums.diffuse * (1 / pi);
  }
  WL_DEVICE vec3 specular_of(const Gathered& sums) const {
    return fused::fma(head_on(), sums.specular, (1.0F - head_on()) * sums.grazing) * (1 / pi);
  }

  WL_DEVICE vec3 lit_by(const Light& light) const {
    Gathered sums;
    microfacets().gather(light.arrival(position), sums);
    return diffuse_of(sums) + specular_of(sums);
  }

  // A sky that fades to darker ground below, with +Y up.
  WL_DEVICE vec3 lit_by_sky(vec3 zenith) const {
    const auto share = [](float height) { return fmaf(0.35F, height, 0.65F); };
    const float n_v = fused::dot(normal, to_eye), mirrored_height = fmaf(2 * n_v, normal.y, -to_eye.y);
    return zenith * fused::fma(diffuse(), share(normal.y), fresnel(n_v, 1 - roughness) * share(mirrored_height));
  }
};

}  // namespace warpline::shading
