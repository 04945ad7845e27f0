#include "kernels/shading/resolve.h"
#include "kernels/user/adapters.h"
#include "pipelines/passes/opaque_pass.h"

namespace warpline {

void OpaquePass::describe_shader(Ports& pass) {
  shader_.describe(pass, "a source file whose fragment_shader gives the colour; its Params are further keys",
                   Need::optional);
}

void OpaquePass::describe_motion(Ports& pass) {
  pass.param("frame_time", frame_time_, Range{}, "seconds since the previous frame, for motion");
  pass.input("previous_camera", previous_cameras_, "of the previous frame, for motion", Need::optional);
}

void OpaquePass::describe_outputs(Ports& pass) {
  pass.output("color", color_, "linear, premultiplied RGBA");
  pass.output("ids", ids_, "the primitive's index, or -1");
  pass.output("depth", depth_, "distance along the view axis, or 0");
  pass.output("instances", instances_, "the instance's index, or -1");
  pass.output("materials", materials_, "the material's index, or -1");
  pass.output("barycentrics", barycentrics_, "perspective-correct weights of the three corners");
  pass.output("position", position_, "in world space");
  pass.output("normal", normal_, "in world space, out of the front face");
  pass.output("uv", uv_, "texture coordinates");
  pass.output("motion", motion_, "pixels moved since the previous frame, right and down");
  pass.output("keys", keys_, "int64 for each sample: reversed depth's bits above the complement of the id");
  pass.output("frame", frame_, "depth and colour, for `draw` to go on with");
}

void OpaquePass::check() const {
  RasterPass::check();
  shader_.require("fragment_shader");
  shader_.refuse({"vertex_shader", "blend_shader", "discard", "alpha_to_coverage"},
                 "this pass shades after visibility is settled; use the pass `draw`");
}

void OpaquePass::prepare_outputs() {
  compiler_.use("#include \"kernels/shading/resolve.h\"\n", shader_.source());
  options_.shaded = wants_color();
  options_.uses_placements = wants_color() || wants_attributes() || instances_.wanted || materials_.wanted;
  options_.previous_time = options_.time - frame_time_;
  options_.attribute = attribute_.wanted ? attribute_name_ : "";
}

bool OpaquePass::wants_attributes() const {
  return barycentrics_.wanted || position_.wanted || normal_.wanted || uv_.wanted || motion_.wanted ||
         attribute_.wanted;
}

raster::DepthKey* OpaquePass::allocate_keys(simt::Stream& stream, const raster::Frame& frame) {
  // Conservative coverage reads a key before each atomic, which is slow in compressible memory.
  const auto backing = frame.sampling.conservative ? simt::Backing::plain : simt::Backing::compressible;
  const Array keys{Element::i64, Meaning::plain, frame.size, frame.sampling.samples};
  return keys_.set(Array::allocate(stream, keys, backing)).data<raster::DepthKey>();
}

void OpaquePass::resolve(simt::Stream& stream, const raster::Frame& frame, const shading::SceneTables& scene) {
  const auto* keys = keys_.get().data<raster::DepthKey>();
  if (ids_.wanted || depth_.wanted || instances_.wanted || materials_.wanted) resolve_ids(stream, frame, keys, scene);
  if (wants_attributes()) resolve_attributes(stream, frame, keys, scene);
  if (wants_color()) resolve_color(stream, frame, keys, scene);
}

void OpaquePass::resolve_ids(simt::Stream& stream, const raster::Frame& frame, const raster::DepthKey* keys,
                             const shading::SceneTables& scene) {
  stream.for_each_pixel(
      "resolve.ids", frame.size,
      shading::ResolveIds{frame, keys, scene, allocate_if_wanted<i32>(stream, ids_, Meaning::ids, frame.size),
                          allocate_if_wanted<float>(stream, depth_, Meaning::distance, frame.size),
                          allocate_if_wanted<i32>(stream, instances_, Meaning::ids, frame.size),
                          allocate_if_wanted<i32>(stream, materials_, Meaning::ids, frame.size)});
}

void OpaquePass::resolve_attributes(simt::Stream& stream, const raster::Frame& frame, const raster::DepthKey* keys,
                                    const shading::SceneTables& scene) {
  const u32 components = list_.attribute_components();
  const Array& custom = attribute_.set(Array::allocate(stream, Element::f32, Meaning::plain, frame.size, components));
  stream.for_each_pixel(
      "resolve.attributes", frame.size,
      shading::ResolveAttributes{
          frame, keys, scene, allocate_if_wanted<vec3>(stream, barycentrics_, Meaning::plain, frame.size),
          allocate_if_wanted<vec3>(stream, position_, Meaning::plain, frame.size),
          allocate_if_wanted<vec3>(stream, normal_, Meaning::direction, frame.size),
          allocate_if_wanted<vec2>(stream, uv_, Meaning::plain, frame.size),
          allocate_if_wanted<vec2>(stream, motion_, Meaning::plain, frame.size), custom.data<float>(), components});
}

void OpaquePass::resolve_color(simt::Stream& stream, const raster::Frame& frame, const raster::DepthKey* keys,
                               const shading::SceneTables& scene) {
  const Array& color = color_.set(Array::allocate(stream, Element::f32, Meaning::color, frame.size, 4));
  const auto resolve = [&]<class Shader>(const Shader& shader) {
    const shading::SampleColors<Shader> color_of{frame, keys, shader, per_sample_, premultiplied_background()};
    const shading::ResolveShaded<Shader> single{color_of, color.data<Aligned4>()};
    using Several = shading::ResolveMultisampled<Shader>;
    const Several several{color_of, color.data<Aligned4>()};
    const u32 blocks = several.blocks().x * several.blocks().y * several.blocks().z;
    if constexpr (std::is_same_v<Shader, user::FragmentShader>) {
      if (frame.sampling.samples == 1) return compiler_.for_each_pixel(stream, "resolve.color", frame.size, single);
      stream.submit("resolve.color", compiler_.entry<Several>(stream.device()), {blocks, 1, 1}, several);
    } else {
      if (frame.sampling.samples == 1) return stream.for_each_pixel("resolve.color", frame.size, single);
      stream.launch("resolve.color", blocks, several);
    }
  };
  if (shader_) {
    resolve(user::FragmentShader{{{scene, lit_, shading::AlphaUse::ignored}, shader_.values()}});
  } else {
    resolve(shading::MaterialShader{scene, lit_, shading::AlphaUse::ignored});
  }
  frame_.set({.size = frame.size,
              .samples = frame.sampling.samples,
              .keys = {keys_.get().memory, keys_.get().count()},
              .colors = {color.memory, frame.pixel_count()}});
}

}  // namespace warpline
