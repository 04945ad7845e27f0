// The shapes of a lens's opening, and the keys that describe one in a pipeline's node.
#pragma once

#include "pipelines/bokeh/kernel.h"
#include "pipelines/ports.h"

namespace warpline::bokeh {

class Aperture {
 public:
  enum class Shape : u8 { hexagon, disc, polygon, ring, anamorphic };

  explicit Aperture(Shape preset) : preset_(preset) {}

  void describe(Ports& pass);
  void check() const;
  // Whether any of its keys was given.
  bool is_given() const { return shape_ || blades_ || rotation_ || roundness_ || hole_ || squeeze_; }
  Shape shape() const { return shape_.value_or(preset_); }

  // The least radius at which the outline holds an offset. As in an image, y is down.
  double gauge(glm::dvec2 offset) const;
  // Whether it looks the same upside down.
  bool is_symmetric() const { return blades() % 2 == 0; }
  // Whether its left is the mirror image of its right.
  bool is_mirrored() const { return is_symmetric() && rotation_.value_or(0) == 0; }

  // The share of each pixel that it covers, normalised.
  Kernel kernel(double radius) const;

 private:
  // 0 for a round shape.
  int blades() const;
  double squeeze() const { return squeeze_.value_or(shape() == Shape::anamorphic ? 2 : 1); }
  double coverage(glm::dvec2 pixel, double radius) const;

  Shape preset_;
  std::optional<Shape> shape_;
  std::optional<double> blades_, rotation_, roundness_, hole_, squeeze_;
};

}  // namespace warpline::bokeh
