// The data on a volume's edge: its density, and its light once it has one.
#pragma once

#include <variant>

#include "kernels/media/deep_shadows.h"
#include "kernels/simt/stream.h"
#include "pipelines/scene/geometry.h"

namespace warpline {

struct Volume {
  static constexpr std::string_view type_name = "volume";
  dmat4 voxels_from_world;
  media::Density density;
  shading::Light sun{};
  std::variant<media::NoShadows, media::DeepMap, media::MarchedShadows> shadows;
  std::vector<std::shared_ptr<void>> memory;

  template <class T>
  T* allocate(simt::Stream& stream, size_t count) {
    return static_cast<T*>(memory.emplace_back(stream.allocate<T>(count).memory()).get());
  }
};

}  // namespace warpline
