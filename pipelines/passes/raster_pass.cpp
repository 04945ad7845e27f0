#include "pipelines/passes/raster_pass.h"

#include <algorithm>
#include <bit>

namespace warpline {

void RasterPass::describe_scene(Ports& pass) {
  pass.input("mesh", scene_, "what to draw");
  pass.input("camera", cameras_, "one or more; without any, one frames the mesh", Need::optional);
  pass.param("size", options_.size, "of the frame, in pixels");
  pass.param("time", options_.time, Range{}, "of the scene's animation, in seconds");
  pass.param("select", options_.selection, {"all", "opaque", "blended"},
             "the materials to draw; opaque includes masked");
  pass.param("pair", options_.pairing, {"all", "each"}, "with each, view i shows only the i-th merged mesh");
}

void RasterPass::describe_state(Ports& pass) {
  pass.param("cull", options_.cull, {"none", "back", "front", "material"}, "the faces to leave out");
  pass.param("alpha_masks", options_.alpha_masks, "let masked materials cut holes");
  pass.param("scissor", scissor_, {4}, "x, y, width and height of the only pixels to draw");
  pass.param("conservative", options_.sampling.conservative, "cover every pixel that a triangle overlaps");
  pass.param("samples", options_.sampling.samples, Range{1, raster::max_samples}, "in each pixel: 1, 2, 4 or 8");
  pass.param("per_sample", per_sample_, "shade each sample, not each pixel");
  pass.param("alpha_to_coverage", alpha_to_coverage_, "turn alpha into a share of the samples");
  pass.param("depth_bias", options_.style.depth_bias, Range{-1e7, 1e7},
             "away from the camera, in float steps of depth");
  pass.param("slope_bias", options_.style.slope_bias, Range{-1e3, 1e3}, "the same, in pixels of the depth's slope");
  pass.param("point_size", options_.style.point_size, Range{0, raster::max_line_width}, "in pixels");
  pass.param("line_width", options_.style.line_width, Range{0, raster::max_line_width}, "in pixels");
  pass.param("lit", lit_, "if false, colour is the base colour");
  pass.color("sky", sky_, "ambient light from above");
  pass.color("background", background_, "linear colour where nothing is drawn");
  pass.param("anisotropy", options_.anisotropy, Range{1, 16}, "most texture taps along a footprint; 1 is trilinear");
}

void RasterPass::check() const {
  if (!std::has_single_bit(options_.sampling.samples)) throw std::invalid_argument("'samples' must be 1, 2, 4 or 8");
  const auto is_coordinate = [](double value) {
    return value >= 0 && value <= raster::max_frame_side && value == std::floor(value);
  };
  if (!std::ranges::all_of(scissor_, is_coordinate)) {
    throw std::invalid_argument("'scissor' must be whole numbers from 0 to " + std::to_string(raster::max_frame_side));
  }
}

void RasterPass::build_draw_list(const Context& context, const Cameras& previous_cameras) {
  options_.sky = sky_;
  if (!scissor_.empty()) {
    const ivec2 corner(scissor_[0], scissor_[1]);
    options_.scissor = raster::Box{corner, corner + ivec2(scissor_[2], scissor_[3])};
  }
  list_ = DrawList(context.residency, *scene_, cameras_ ? *cameras_ : Cameras{}, options_, previous_cameras);
}

}  // namespace warpline
