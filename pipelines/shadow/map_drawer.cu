#include <utility>

#include "kernels/shadow/sample_distribution.h"
#include "kernels/shadow/tints.h"
#include "kernels/simt/fill.h"
#include "pipelines/raster/rasterizer.h"
#include "pipelines/shadow/map_drawer.h"

namespace warpline::shadow {
namespace {

bool is_on_device(const Instance& instance) { return instance.geometry->on_device != nullptr; }

Scene part_of(Scene scene, bool moving) {
  const std::vector<bool> moves = scene.moving_nodes();
  std::erase_if(scene.instances,
                [&](const Instance& instance) { return (moves[instance.node] || is_on_device(instance)) != moving; });
  return scene;
}

shading::SceneTables tables_for_masks(simt::Stream& stream, const DrawList& list) {
  return list.has_cutouts() ? list.tables(stream) : shading::SceneTables{};
}

}  // namespace

MapDrawer::MapDrawer() : tint_drawer_(std::make_shared<Rasterizer>()) {}

void MapDrawer::prepare(Residency& residency, const Scene& scene, const MapOptions& options) {
  residency_ = &residency;
  scene_ = &scene;
  options_ = options;
  planned_for_.reset();
}

DrawList MapDrawer::list_of(const Scene& scene, std::span<const Camera> cameras, double time,
                            Selection selection) const {
  if (cameras.empty()) return {};
  const auto side = static_cast<u32>(options_.resolution);
  const bool blended = selection == Selection::blended;
  return {*residency_,
          scene,
          {{cameras.begin(), cameras.end()}},
          {.size = {side, side},
           .selection = selection,
           .layout = blended ? Layout::input_order : Layout::spatial,
           .time = time,
           .shaded = blended,
           .uses_placements = blended,
           .anisotropy = 1}};
}

void MapDrawer::plan(const GBuffer& gbuffer) {
  const LitScene lit(*scene_, options_.light, gbuffer.time);
  layout_ = lay_out_maps(lit, gbuffer, options_);
  const std::span<const Camera> all = layout_.cameras, cached = all.last(layout_.cached);
  fresh_ = list_of(*scene_, all.first(all.size() - cached.size()), gbuffer.time, Selection::opaque);
  blended_ = list_of(*scene_, all.first(options_.translucent ? all.size() : 0), gbuffer.time, Selection::blended);
  if (cached.empty()) return;

  const Scene still = part_of(*scene_, false);
  still_ = list_of(still, cached, gbuffer.time, Selection::opaque);
  moving_ = list_of(part_of(*scene_, true), cached, gbuffer.time, Selection::opaque);
  StillView view{still_.sights(), {}};
  for (const Instance& instance : still.instances) {
    const Material& material = still.materials[instance.material];
    view.casters.push_back({instance.geometry, world_from_object(instance, lit.nodes), material.base_color_map,
                            material.alpha_mode, material.base_color.a, material.alpha_cutoff});
  }
  still_view_ = std::make_shared<const StillView>(std::move(view));
}

simt::Buffer<Cascade> MapDrawer::fit_to_samples(simt::Stream& stream, const GBuffer& gbuffer) const {
  const u32 parts = layout_.maps.count;
  const auto extents = stream.allocate<Extent>(parts + 1);
  const auto cascades = stream.allocate<Cascade>(parts);
  Extent* depths = extents.data() + parts;
  const auto bound = [&](u32 count, const Extent* known, Extent* found) {
    const float reach = options_.distance > 0 ? static_cast<float>(options_.distance) : 3e38F;
    const BoundSamples kernel{gbuffer.surfaces, layout_.maps.light_from_view, reach, count, known, found};
    stream.launch("shadow.fit.bound", kernel.blocks().x * kernel.blocks().y, kernel);
  };
  stream.for_each("shadow.fit.clear", extents.size(), simt::Fill<Extent>{extents.data()});
  bound(1, nullptr, depths);
  bound(parts, depths, extents.data());
  stream.for_each("shadow.fit.cascades", parts,
                  FitCascades{extents.data(), layout_.cascades[0], static_cast<float>(options_.resolution),
                              options_.margin, cascades.data()});
  return cascades;
}

void MapDrawer::draw_cached(simt::Stream& stream, raster::DepthKey* keys, const ShadowMaps* previous,
                            ShadowMaps& made) {
  const size_t texels = size_t{layout_.cached} * options_.resolution * options_.resolution;
  made.kept_view = still_view_;
  made.reused = previous != nullptr && previous->kept_view && *previous->kept_view == *still_view_;
  made.kept_keys = made.reused ? previous->kept_keys : stream.allocate<raster::DepthKey>(texels);
  if (!made.reused) {
    still_drawer_.draw(stream, still_, still_.frame(stream), tables_for_masks(stream, still_), made.kept_keys.data());
  }
  if (!moving_.empty()) {
    moving_drawer_.draw(stream, moving_, moving_.frame(stream), tables_for_masks(stream, moving_), keys);
  }
  stream.for_each("shadow.restore", texels, RestoreKept{made.kept_keys.data(), keys, !moving_.empty()});
}

void MapDrawer::draw_tints(simt::Stream& stream, const raster::Frame& frame, ShadowMaps& made) {
  const auto tints = stream.allocate<Aligned4>(frame.pixel_count());
  const shading::SceneTables scene = blended_.tables(stream);
  const raster::ProgramTarget<false, true, TintProgram> target{
      {.vertex = {scene},
       .fragment = {scene},
       .colors = {.samples = tints.data()},
       .depth_stencil = {.depth_write = false, .keys = {.backdrop = made.maps.keys}}}};
  // Most tiles have no translucent caster, and fine raster would be slow to clear them.
  stream.for_each("shadow.tints.clear", tints.size(), simt::Fill<Aligned4>{tints.data(), {vec4(1)}});
  const FineStage fine = fine_stage(stream, "shadow.tints", frame, target);
  tint_drawer_->tile(stream, frame, Order::input)
      .for_each_batch([&](const raster::Queues& queues, bool /*resumes*/, ScratchPlan::Load expected) {
        fine(queues, true, expected);
      });
  made.maps.tints = tints.data();
  made.memory.push_back(tints.memory());
}

ShadowMaps MapDrawer::draw(simt::Stream& stream, const GBuffer& gbuffer, const ShadowMaps* previous) {
  if (const std::pair wanted(gbuffer.sight, gbuffer.time); planned_for_ != wanted) {
    plan(gbuffer);
    planned_for_ = wanted;
  }
  const bool parallel = !layout_.cascades.empty(), fitted = parallel && options_.fit == Fit::samples;
  // Unless they need its pixels, or a mesh that a launch makes, maps are drawn beside the G-buffer.
  const simt::Frontier inputs = stream.frontier();
  if (!fitted && std::ranges::none_of(scene_->instances, is_on_device)) stream.frontier().clear();

  ShadowMaps made{layout_.maps};
  const size_t texels = static_cast<size_t>(options_.resolution) * options_.resolution;
  const auto keys = stream.allocate<raster::DepthKey>(texels * made.maps.count);
  const auto cascades = fitted ? fit_to_samples(stream, gbuffer) : simt::Buffer<Cascade>{};
  made.maps.keys = keys.data();
  if (parallel) made.maps.cascades = fitted ? cascades.data() : stream.parameters(layout_.cascades);
  made.memory = {keys.memory(), cascades.memory()};
  const auto frame_of = [&](const DrawList& list) {
    raster::Frame frame = list.frame(stream);
    if (!fitted) return frame;
    const auto draws = stream.allocate<raster::Draw>(frame.draw_count);
    stream.for_each("shadow.fit.crop", draws.size(),
                    CropDraws{frame, layout_.cascades[0], cascades.data(), draws.data()});
    made.memory.push_back(draws.memory());
    frame.draws = draws.data();
    return frame;
  };

  const simt::Frontier start = stream.frontier();
  const u32 fresh = made.maps.count - layout_.cached;
  if (fresh != 0) fresh_drawer_.draw(stream, fresh_, frame_of(fresh_), tables_for_masks(stream, fresh_), keys.data());
  if (layout_.cached != 0) {
    const simt::Frontier drawn = std::exchange(stream.frontier(), start);
    draw_cached(stream, keys.data() + fresh * texels, previous, made);
    simt::merge_into(stream.frontier(), drawn);
  }
  if (!blended_.empty()) draw_tints(stream, frame_of(blended_), made);
  simt::merge_into(stream.frontier(), inputs);
  return made;
}

}  // namespace warpline::shadow
