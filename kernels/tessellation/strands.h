// Hair and grass: a quadratic Bezier curve from each root, expanded to a tapering ribbon (Jahrmann and Wimmer 2017,
// "Responsive real-time grass rendering for general 3D scenes"). Hair is lit as by Kajiya and Kay (1989).
#pragma once

#include "kernels/image/sampling.h"
#include "kernels/tessellation/patches.h"

namespace warpline::tessellation {

enum class StrandKind : u8 { hair, grass };

struct StrandStyle {
  StrandKind kind = StrandKind::hair;
  float length = 0, width = 0;
  float variation = 0.4F, scatter = 0.5F;
  vec3 gravity{0}, wind{0};
  vec3 root_color{0}, tip_color{0};
};

struct Strands {
  static constexpr bool has_cutouts = false;

  // From the eye.
  struct alignas(16) Curve {
    vec3 points[3];
    vec3 across;  // a blade of grass
    u32 segments, draw;
    float shade;
  };
  struct Varyings {
    vec3 position, tangent, across;
    float along;
  };

  raster::Frame frame;
  shading::SceneTables scene;
  Lookout lookout;
  const Root* roots;
  Curve* curves;  // by the hull stage, for each source
  LevelRange levels;
  float tolerance;  // in pixels
  StrandStyle style;
  float gusts;  // how many have passed
  u32 seed;
  bool lit;

  WL_DEVICE const raster::Draw& draw(u32 source) const { return frame.draws[curves[source].draw]; }
  WL_DEVICE u32 triangles(u32 source) const { return 2 * curves[source].segments - 1; }

  // From 0 to 1 and back in each unit. It shapes what is drawn, so it uses no libm.
  static WL_DEVICE float wave(float phase) {
    const float ramp = fabsf(2 * (phase - floorf(phase)) - 1);
    return ramp * ramp * (3 - 2 * ramp);
  }

  WL_DEVICE u32 hull(u32 source) const {
    const Root root = roots[source];
    const shading::Placement& placement = scene.placements[root.draw];
    u32 state = sampling::hash(source, seed);
    const auto random = [&] { return sampling::to_unit(state = sampling::hash(state + 1)); };
    const vec3 normal = direction_of(transformed(placement.normal_from_object, root.normal));
    const vec3 lean = sampling::basis_about(normal) * vec3{2 * random() - 1, 2 * random() - 1, 0};
    const float half = style.length * (1 - style.variation * random()) / 2;
    const float gust = wave(root.downwind / (12 * style.length) - gusts + 0.2F * random());

    Curve curve{.across = direction_of(glm::cross(normal, lean)), .draw = root.draw, .shade = 0.7F + 0.6F * random()};
    vec3(&points)[3] = curve.points;
    points[0] = transformed(mat3(placement.eye_from_object), root.position, placement.eye_from_object[3]);
    points[1] = points[0] + half * direction_of(normal + lean * (style.scatter / 2));
    points[2] =
        points[1] + half * direction_of(normal + lean * (2 * style.scatter) + style.gravity + style.wind * gust);
    if (!lookout.may_see(points, style.width)) return 0;

    // A parabola lies within a quarter of this of its chord, and n segments divide that by n^2. So does the taper.
    const vec3 bend = points[0] - 2.0F * points[1] + points[2];
    const float error = (sqrtf(glm::dot(bend, bend)) + style.width / 2) / 4 * lookout.pixels_at(points[1]);
    curve.segments = levels.fit(sqrtf(error / tolerance));
    curves[source] = curve;
    return 2 * curve.segments + 1;
  }

  WL_DEVICE StripVertex<Varyings> vertex(u32 source, u32 place) const {
    const Curve curve = curves[source];
    const u32 step = place / 2;
    const float t = static_cast<float>(step) * moderate_reciprocal(static_cast<float>(curve.segments));
    const vec3 from = glm::mix(curve.points[0], curve.points[1], t), to = glm::mix(curve.points[1], curve.points[2], t);
    const vec3 centre = glm::mix(from, to, t);
    const vec3 view = lookout.parallel_view != vec3(0) ? lookout.parallel_view : -centre;
    const vec3 across = style.kind == StrandKind::grass ? curve.across : direction_of(glm::cross(to - from, view));
    const float side = style.width * (1 - t * t) * (place % 2 == 0 ? -0.5F : 0.5F);
    return {{centre + across * side, to - from, across, t}, place + 2 <= 2 * curve.segments, place % 2 != 0};
  }

  WL_DEVICE Shaded shade(u32 source, const raster::Fragment<Varyings>& fragment) const {
    const Varyings& in = fragment.in;
    const Curve& curve = curves[source];
    const vec3 color = glm::mix(style.root_color, style.tip_color, in.along) * curve.shade;
    const vec3 tangent = direction_of(in.tangent), to_eye = lookout.to_eye(in.position);
    const vec3 face = direction_of(glm::cross(in.across, tangent));
    const vec3 normal = glm::dot(face, to_eye) < 0 ? -face : face;
    if (!lit) return {vec4(color, 1), normal};

    const vec3 outward = direction_of(curve.points[1] - curve.points[0]);
    vec3 sum = color * scene.sky * (0.65F + 0.35F * outward.y);
    for (u32 i = 0; i < scene.light_count; ++i) {
      const auto [to_light, tint, strength] = scene.lights[i].arrival(in.position);
      const vec3 arriving = tint * strength;
      const auto sine = [&](vec3 other) {
        return sqrtf(saturate(1 - glm::dot(tangent, other) * glm::dot(tangent, other)));
      };
      float shine = sine(direction_of(to_light + to_eye)), diffuse = sine(to_light);
      for (int squaring = 0; squaring < 7; ++squaring) shine *= shine;
      if (style.kind == StrandKind::grass) {
        const float facing = glm::dot(normal, to_light);
        diffuse = facing > 0 ? facing : -0.6F * facing;  // some shines through a blade
        shine *= 0.2F * saturate(facing);
      }
      // The surface that they grow on shades those on its far side.
      sum +=
          arriving * (color * diffuse + 0.15F * shine) * (saturate(glm::dot(outward, to_light) + 0.6F) / shading::pi);
    }
    // Their neighbours shade them towards the roots.
    return {vec4(sum * (0.25F + 0.75F * in.along), 1), normal};
  }
};

}  // namespace warpline::tessellation
