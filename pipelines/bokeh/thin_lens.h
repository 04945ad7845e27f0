// A camera's lens, as the passes for depth of field share it.
#pragma once

#include "kernels/bokeh/circles.h"
#include "pipelines/bokeh/aperture.h"
#include "pipelines/scene/camera.h"

namespace warpline::bokeh {

struct ThinLens {
  static constexpr std::string_view type_name = "lens";
  std::optional<double> focal_length_mm;
  double f_number = 2, sensor_width_mm = 36;
  std::optional<double> focus_distance;  // in metres
  Numbers focus_pixel;
  Aperture aperture{Aperture::Shape::disc};
  std::optional<Camera> camera;  // whose field of view gives the focal length

  // The pixel to focus on, if there is no distance. Throws if it is outside the image.
  ivec2 pixel_in(ivec2 size) const;
  // Finds the focus for a depth map on the device; its targets are left to the caller.
  FindFocus focus_finder(const View& depth) const;
  // Throws unless a lens can be focused so.
  static void require_possible(Focus focus);
};

}  // namespace warpline::bokeh
