// A scene's lights on the device, in groups of neighbours.
#pragma once

#include "kernels/lighting/light_tiles.h"
#include "pipelines/pass.h"
#include "pipelines/scene/scene.h"
#include "pipelines/screen/gbuffer.h"

namespace warpline {

class LightTable {
 public:
  static constexpr std::string_view type_name = "lights";

  LightTable(simt::Device& device, const Scene& scene);

  // Valid for the frame that is being recorded. Only if a light moves is there any work to do.
  lighting::Lights at(simt::Stream& stream, double time) const;
  // Where their positions start, in the world.
  dvec3 origin() const { return origin_; }

 private:
  dvec3 origin_{0};
  lighting::Lights still_{};
  std::vector<std::shared_ptr<void>> memory_;
  std::shared_ptr<const Scene> moving_;
};

}  // namespace warpline
