#include "pipelines/media/layer.h"

namespace warpline {

void LayerPass::describe_layer(Ports& pass) {
  pass.input("gbuffer", gbuffer_, "gives the camera, and the surfaces that hide what is behind them", Need::optional);
  pass.input("camera", cameras_, "instead of a G-buffer", Need::optional);
  pass.input("onto", backdrop_, "the picture to draw over; by default transparent black", Need::optional);
  pass.param("size", size_, "of the frame, if there is no G-buffer");
  pass.param("method", method_, {"full", "nearest_depth", "bilateral", "mixed", "bilinear"},
             "full draws every pixel; the others draw fewer, and say how those are enlarged");
  pass.param("resolution", resolution_, {"half", "quarter"}, "of all methods but full");
  pass.output("output", output_, "linear, premultiplied RGBA");
}

void LayerPass::check() const {
  if (gbuffer_.size() + cameras_.size() != 1) throw std::invalid_argument("connect either 'gbuffer' or 'camera'");
}

LayerPass::View LayerPass::view() const {
  if (cameras_) cameras_->only();
  const Sight sight = gbuffer_ ? gbuffer_->sight : cameras_->views[0].sight(size_, {});
  const auto distance_at = [inverse = glm::inverse(sight.projection)](double depth) {
    const dvec4 point = inverse * dvec4(0, 0, depth, 1);
    return static_cast<float>(point.w > 0 ? least<double>(-point.z / point.w, media::unlimited) : media::unlimited);
  };
  return {viewpoint_of(sight), glm::inverse(sight.view_from_world),
          gbuffer_ ? gbuffer_->size() : ivec2(size_.width, size_.height), distance_at(1), distance_at(0)};
}

void LayerPass::draw(simt::Stream& stream, const View& view, const std::function<void(const media::Canvas&)>& fill) {
  const auto backdrop = colors_of(stream, backdrop_, "onto", view.size);
  media::Canvas frame{allocate_output<Aligned4>(stream, output_, Meaning::color, view.size), 1,
                      gbuffer_ ? gbuffer_->surfaces.distances : image::Pixels<const float>{}, backdrop};
  if (method_ == media::Enlarging::none) return fill(frame);

  const i32 step = resolution_ == Resolution::half ? 2 : 4;
  const ivec2 size = (view.size + step - 1) / step;
  const auto distances = allocate_pixels<float>(stream, size);
  const auto colors = allocate_pixels<Aligned4>(stream, size);
  stream.for_each_pixel("media.shrink", uvec3(size, 1), media::KeepFarthest{frame.distances, step, distances});
  fill({colors, step, distances});

  const bool mixes = method_ == media::Enlarging::mixed;
  const auto to_redraw = mixes ? allocate_pixels<u8>(stream, view.size) : HeldPixels<u8>{};
  stream.for_each_pixel(
      "media.enlarge", uvec3(view.size, 1),
      media::Enlarge{screen::Guide::of(view.viewpoint, distances, step, true), colors, method_, frame, to_redraw});
  frame.chosen = to_redraw;
  if (mixes) fill(frame);
}

}  // namespace warpline
