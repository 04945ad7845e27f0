// Arrays of any library that has DLPack, without linking to one.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "host/embed/values.h"

namespace warpline::python {

namespace nb = nanobind;

struct Library;

// Null if it is no array.
const Library* library_of(nb::handle object);

enum class Role : u8 { vertices, faces, attribute, array };

// The arrays of one call. The first decides the results' library, and whether they are on the GPU.
class CallArrays {
 public:
  // A view of `array`, or of a copy made by its own library if its layout or type does not suit the role.
  Tensor borrow(nb::handle array, Role role);
  // Has it count as one of the call's, without reading it.
  void imitate(nb::handle array);

  // The one that all arrays on a GPU are on.
  std::optional<int> gpu() const { return gpu_; }
  // Their libraries' current streams; null if one of them does not say.
  std::optional<std::vector<void*>> streams() const;
  bool wants_results_on_host() const { return !first_on_gpu_; }

  nb::object give(Tensor result) const;

 private:
  nb::dlpack::dltensor view(nb::handle array);

  const Library* first_ = nullptr;
  bool first_on_gpu_ = false;
  std::optional<int> gpu_;
  std::vector<const Library*> on_gpu_;
  std::vector<nb::object> objects_;
  std::vector<nb::ndarray<nb::ro>> views_;
};

}  // namespace warpline::python
