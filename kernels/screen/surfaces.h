// The G-buffer as kernels read it. Its vectors are in view space, which is right-handed and looks down -Z.
#pragma once

#include "kernels/image/pixels.h"
#include "kernels/shading/lighting.h"

namespace warpline::screen {

using image::Aligned2;
using image::Pixels;

// Between positions in a picture and view space. A distance is along the view axis.
struct Viewpoint {
  // View space's x and y: at distance 1, or at any distance if the rays are parallel.
  vec2 at_corner, per_pixel;
  float x_per_row;
  vec2 pixels_per_unit;  // the reciprocal of `per_pixel`
  bool parallel;

  WL_DEVICE vec3 position(vec2 pixel, float distance) const {
    const vec2 across = at_corner + per_pixel * pixel + vec2(x_per_row * pixel.y, 0);
    return {parallel ? across : across * distance, -distance};
  }

  // The point must be in front of the eye.
  WL_DEVICE vec2 pixel_of(vec3 position) const {
    const vec2 across = vec2(position) * (parallel ? 1 : -1 / position.z) - at_corner;
    const float row = across.y * pixels_per_unit.y;
    return {(across.x - x_per_row * row) * pixels_per_unit.x, row};
  }

  // How many pixels high a length of 1 is, at a distance.
  WL_DEVICE float scale_at(float distance) const { return -pixels_per_unit.y * (parallel ? 1 : 1 / distance); }

  WL_DEVICE vec3 to_eye(vec3 position) const { return parallel ? vec3(0, 0, 1) : direction_of(-position); }
};

struct Surfaces {
  Viewpoint view;
  Pixels<const float> distances;     // 0 where nothing is drawn
  Pixels<const Aligned4> normals;    // of the side that shows, and roughness
  Pixels<const Aligned4> colors;     // base colour, and metallic
  Pixels<const Aligned4> emissions;  // null if nothing gives off light
  Pixels<const Aligned2> motions;    // pixels moved since the previous frame, right and down; the sky's too

  WL_DEVICE ivec2 size() const { return distances.size; }
  WL_DEVICE bool is_covered(ivec2 pixel) const { return distances[pixel] > 0; }
  WL_DEVICE vec3 position(ivec2 pixel) const { return view.position(vec2(pixel) + 0.5F, distances[pixel]); }
  WL_DEVICE vec3 normal(ivec2 pixel) const { return normals.load(pixel); }
  WL_DEVICE vec3 emission(ivec2 pixel) const { return emissions ? vec3(emissions.load(pixel)) : vec3(0); }

  WL_DEVICE shading::Surface surface(ivec2 pixel) const {
    const vec3 at = position(pixel);
    const vec4 normal = normals.load(pixel), color = colors.load(pixel);
    return {at, normal, view.to_eye(at), color, color.w, normal.w};
  }
};

// On each axis it takes the neighbour that is nearer in depth, so that it does not reach across an outline.
WL_DEVICE vec3 normal_from_depth(const Viewpoint& view, Pixels<const float> distances, ivec2 pixel) {
  const float distance = distances[pixel];
  const vec3 here = view.position(vec2(pixel) + 0.5F, distance);
  const auto tangent = [&](ivec2 step) {
    const auto gap = [&](ivec2 at) {
      return distances.holds(at) && distances[at] > 0 ? fabsf(distances[at] - distance) : 3e38F;
    };
    const float ahead = gap(pixel + step), behind = gap(pixel - step), sign = ahead <= behind ? 1.0F : -1.0F;
    const ivec2 other = ahead <= behind ? pixel + step : pixel - step;
    return sign *
           (view.position(vec2(other) + 0.5F, fminf(ahead, behind) < 3e38F ? distances[other] : distance) - here);
  };
  return direction_of(glm::cross(tangent({0, 1}), tangent({1, 0})));
}

// From view space to the space that light is in: the world's axes, from some origin.
struct Pose {
  mat3 turn;
  vec3 eye;

  WL_DEVICE vec3 point(vec3 in_view) const { return turn * in_view + eye; }
  WL_DEVICE shading::Surface surface(shading::Surface in_view) const {
    in_view.position = point(in_view.position);
    in_view.normal = turn * in_view.normal;
    in_view.to_eye = turn * in_view.to_eye;
    return in_view;
  }
};

}  // namespace warpline::screen
