// What a caller passes to a `Function`, and gets back.
#pragma once

#include <numeric>

#include "pipelines/array.h"
#include "pipelines/scene/scene.h"

namespace warpline {

enum class Scalar : u8 { boolean, i32, u32, i64, f32, f64 };

// In the order of `Element`.
inline constexpr std::array element_scalars{Scalar::f32, Scalar::i32, Scalar::i64, Scalar::u32};

// Numbers in C order without gaps. On the device, an image or a list starts at a multiple of 16 bytes.
struct Tensor {
  static constexpr std::string_view type_name = "tensor";
  Scalar scalar = Scalar::f32;
  std::vector<size_t> shape;
  const void* data = nullptr;
  bool on_host = false;
  std::shared_ptr<void> owner;  // a result's; any thread may drop it

  size_t count() const { return std::reduce(shape.begin(), shape.end(), size_t{1}, std::multiplies()); }
  size_t bytes() const {
    return count() * (scalar == Scalar::boolean ? 1 : scalar == Scalar::i64 || scalar == Scalar::f64 ? 8 : 4);
  }
};

struct MeshTensors {
  Tensor vertices;                             // (V, 3) floats
  Tensor faces;                                // (F, 3) integers; (F, 2) for lines and (F, 1) for points
  std::optional<Tensor> normals, uvs, colors;  // (V, 3), (V, 2) and (V, 4) float32
};

// The keys of a camera file, for each camera.
using CameraKeys = std::vector<std::vector<std::pair<std::string, Setting>>>;

using Value = std::variant<Setting, Tensor, MeshTensors, std::shared_ptr<const Scene>, CameraKeys>;
using Values = std::vector<std::pair<std::string, Value>>;

}  // namespace warpline
