// Particles are two arrays of the shape (N, 4): `spheres` and `colors`. These passes make, light and draw them.
#include "kernels/media/opacity.h"
#include "kernels/media/plume.h"
#include "pipelines/media/layer.h"
#include "pipelines/media/splatter.h"
#include "pipelines/media/surroundings.h"

namespace warpline {
namespace {

constexpr u32 most_particles = 1 << 28;

Aligned4* allocate_rows(simt::Stream& stream, Output<Array>& output, u32 count) {
  return output.set(Array::allocate(stream, Array::list(Element::f32, count, 4))).data<Aligned4>();
}

struct ParticleInputs {
  Input<Array> spheres, colors;

  void describe(Ports& pass) {
    pass.input("spheres", spheres, "(N, 4): each particle's centre and radius");
    pass.input("colors", colors, "(N, 4): its linear colour, and its opacity at the centre");
  }

  media::Particles view() const {
    const std::vector<size_t> shape = spheres->shape();
    if (shape.size() != 2 || shape[1] != 4 || shape[0] > most_particles || colors->shape() != shape ||
        spheres->element != Element::f32 || colors->element != Element::f32) {
      throw std::runtime_error("'spheres' and 'colors' must both be floats of the shape (N, 4), with N at most 2^28");
    }
    return {spheres->data<Aligned4>(), colors->data<Aligned4>(), static_cast<u32>(shape[0])};
  }
};

class EmitParticles final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.input("within", scene_, "a mesh to stand in the middle of; by default the cube from -1 to 1", Need::optional);
    pass.param("count", count_, Range{0, most_particles}, "more are smaller and fainter");
    pass.param("radius", radius_, Range{1e-3, 1e3}, "multiplies the radius that suits their number");
    pass.color("color", color_, "linear; alpha multiplies the opacity that suits their number and radius");
    pass.param("time", time_, Range{}, "in seconds; a puff lives for 8");
    pass.param("seed", seed_, Range{0, 1e9}, "of the plume's shape");
    pass.output("spheres", spheres_, "(N, 4): centre and radius");
    pass.output("colors", colors_, "(N, 4): colour and opacity");
  }

  void prepare(const Context& /*context*/) override { room_ = room_in(scene_ ? *scene_ : Scene{}); }

  void record(simt::Stream& stream) override {
    const auto height = static_cast<float>(room_.high.y - room_.low.y);
    const float spacing = 1 / std::cbrt(static_cast<float>(greatest(count_, 1U)));
    const float opacity = color_.a * least(4 * spacing / (radius_ * radius_), 0.9F);
    stream.for_each("particles.emit", count_,
                    media::EmitPlume{{room_.centre().x, room_.low.y, room_.centre().z},
                                     height,
                                     1.1F * radius_ * spacing * height,
                                     {vec3(color_), opacity},
                                     static_cast<float>(glm::fract(time_ / 8)),
                                     seed_,
                                     allocate_rows(stream, spheres_, count_),
                                     allocate_rows(stream, colors_, count_)});
  }

 private:
  Input<Scene> scene_;
  u32 count_ = 1'000'000, seed_ = 0;
  float radius_ = 1;
  vec4 color_{0.8F, 0.78F, 0.75F, 1};
  double time_ = 0;
  Output<Array> spheres_, colors_;
  Bounds room_;
};

class LightParticles final : public MediumShadowPass {
 public:
  void describe(Ports& pass) override {
    particles_.describe(pass);
    describe_light(pass);
    pass.param("method", method_, {"fourier", "exact"}, "a Fourier opacity map, or every fragment in order");
    pass.param("harmonics", harmonics_, Range{0, 31},
               "of the series, which has twice as many coefficients and one more");
    pass.param("map_size", side_, Range{8, 4096}, "texels along a side of the map");
    pass.color("sky", sky_, "light that reaches every particle");
    pass.output("colors", colors_, "(N, 4): lit");
    pass.output("transmittance", transmittances_, "(N): the share of the light that reaches each particle");
    describe_shadow(pass);
  }

  void prepare(const Context& /*context*/) override { sun_ = sun(); }

  void record(simt::Stream& stream) override {
    const media::Particles particles = particles_.view();
    const auto box = allocate_zeros<raster::MeshSurvey>(stream, "particles.bound", 1);
    media::OpacityMap map{{glm::transpose(sampling::basis_about(sun_.direction)), box.data(), side_}};
    const u32 blocks =
        least(divide_up(particles.count, media::BoundParticles::threads), 2 * stream.device().processors());
    stream.launch("particles.bound", blocks, media::BoundParticles{particles, map.frame.light_from_world, box.data()});
    const Splats splats = Splats::make(stream, particles.count, method_ == Method::exact, [&](media::KeyedSplats out) {
      stream.for_each("particles.bound", particles.count, media::ProjectToLight{particles, map.frame, out});
    });
    const TiledSplats tiled = splatter_.tile(stream, "particles.map_bin", map.frame.lattice(), splats);
    const auto memory = method_ == Method::exact ? mark_lists(stream, tiled, particles.colors, map)
                                                 : sum_series(stream, tiled, particles.colors, map);
    const Array& transmittances =
        transmittances_.set(Array::allocate(stream, Array::list(Element::f32, particles.count)));
    const media::ParticleLighting lighting{particles,
                                           map,
                                           sun_.intensity,
                                           sky_,
                                           allocate_rows(stream, colors_, particles.count),
                                           transmittances.data<float>()};
    if (method_ == Method::exact) {
      stream.for_each("particles.light", particles.count, media::LightExactly{lighting});
    } else {
      stream.launch("particles.light", divide_up(particles.count, media::LightBySeries::threads),
                    media::LightBySeries{lighting});
    }
    shadow_surfaces(stream, "particles.shadow", dmat4(1), map);
  }

 private:
  // These two fill in the map, and give its memory.
  using Memory = std::vector<std::shared_ptr<void>>;

  Memory sum_series(simt::Stream& stream, const TiledSplats& tiled, const Aligned4* colors,
                    media::OpacityMap& map) const {
    constexpr u32 each = media::Harmonics::count;
    const size_t texels = size_t{1} * side_ * side_;
    const auto series = stream.allocate<media::Coefficients>((harmonics_ / each + 1) * texels);
    for (u32 first = 0; first <= harmonics_; first += each) {
      tiled.draw(stream, "particles.map",
                 media::SumHarmonics{{series.data() + first / each * texels, ivec2(side_)}, colors, first});
    }
    map.series = series.data();
    map.last_harmonic = harmonics_;
    return {series.memory()};
  }

  static Memory mark_lists(simt::Stream& stream, const TiledSplats& tiled, const Aligned4* colors,
                           media::OpacityMap& map) {
    using media::ExactMap;
    const media::TileLists& lists = tiled.lists;
    const auto sprites = stream.allocate<ExactMap::Sprite>(lists.capacity);
    const auto distances = stream.allocate<float>(lists.capacity);
    const auto marks = stream.allocate<float>(size_t{lists.capacity} / ExactMap::span * media::Lattice::tile_pixels);
    map.exact = {lists, sprites.data(), distances.data(), marks.data()};
    stream.for_each("particles.map", lists.capacity, media::PlaceSprites{map.exact, colors});
    stream.launch("particles.map", lists.cuts(), media::MarkSpans{map.exact});
    stream.launch("particles.map", lists.lattice.tile_count(), media::CarryMarks{map.exact});
    return {sprites.memory(), distances.memory(), marks.memory()};
  }

  enum class Method : u8 { fourier, exact };
  ParticleInputs particles_;
  Method method_ = Method::fourier;
  u32 harmonics_ = 7;
  i32 side_ = 256;
  vec4 sky_{0.14F, 0.17F, 0.22F, 1};
  Output<Array> colors_, transmittances_;
  shading::Light sun_{};
  Splatter splatter_;
};

class DrawParticles final : public LayerPass {
 public:
  void describe(Ports& pass) override {
    particles_.describe(pass);
    describe_layer(pass);
    pass.param("softness", softness_, Range{0, 1e6}, "a particle fades within this many of its radii of a surface");
  }

  void record(simt::Stream& stream) override {
    const media::Particles particles = particles_.view();
    const View seen = view();
    const Splats splats = Splats::make(stream, particles.count, true, [&](media::KeyedSplats out) {
      stream.for_each(
          "particles.project", particles.count,
          media::ProjectParticles{particles, seen.world_from_view[3], glm::inverse(glm::dmat3(seen.world_from_view)),
                                  seen.viewpoint, seen.near, seen.far, out});
    });
    draw(stream, seen, [&](const media::Canvas& canvas) {
      const media::Lattice lattice{canvas.colors.size,
                                   media::pitch_of(seen.viewpoint) * static_cast<float>(canvas.step)};
      (canvas.chosen ? redrawer_ : splatter_)
          .tile(stream, "particles.bin", lattice, splats)
          .draw(stream, "particles.blend", media::BlendBillboards{canvas, particles.colors, seen.viewpoint, softness_});
    });
  }

 private:
  ParticleInputs particles_;
  float softness_ = 1;
  Splatter splatter_, redrawer_;
};

const Registration<EmitParticles> emit_particles_pass("emit_particles", "A procedural plume of smoke");
const Registration<LightParticles> light_particles_pass("light_particles",
                                                        "Particles' shadows, by a Fourier opacity map or exactly");
const Registration<DrawParticles> draw_particles_pass(
    "draw_particles",
    "Sorted soft billboards, at full resolution or with nearest-depth, bilateral or mixed upsampling");

}  // namespace
}  // namespace warpline
