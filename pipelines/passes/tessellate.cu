// The passes that expand geometry on the device: curved and displaced patches, and strands.
#include <utility>

#include "kernels/simt/algorithms.h"
#include "kernels/tessellation/masks.h"
#include "pipelines/passes/raster_pass.h"
#include "pipelines/raster/capacity.h"
#include "pipelines/raster/key_stage.h"
#include "pipelines/screen/images.h"
#include "pipelines/tessellation/shade.h"
#include "pipelines/tessellation/sources.h"
#include "pipelines/zeros.h"

namespace warpline {
namespace {

using namespace tessellation;

Lookout lookout_of(const Sight& sight) {
  const dmat4 turn{glm::dmat3(sight.view_from_world)};
  const dmat4 rows = glm::transpose(sight.projection * turn);
  const dvec3 backwards = glm::normalize(dvec3(glm::inverse(turn)[2]));
  Lookout lookout{.clip_from_eye = glm::transpose(rows),
                  .pixels = static_cast<float>(std::abs(sight.projection[1][1]) * sight.size.height / 2),
                  .parallel_view = sight.projection[2][3] == 0 ? backwards : dvec3(0)};
  const dvec4 sides[] = {rows[3] + rows[0], rows[3] - rows[0], rows[3] + rows[1],
                         rows[3] - rows[1], rows[3] - rows[2], rows[2]};
  for (size_t i = 0; i < std::size(sides); ++i) {
    const double length = glm::length(dvec3(sides[i]));
    lookout.sides[i] = length > 0 ? sides[i] / length : dvec4(0);
  }
  return lookout;
}

class StripPass : public RasterPass {
 public:
  void check() const override {
    RasterPass::check();
    if (levels_.least > levels_.most) throw std::invalid_argument("'min_level' must not exceed 'max_level'");
  }

 protected:
  void describe_inputs(Ports& pass, const std::string& mesh, const std::string& level) {
    pass.input("mesh", scene_, mesh);
    pass.input("camera", cameras_, "one; without it, one frames the mesh", Need::optional);
    pass.input("onto", backdrop_, "an earlier frame of the same size, with one sample", Need::optional);
    pass.param("size", options_.size, "of the frame, in pixels");
    pass.param("time", options_.time, Range{}, "in seconds");
    pass.param("min_level", levels_.least, Range{1, max_level}, "the fewest segments of " + level);
    pass.param("max_level", levels_.most, Range{1, max_level}, "and the most");
  }

  void describe_outputs(Ports& pass, const std::string& source) {
    describe_look(pass);
    pass.param("wireframe", wireframe_, "darken the triangles' edges");
    pass.output("color", color_, "linear, premultiplied RGBA");
    pass.output("ids", ids_, "the index of the " + source + ", or -1");
    pass.output("depth", depth_, "distance along the view axis, or 0");
    pass.output("normal", normal_, "in world space");
    pass.output("frame", frame_, "depth and colour, for a later pass to go on with");
    pass.output("counters", counters_, "how many were not culled, and their triangles");
    pass.output("vertices", vertices_,
                "(N, 4): world positions, and 1 or -1 where a counter-clockwise or clockwise triangle starts");
  }

  void prepare_list(const Context& context) {
    if (cameras_ && cameras_->views.size() > 1) throw std::runtime_error("'camera' must be a single one");
    options_.shaded = color_.wanted || frame_.wanted || normal_.wanted;
    build_draw_list(context);
    const Bounds bounds = scene_->loose_bounds();
    scene_size_ = bounds.empty() ? 1 : glm::distance(bounds.low, bounds.high);
  }

  template <class Domain>
  void draw(simt::Stream& stream, const Domain& domain, u32 sources) {
    const auto offsets = stream.allocate<u32>(sources + size_t{1}), units = stream.allocate<u32>(units_.size() + 1);
    const auto status = stream.allocate<Runs::Status>(1);
    const bool masks = Domain::has_cutouts && list_.has_cutouts();
    const auto masked_units = stream.allocate<u32>(masks ? units_.size() : 0);
    const Runs runs{offsets.data(), units.data(), masked_units.data(), status.data(), sources, units_.size()};
    stream.for_each("tessellation.hull", offsets.size(), Hull<Domain>{domain, runs});
    simt::exclusive_sum(stream, "tessellation.scan", runs.offsets, runs.offsets, sources + 1);
    stream.for_each("tessellation.scan", std::max(offsets.size(), units.size()), IndexUnits{runs});
    stream.check(status, [this](const std::vector<Runs::Status>& seen) { return accept(seen[0]); });

    raster::Frame frame = domain.frame;
    const auto cull = static_cast<raster::Cull>(options_.cull);
    frame.draws = stream.parameters(std::vector<raster::Draw>{{.cull = cull}, {.cull = cull, .cutout = true}});
    frame.cluster_count = runs.unit_capacity;
    frame.clusters_per_view = 0;
    const auto keys = stream.allocate<raster::DepthKey>(frame.pixel_count());
    const auto expand = [&](raster::Batch batch, const raster::Queues& queues, raster::DirectTarget direct) {
      using Kernel = ExpandStrips<Domain>;
      stream.launch("tessellation.expand", divide_up(batch.units, Kernel::threads / simt::warp_size),
                    Kernel{{frame, batch, queues, direct}, domain, runs});
    };
    if (!masks) {
      rasterizer_.draw_visibility(stream, frame, keys.data(), false, expand, key_stage(stream, frame, keys.data()));
    } else if constexpr (Domain::has_cutouts) {
      const MaskedStripTarget<Domain> target{{keys.data(), {}, {domain.shader.scene, false}}, domain, runs};
      rasterizer_.draw_visibility(stream, frame, keys.data(), false, expand,
                                  fine_stage(stream, "raster.fine", frame, target));
      stream.launch_resident("tessellation.masks", runs.unit_capacity, DrawSmallMasked<Domain>{target});
    }
    resolve(stream, domain, runs, keys);
    list(stream, domain, runs);
  }

  LevelRange levels_;
  double scene_size_ = 1;

 private:
  bool accept(Runs::Status status) {
    if (status.too_many != 0) {
      throw std::runtime_error("tessellation may make at most 2^31 vertices; lower 'max_level'");
    }
    const bool listed = std::exchange(last_slots_, status.slots) == status.slots || !vertices_.wanted;
    return units_.accept(divide_up(status.slots, unit_slots)) && listed;
  }

  template <class Domain>
  void resolve(simt::Stream& stream, const Domain& domain, const Runs& runs,
               const simt::Buffer<raster::DepthKey>& keys) {
    const uvec3 size = domain.frame.size;
    const Framebuffer backdrop = backdrop_for(domain.frame);
    const Array& color =
        color_.set(Array::allocate(stream, Element::f32, Meaning::color, size, color_.wanted || frame_.wanted ? 4 : 0));
    if (options_.shaded) {
      shade_strips(stream, domain, runs,
                   {keys.data(), backdrop.keys.data(), backdrop.colors.data(), color.data<Aligned4>(),
                    allocate_if_wanted<vec3>(stream, normal_, Meaning::direction, size), premultiplied_background(),
                    wireframe_});
    }
    if (ids_.wanted || depth_.wanted || (frame_.wanted && backdrop_)) {
      stream.for_each_pixel("resolve.ids", size,
                            ResolveStripIds{domain.frame, runs, keys.data(), backdrop.keys.data(),
                                            allocate_if_wanted<i32>(stream, ids_, Meaning::ids, size),
                                            allocate_if_wanted<float>(stream, depth_, Meaning::distance, size)});
    }
    frame_.set({.size = size, .keys = keys, .stencils = backdrop.stencils, .colors = {color.memory, keys.size()}});
  }

  template <class Domain>
  void list(simt::Stream& stream, const Domain& domain, const Runs& runs) {
    if (counters_.wanted) {
      const auto totals = allocate_zeros<u64>(stream, "tessellation.count", 2);
      counters_.set({Element::i64, Meaning::count, {2, 1, 1}, 1, totals.memory(), {"kept", "triangles"}});
      stream.for_each("tessellation.count", runs.sources, CountTriangles<Domain>{domain, runs, totals.data()});
    }
    if (vertices_.wanted) {
      auto* vertices =
          vertices_.set(Array::allocate(stream, Array::list(Element::f32, last_slots_, 4))).data<Aligned4>();
      const vec3 eye(glm::inverse(list_.sights()[0].view_from_world)[3]);
      stream.for_each("tessellation.list", last_slots_, ListVertices<Domain>{domain, runs, eye, vertices});
    }
  }

  bool wireframe_ = false;
  Output<Array> color_, ids_, depth_, normal_, counters_, vertices_;
  Output<Framebuffer> frame_;
  Rasterizer rasterizer_;
  Capacity units_{64};
  u32 last_slots_ = 0;
};

class Tessellate final : public StripPass {
 public:
  void describe(Ports& pass) override {
    describe_inputs(pass, "each triangle is a patch; lines and points are left out", "an edge");
    pass.input("displacement", map_, "heights in the first channel, for the meshes that have texture coordinates",
               Need::optional);
    pass.param("edge_pixels", edge_pixels_, Range{1e-3, 1e6}, "edges are cut until they are about this long");
    pass.param("phong", phong_, Range{0, 1}, "how far patches curve towards their normals; 0 keeps them flat");
    pass.param("height", height_, Range{-1e30, 1e30},
               "in the world, of a displacement of 1; by default a hundredth of the mesh's diagonal");
    pass.param("midlevel", midlevel_, Range{-1e30, 1e30}, "the displacement that leaves a surface where it is");
    pass.param("repeat", repeat_, {1, 2}, "how often the map repeats across the texture coordinates");
    pass.param("select", options_.selection, {"all", "opaque", "blended"},
               "the materials to draw; opaque includes masked");
    pass.param("cull", options_.cull, {"none", "back", "front"}, "the faces to leave out");
    pass.param("alpha_masks", options_.alpha_masks, "let masked materials cut holes");
    describe_outputs(pass, "patch, as `rasterize` counts triangles");
  }

  void prepare(const Context& context) override {
    prepare_list(context);
    store_.update(context.device, list_);
    of_draws_.clear();
    for (const Instance* instance : list_.instances()) {
      const bool displaced = map_ && context.residency.mesh(instance->geometry)->view.uvs != nullptr;
      of_draws_.push_back({store_.of(*instance).data(), static_cast<u32>(store_.of(*instance).size()),
                           displaced ? static_cast<float>(height_.value_or(scene_size_ / 100)) : 0});
    }
  }

  void record(simt::Stream& stream) override {
    const u32 sources = list_.empty() ? 0 : list_.id_count();
    const auto chosen = stream.allocate<Patches::Chosen>(sources);
    const HeightMap map = height_map();
    const auto ranges =
        map_ ? build_pyramid<image::Aligned2>(stream, "tessellation.range", map.size, map, image::JoinRange{})
             : HeldPyramid<image::Aligned2>{};
    const Patches patches{list_.frame(stream),
                          {list_.tables(stream), lit_, shading::AlphaUse::ignored},
                          lookout_of(list_.sights()[0]),
                          stream.parameters(of_draws_),
                          chosen.data(),
                          levels_,
                          edge_pixels_,
                          phong_,
                          map,
                          ranges.level(ranges.top).data};
    draw(stream, patches, sources);
  }

 private:
  HeightMap height_map() const {
    if (!map_) return {};
    if (map_->element != Element::f32 || !map_->is_image() || map_->size.z != 1 || map_->count() == 0 ||
        map_->channels > 4 || greatest(map_->size.x, map_->size.y) > raster::max_frame_side) {
      throw std::runtime_error(
          "'displacement' must be one image of floats, with at most 32768 pixels a side and 4 channels");
    }
    return {map_->data<float>(), ivec2(map_->size), map_->channels, vec2(repeat_.front(), repeat_.back()), midlevel_};
  }

  Input<Array> map_;
  float edge_pixels_ = 4, phong_ = 0.75F, midlevel_ = 0.5F;
  std::optional<double> height_;
  Numbers repeat_{1};
  PatchStore store_;
  std::vector<Patches::OfDraw> of_draws_;
};

class GrowStrands final : public StripPass {
 public:
  void describe(Ports& pass) override {
    describe_inputs(pass, "strands grow from its triangles, which this pass does not draw", "a strand");
    pass.param("kind", style_.kind, {"hair", "grass"}, "hair is round, and a blade of grass is flat");
    pass.param("count", count_, Range{0, 1 << 26}, "of strands");
    pass.param("seed", seed_, Range{0, 1e9}, "of their places and shapes");
    pass.param("length", length_, Range{1e-30, 1e30}, "of the longest; by default a twentieth of the mesh's diagonal");
    pass.param("width", width_, Range{0, 1e30}, "at the root; by default 1/80 of the length, or 1/20 for grass");
    pass.param("variation", style_.variation, Range{0, 1}, "the share of the length that a strand may lack");
    pass.param("scatter", style_.scatter, Range{0, 100}, "how far they lean at random");
    pass.param("gravity", gravity_, "bends their upper halves; a length of 1 is as strong as their stiffness");
    pass.param("wind", wind_, "bends them likewise, in gusts that pass once in two seconds");
    pass.param("tolerance", tolerance_, Range{1e-3, 1e6}, "how many pixels the segments may stray from the curve");
    pass.color("root_color", root_color_, "linear");
    pass.color("tip_color", tip_color_, "linear");
    describe_outputs(pass, "strand");
  }

  void prepare(const Context& context) override {
    prepare_list(context);
    store_.update(context.device, *scene_, list_, count_, seed_, wind_);
    const double length = length_.value_or(scene_size_ / 20);
    style_.length = static_cast<float>(length);
    style_.width = static_cast<float>(width_.value_or(length / (style_.kind == StrandKind::hair ? 80 : 20)));
    style_.gravity = gravity_;
    style_.wind = wind_;
    style_.root_color = root_color_;
    style_.tip_color = tip_color_;
  }

  void record(simt::Stream& stream) override {
    const auto curves = stream.allocate<Strands::Curve>(store_.roots().size());
    const Strands strands{list_.frame(stream),
                          list_.tables(stream),
                          lookout_of(list_.sights()[0]),
                          store_.roots().data(),
                          curves.data(),
                          levels_,
                          tolerance_,
                          style_,
                          static_cast<float>(glm::fract(options_.time / 2)),
                          seed_,
                          lit_};
    draw(stream, strands, curves.size());
  }

 private:
  StrandStyle style_;
  u32 count_ = 100'000, seed_ = 0;
  std::optional<double> length_, width_;
  dvec3 gravity_{0, -0.8, 0}, wind_{0};
  float tolerance_ = 0.25F;
  vec4 root_color_{0.2F, 0.08F, 0.03F, 1}, tip_color_{0.75F, 0.45F, 0.2F, 1};
  RootStore store_;
};

const Registration<Tessellate> tessellate(
    "tessellate", "Adaptive, crack-free Phong tessellation and displacement, expanded straight into triangle setup");
const Registration<GrowStrands> strands("strands", "Hair or grass on a mesh, as adaptively tessellated Bezier ribbons");

}  // namespace
}  // namespace warpline
