#include "pipelines/bokeh/aperture.h"

#include <array>
#include <numbers>

namespace warpline::bokeh {
namespace {

using std::numbers::pi;

// Below this, a height in whole pixels would distort it, and direct convolution is as quick.
constexpr double least_stepped_radius = 7;

Kernel stepped_hexagon(double radius) {
  Hexagon hexagon{.steps = static_cast<i32>(std::lround((radius * std::numbers::sqrt3 / 2 - 1) / 2)),
                  .whole = static_cast<i32>(std::floor(radius - 0.5))};
  hexagon.edge = static_cast<float>(radius - 0.5 - hexagon.whole);
  const auto even_row = [&](i32 x, i32 y) {
    const i32 step = std::abs(y) / 2, beyond = std::abs(x) + step - hexagon.whole;
    return step > hexagon.steps || beyond > 1 ? 0.0 : beyond == 1 ? hexagon.edge : 1.0;
  };
  const auto reach = static_cast<i32>(std::ceil(radius - 0.5));
  std::vector<double> weights;
  for (i32 y = -reach; y <= reach; ++y) {
    for (i32 x = -reach; x <= reach; ++x) {
      weights.push_back(y % 2 == 0 ? even_row(x, y) : (even_row(x, y - 1) + even_row(x, y + 1)) / 2);
    }
  }
  Kernel kernel = Kernel::normalised(ivec2(2 * reach + 1), 1, weights);
  hexagon.scale = kernel.at(ivec2(reach), 0);
  kernel.hexagon = hexagon;
  return kernel;
}

}  // namespace

void Aperture::describe(Ports& pass) {
  static constexpr std::array<std::string_view, 5> names{"hexagon", "disc", "polygon", "ring", "anamorphic"};
  pass.add("aperture", "hexagon|disc|polygon|ring|anamorphic", "the shape of the lens's opening",
           std::string(names[static_cast<size_t>(preset_)]),
           [this](const Setting& given) { shape_ = static_cast<Shape>(given.as_choice(names)); });
  pass.add("blades", "integer", "of a polygon; 6 if not given", {},
           [this](const Setting& given) { blades_ = given.as_number({3, 64}, true); });
  pass.param("rotation_deg", rotation_, Range{-360, 360}, "anticlockwise; at 0, a corner points right");
  pass.param("roundness", roundness_, Range{0, 1}, "of the blades: 0 is straight, and 1 makes a disc");
  pass.param("hole", hole_, Range{0, 0.95}, "a ring's inner radius, as a share of its outer; 0.5 if not given");
  pass.param("squeeze", squeeze_, Range{1, 8}, "divides the width; 2 for anamorphic, and 1 for the others");
}

void Aperture::check() const {
  if (blades_ && shape() != Shape::polygon) throw std::invalid_argument("'blades' needs the aperture 'polygon'");
  if (hole_ && shape() != Shape::ring) throw std::invalid_argument("'hole' needs the aperture 'ring'");
  if (roundness_ && blades() == 0) throw std::invalid_argument("'roundness' needs the aperture 'polygon' or 'hexagon'");
}

int Aperture::blades() const {
  return shape() == Shape::hexagon || shape() == Shape::polygon ? static_cast<int>(blades_.value_or(6)) : 0;
}

double Aperture::gauge(glm::dvec2 offset) const {
  const double turn = glm::radians(rotation_.value_or(0));
  // A polygon turns behind the squeezing glass. An oval has nothing else to turn.
  if (blades() == 0) {
    const double c = std::cos(turn), s = std::sin(turn);
    return std::hypot((c * offset.x - s * offset.y) * squeeze(), s * offset.x + c * offset.y);
  }
  offset.x *= squeeze();
  const double half_sector = pi / blades();
  const double from_middle = std::remainder(std::atan2(-offset.y, offset.x) - turn - half_sector, 2 * half_sector);
  return glm::length(offset) / std::lerp(std::cos(half_sector) / std::cos(from_middle), 1.0, roundness_.value_or(0));
}

double Aperture::coverage(glm::dvec2 pixel, double radius) const {
  constexpr int samples = 16;
  // No gauge changes faster than a triangle's, which is by 2 in a pixel.
  const double distance = gauge(pixel) - radius;
  if (std::abs(distance) > 1.6 * squeeze()) return distance < 0 ? 1 : 0;
  double sum = 0;
  for (int i = 0; i < samples * samples; ++i) {
    const glm::dvec2 offset = (glm::dvec2(ivec2(i % samples, i / samples)) + 0.5) / double{samples} - 0.5;
    sum += std::clamp(0.5 + (radius - gauge(pixel + offset)) * samples, 0.0, 1.0);
  }
  return sum / (samples * samples);
}

Kernel Aperture::kernel(double radius) const {
  if (radius <= 0.5) return {};
  const bool plain = rotation_.value_or(0) == 0 && roundness_.value_or(0) == 0 && squeeze() == 1;
  if (shape() == Shape::hexagon && plain && radius >= least_stepped_radius) return stepped_hexagon(radius);
  const auto reach = static_cast<i32>(std::ceil(radius - 0.5));
  const double hole = shape() == Shape::ring ? radius * hole_.value_or(0.5) : 0;
  std::vector<double> weights;
  for (i32 y = -reach; y <= reach; ++y) {
    for (i32 x = -reach; x <= reach; ++x) {
      const double share = coverage({x, y}, radius) - (hole > 0 ? coverage({x, y}, hole) : 0);
      weights.push_back(share > 1e-4 ? share : 0);
    }
  }
  return Kernel::normalised(ivec2(2 * reach + 1), 1, weights);
}

}  // namespace warpline::bokeh
