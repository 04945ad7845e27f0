#include "host/embed/results.h"
#include "host/embed/values.h"
#include "kernels/voxel/dense.h"
#include "pipelines/voxel/voxels.h"

namespace warpline {
namespace {

Tensor tensor_of(const Array& array, std::vector<size_t> shape) {
  return {element_scalars[static_cast<size_t>(array.element)], std::move(shape), array.memory.get(), false,
          array.memory};
}

Tensor array_tensor(simt::Stream& /*stream*/, const Array& array) { return tensor_of(array, array.shape()); }

Tensor cell_tensor(simt::Stream& stream, const Voxels& voxels) {
  const ivec3 size = voxels.grid.size;
  std::vector<size_t> shape{static_cast<size_t>(size.x), static_cast<size_t>(size.y), static_cast<size_t>(size.z)};
  if (!voxels.has_values()) {
    const auto cells = stream.allocate<voxel::Words>(divide_up(voxels.grid.voxel_count(), sizeof(voxel::Words)));
    stream.for_each("voxel.spread", cells.size(), voxel::SpreadBits{voxels.bits.view(), cells.data()});
    return {Scalar::boolean, shape, cells.data(), false, cells.memory()};
  }
  Array values = voxels.values;
  if (values.channels > 1) shape.push_back(values.channels);
  if (voxels.valued) {
    const auto cells = stream.allocate<u32>(voxels.grid.voxel_count() * values.channels);
    stream.for_each(
        "voxel.spread", cells.size(),
        voxel::SpreadValues{voxels.bits.view(), voxels.valued->view(), values.data<u32>(), voxels.valued->count,
                            values.channels, values.meaning == Meaning::ids ? ~0U : 0, cells.data()});
    values.memory = cells.memory();
  }
  return tensor_of(values, shape);
}

Tensor grid_tensor(simt::Stream& /*stream*/, const Voxels& voxels) {
  const auto numbers = std::make_shared<dvec4>(voxels.grid.origin, voxels.grid.voxel_size);
  return {Scalar::f64, {4}, numbers.get(), true, numbers};
}

template <class T>
class Result final : public Pass {
 public:
  using Convert = Tensor (*)(simt::Stream&, const T&);
  explicit Result(Convert convert) : convert_(convert) {}

  void describe(Ports& pass) override {
    pass.input("value", value_, "");
    pass.output("output", output_, "");
  }
  void record(simt::Stream& stream) override { output_.set(convert_(stream, *value_)); }

 private:
  Convert convert_;
  Input<T> value_;
  Output<Tensor> output_;
};

}  // namespace

std::unique_ptr<Pass> make_result(std::string_view type, bool of_grid) {
  if (type == Voxels::type_name) return std::make_unique<Result<Voxels>>(of_grid ? grid_tensor : cell_tensor);
  if (type == Array::type_name && !of_grid) return std::make_unique<Result<Array>>(array_tensor);
  throw std::invalid_argument(of_grid ? "only voxels have a grid" : "a " + std::string(type) + " is not an array");
}

}  // namespace warpline
