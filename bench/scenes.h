// What the benchmarks draw. A name that ends in "16" is its scene after two rounds of midpoint subdivision.
#pragma once

#include "pipelines/array.h"
#include "pipelines/scene/scene.h"

namespace warpline::bench {

struct Subject {
  Scene scene;
  Cameras cameras;
};

class Subjects {
 public:
  // With an empty path, the scenes are procedural and seeded.
  explicit Subjects(std::filesystem::path data) : data_(std::move(data)) {}

  std::vector<std::string> names() const;
  std::vector<std::filesystem::path> files() const;
  std::string orbited() const { return data_.empty() ? "knot" : "bunny"; }

  // Also gives the procedural and the odd scenes. Keeps the last one, as its cases follow one another.
  const Subject& get(const std::string& name);
  // Its camera, carried around the vertical through the middle of the scene.
  Subject orbit(const std::string& name, u32 views);

 private:
  Subject load(const std::string& name) const;

  std::filesystem::path data_;
  std::string loaded_name_;
  Subject loaded_;
};

// One seeded colour for each primitive.
Array random_colors(simt::Device& device, const Scene& scene);

}  // namespace warpline::bench
