// The ground truth for depth of field: the scene is drawn from many points of the aperture, and the pictures averaged.
#include <glm/gtc/matrix_access.hpp>
#include <numbers>

#include "kernels/image/accumulate.h"
#include "pipelines/bokeh/images.h"
#include "pipelines/bokeh/thin_lens.h"
#include "pipelines/pass.h"
#include "pipelines/scene/scene.h"

namespace warpline::bokeh {
namespace {

// A sunflower's spiral over the unit disc, with as many points as leave `count` inside the aperture.
std::vector<glm::dvec2> points_in(const Aperture& aperture, size_t count) {
  for (size_t total = count;;) {
    std::vector<glm::dvec2> points;
    for (size_t i = 0; i < total; ++i) {
      const double turn = 2 * std::numbers::pi * std::numbers::phi * static_cast<double>(i);
      const double radius = std::sqrt((static_cast<double>(i) + 0.5) / static_cast<double>(total));
      const glm::dvec2 point = radius * glm::dvec2(std::cos(turn), std::sin(turn));
      if (aperture.gauge(point) <= 1) points.push_back(point);
    }
    if (points.size() >= count) return {points.begin(), points.begin() + static_cast<std::ptrdiff_t>(count)};
    total += count - points.size();
  }
}

// The eye moves across the lens, and the view is sheared so that the plane of focus stays where it was.
Camera through(Camera camera, Size size, glm::dvec2 point, Focus focus) {
  dmat4 projection = camera.projection(size);
  if (projection[2][3] == 0) throw std::runtime_error("a lens needs a perspective camera");
  const dvec4 shift = dvec4(point.x / size.width, -point.y / size.height, 0, 0) * (2.0 * focus.gain);
  projection[2] -= shift * double{focus.nearness};
  projection[3] -= shift;
  camera.lens = glm::row(projection, 2, glm::row(projection, 3) - 2.0 * glm::row(projection, 2));
  return camera;
}

// A `rasterize` pass of its own, for some cameras and one of its outputs.
class Drawing {
 public:
  Drawing() : pass_(find_pass_type("rasterize").make()) { pass_->describe(ports_); }

  const Ports& ports() const { return ports_; }

  void prepare(const Context& context, const Input<Scene>& scene, const std::map<std::string, Setting>& settings,
               Cameras cameras, std::string_view output) {
    for (const auto& [key, value] : settings) find_named(ports_.params, key)->assign(value);
    cameras_.set(std::move(cameras));
    find_named(ports_.inputs, "mesh")->slot->sources = scene.sources;
    find_named(ports_.inputs, "camera")->slot->sources = {&cameras_};
    result_ = static_cast<Output<Array>*>(find_named(ports_.outputs, output)->slot);
    result_->wanted = true;
    pass_->check();
    pass_->prepare(context);
  }

  Array record(simt::Stream& stream) {
    pass_->record(stream);
    Array result = result_->get();
    for (const Ports::OutputPort& output : ports_.outputs) output.slot->clear();
    return result;
  }

 private:
  std::unique_ptr<Pass> pass_;
  Ports ports_;
  Output<Cameras> cameras_;
  Output<Array>* result_ = nullptr;
};

class AccumulateLens final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.input("mesh", scene_, "what to draw, in metres");
    pass.input("camera", cameras_, "one; without it, one frames the mesh", Need::optional);
    pass.input("lens", lens_, "that the picture is taken with");
    pass.param("size", size_, "of the frame, in pixels");
    pass.param("views", views_, Range{1, 16384}, "points of the aperture to draw from");
    const Drawing prototype;
    for (const char* key : {"samples", "cull", "time", "lit", "sky", "background"}) {
      const Ports::Param* param = find_named(prototype.ports().params, key);
      pass.add(key, param->type, param->about, param->preset, [this, key](const Setting& given) {
        find_named(Drawing().ports().params, key)->assign(given);
        settings_[key] = given;
      });
    }
    pass.output("output", output_, "linear, premultiplied RGBA");
  }

  void prepare(const Context& context) override {
    if (cameras_ && cameras_->views.size() > 1) throw std::runtime_error("'camera' must be a single one");
    const Camera camera =
        cameras_ && !cameras_->views.empty() ? cameras_->views[0] : frame_bounds(scene_->loose_bounds());
    settings_["size"] = std::to_string(size_.width) + "x" + std::to_string(size_.height);
    const Focus focus = find_focus(context, camera);
    // Small frames are drawn several at once.
    constexpr size_t pixels_at_once = 4 << 20;
    const size_t batch = clamped<size_t>(pixels_at_once / (size_t{size_.width} * size_.height), 1, 64);
    const std::vector<glm::dvec2> points = points_in(lens_->aperture, views_);
    drawings_ = std::vector<Drawing>(divide_up(points.size(), batch));
    for (size_t i = 0; i < drawings_.size(); ++i) {
      Cameras cameras;
      for (size_t view = i * batch; view < least((i + 1) * batch, points.size()); ++view) {
        cameras.views.push_back(through(camera, camera.size.width != 0 ? camera.size : size_, points[view], focus));
      }
      drawings_[i].prepare(context, scene_, settings_, std::move(cameras), "color");
    }
  }

  void record(simt::Stream& stream) override {
    const Array& total =
        output_.set(Array::allocate(stream, Element::f32, Meaning::color, {size_.width, size_.height, 1}, 4));
    const size_t pixels = total.count() / 4;
    for (Drawing& drawing : drawings_) {
      const Array views = drawing.record(stream);
      stream.for_each("dof.accumulate", pixels,
                      image::AccumulateViews{views.data<Aligned4>(), total.data<Aligned4>(), pixels, views.size.z,
                                             &drawing != drawings_.data(), 1 / static_cast<float>(views_)});
    }
  }

 private:
  // The cameras depend on it, so the depth at a pixel takes a frame of its own.
  Focus find_focus(const Context& context, const Camera& camera) const {
    Drawing drawing;
    simt::Stream stream(context.device.shared_from_this());
    Array depth{.size = {size_.width, size_.height, 1}};
    if (!lens_->focus_distance) {
      drawing.prepare(context, scene_, settings_, {{camera}}, "depth");
      stream.run([&] {
        depth.memory.reset();
        depth = drawing.record(stream);
      });
    }
    FindFocus finder = lens_->focus_finder(view_of(depth));
    if (finder.depth_of_pixel != nullptr) {
      context.device.copy_to_host(&finder.depth, finder.depth_of_pixel, sizeof(float));
    }
    const Focus focus = Focus::at(finder.depth, finder.focal_length, finder.gain_at_infinity);
    ThinLens::require_possible(focus);
    return focus;
  }

  Input<Scene> scene_;
  Input<Cameras> cameras_;
  Input<ThinLens> lens_;
  Size size_{1920, 1080};
  u32 views_ = 256;
  std::map<std::string, Setting> settings_;
  Output<Array> output_;
  std::vector<Drawing> drawings_;
};

const Registration<AccumulateLens> registration(
    "accumulate_lens", "True depth of field: an accumulation buffer over the aperture, through the rasterizer");

}  // namespace
}  // namespace warpline::bokeh
