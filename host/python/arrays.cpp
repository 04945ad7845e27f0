#include "host/python/arrays.h"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace warpline::python {
namespace {

using nb::dlpack::dltensor;
using Code = nb::dlpack::dtype_code;

// These two follow the layouts of DLPack 1.3: DLManagedTensorVersioned, and DLPackExchangeAPI, the table of C functions
// that spares a call the microseconds of Python's `__dlpack__`.
struct ManagedTensor {
  u32 major = 1, minor = 0;
  void* context = nullptr;
  void (*deleter)(ManagedTensor*) = nullptr;
  u64 flags = 0;
  dltensor tensor;
};

struct Exchange {
  u32 major, minor;
  const void *older, *allocate, *own;
  int (*to_object)(ManagedTensor*, PyObject**);
  int (*view)(PyObject*, dltensor*);  // may be null
  int (*current_stream)(int device_type, int device, void** stream);
};

struct Type {
  Code code;
  u8 bits;
  const char* name;
};

// In the order of `Scalar`.
constexpr std::array<Type, 6> types{{{Code::Bool, 8, "bool"},
                                     {Code::Int, 32, "int32"},
                                     {Code::UInt, 32, "uint32"},
                                     {Code::Int, 64, "int64"},
                                     {Code::Float, 32, "float32"},
                                     {Code::Float, 64, "float64"}}};

const Type& type_of(Scalar scalar) { return types[static_cast<size_t>(scalar)]; }

nb::dlpack::dtype dtype_of(Scalar scalar) { return {static_cast<u8>(type_of(scalar).code), type_of(scalar).bits, 1}; }

// A list of doubles is not narrowed, as that would change its order.
Scalar scalar_for(const dltensor& tensor, Role role) {
  const auto code = static_cast<Code>(tensor.dtype.code);
  const bool is_double = tensor.dtype == dtype_of(Scalar::f64);
  if (code == Code::Complex) throw nb::type_error("an array cannot be complex");
  if (is_double && (role == Role::vertices || (role == Role::array && tensor.ndim == 1))) return Scalar::f64;
  if (role == Role::vertices || role == Role::attribute) return Scalar::f32;
  if (code == Code::Bool) return Scalar::boolean;
  if (code != Code::Int && code != Code::UInt) return Scalar::f32;
  if (tensor.dtype.bits == 64) return Scalar::i64;
  return tensor.dtype == dtype_of(Scalar::u32) ? Scalar::u32 : Scalar::i32;
}

bool is_packed(const dltensor& tensor) {
  i64 stride = 1;
  bool packed = true;
  for (i32 axis = tensor.ndim; axis-- > 0 && tensor.strides != nullptr; stride *= tensor.shape[axis]) {
    packed &= tensor.shape[axis] == 1 || tensor.strides[axis] == stride;
  }
  return packed || stride == 0;
}

bool is_on_gpu(const dltensor& tensor) {
  const int type = tensor.device.device_type;
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return false;
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) return true;
  throw nb::type_error("an array must be on the CPU or on a CUDA GPU");
}

const char* data_of(const dltensor& tensor) { return static_cast<const char*>(tensor.data) + tensor.byte_offset; }

nb::object helper(const char* name) { return nb::module_::import_("warpline._arrays").attr(name); }

nb::object to_object(const Exchange& exchange, Tensor result, nb::dlpack::device device) {
  struct Exported {
    ManagedTensor managed;
    std::shared_ptr<void> owner;
    std::vector<i64> shape, strides;
  };
  auto* exported = new Exported{{}, std::move(result.owner), {result.shape.begin(), result.shape.end()}};
  auto& [managed, owner, shape, strides] = *exported;
  strides.resize(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), i64{1}, std::multiplies());
  managed.context = exported;
  managed.deleter = [](ManagedTensor* self) { delete static_cast<Exported*>(self->context); };
  managed.tensor = {const_cast<void*>(result.data), device,       static_cast<i32>(shape.size()),
                    dtype_of(result.scalar),        shape.data(), strides.data()};
  PyObject* object = nullptr;
  if (exchange.to_object(&managed, &object) != 0) throw nb::python_error();
  return nb::steal(object);
}

}  // namespace

// Its references are never dropped, as it may outlive the interpreter.
struct Library {
  const Exchange* exchange = nullptr;
  nb::handle from_dlpack, current_stream;  // the second may be None
};

const Library* library_of(nb::handle object) {
  static std::unordered_map<PyObject*, std::optional<Library>> known;
  const nb::handle type = object.type();
  auto found = known.find(type.ptr());
  if (found == known.end()) {
    std::optional<Library> library;
    if (const nb::object functions = helper("library_of")(object); !functions.is_none()) {
      library = {nullptr, nb::object(functions[0]).release(), nb::object(functions[1]).release()};
      const nb::object table = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
      if (constexpr const char* name = "dlpack_exchange_api"; PyCapsule_IsValid(table.ptr(), name) != 0) {
        const auto* exchange = static_cast<const Exchange*>(PyCapsule_GetPointer(table.ptr(), name));
        if (exchange->major == 1 && exchange->view != nullptr) library->exchange = exchange;
      }
    }
    found = known.emplace(type.inc_ref().ptr(), library).first;
  }
  return found->second ? &*found->second : nullptr;
}

dltensor CallArrays::view(nb::handle array) {
  const Library* library = library_of(array);
  if (library == nullptr) throw nb::type_error("a mesh is made of arrays: (vertices, faces)");
  dltensor tensor;
  if (library->exchange != nullptr) {
    if (library->exchange->view(array.ptr(), &tensor) != 0) throw nb::python_error();
    objects_.push_back(nb::borrow(array));
  } else {
    const nb::object source =
        library->current_stream.is_none() ? nb::borrow(array) : array.attr("__dlpack__")(nb::arg("stream") = -1);
    nb::ndarray<nb::ro>& held = views_.emplace_back();
    if (!nb::try_cast(source, held, false)) throw nb::type_error("an array cannot be read through DLPack");
    tensor = {const_cast<void*>(held.data()),     {held.device_type(), held.device_id()},
              static_cast<i32>(held.ndim()),      held.dtype(),
              const_cast<i64*>(held.shape_ptr()), const_cast<i64*>(held.stride_ptr())};
  }
  if (first_ == nullptr) {
    first_ = library;
    first_on_gpu_ = is_on_gpu(tensor);
  }
  if (!is_on_gpu(tensor)) return tensor;
  if (gpu_.value_or(tensor.device.device_id) != tensor.device.device_id) {
    throw std::invalid_argument("the arrays are on different GPUs");
  }
  gpu_ = tensor.device.device_id;
  if (std::ranges::count(on_gpu_, library) == 0) on_gpu_.push_back(library);
  return tensor;
}

void CallArrays::imitate(nb::handle array) {
  if (library_of(array) == nullptr) throw nb::type_error("like: expected an array");
  view(array);
}

Tensor CallArrays::borrow(nb::handle array, Role role) {
  dltensor tensor = view(array);
  const Scalar scalar = scalar_for(tensor, role);
  const size_t alignment = role == Role::array ? 16 : type_of(scalar).bits / 8;
  if (tensor.dtype != dtype_of(scalar) || !is_packed(tensor) ||
      reinterpret_cast<size_t>(data_of(tensor)) % alignment != 0) {
    tensor = view(helper("packed_copy")(array, type_of(scalar).name));
    if (tensor.dtype != dtype_of(scalar) || !is_packed(tensor)) {
      throw nb::type_error("an array cannot be put in C order");
    }
  }
  return {scalar, {tensor.shape, tensor.shape + tensor.ndim}, data_of(tensor), !is_on_gpu(tensor)};
}

std::optional<std::vector<void*>> CallArrays::streams() const {
  std::vector<void*> streams;
  const int gpu = gpu_.value_or(0);
  for (const Library* library : on_gpu_) {
    if (library->exchange != nullptr) {
      if (library->exchange->current_stream(nb::device::cuda::value, gpu, &streams.emplace_back()) != 0) {
        throw nb::python_error();
      }
    } else if (!library->current_stream.is_none()) {
      streams.push_back(PyLong_AsVoidPtr(nb::object(library->current_stream(gpu).attr("ptr")).ptr()));
    } else {
      return std::nullopt;
    }
  }
  return streams;
}

nb::object CallArrays::give(Tensor result) const {
  const nb::dlpack::device device{result.on_host ? nb::device::cpu::value : nb::device::cuda::value,
                                  result.on_host ? 0 : gpu_.value_or(0)};
  if (first_ != nullptr && first_->exchange != nullptr) return to_object(*first_->exchange, std::move(result), device);
  const nb::capsule owner(new std::shared_ptr<void>(std::move(result.owner)),
                          [](void* held) noexcept { delete static_cast<std::shared_ptr<void>*>(held); });
  const auto wrapped = [&]<class Framework>(Framework) {
    return nb::ndarray<Framework>(const_cast<void*>(result.data), result.shape.size(), result.shape.data(), owner,
                                  nullptr, dtype_of(result.scalar), device.device_type, device.device_id)
        .cast();
  };
  if (first_ == nullptr || first_->from_dlpack.is_none()) return wrapped(nb::numpy());
  return first_->from_dlpack(wrapped(nb::array_api()));
}

}  // namespace warpline::python
