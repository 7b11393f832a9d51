#include "arguments.h"

#include <algorithm>

#include "dlpack.h"
#include "edgewise/error.h"

namespace edgewise::bindings {
namespace {

/// By the protocol of the array API, for a torch without `to_dlpack`. The stream -1 asks for no
/// ordering, which a kernel on torch's own stream does not need.
nb::object export_by_protocol(nb::handle tensor) {
  const nb::object stream = nb::cast<bool>(tensor.attr("is_cuda")) ? nb::cast(-1) : nb::none();
  const nb::object method = tensor.attr("detach")().attr("__dlpack__");
  try {
    return method(nb::arg("stream") = stream, nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return method(nb::arg("stream") = stream);  // as the protocol was before it had versions
  }
}

/// How this torch describes its tensors.
struct Exporter {
  nb::object to_dlpack =
      nb::getattr(nb::module_::import_("torch.utils.dlpack"), "to_dlpack", nb::none());
  nb::object tensor_type = nb::module_::import_("torch").attr("Tensor");
  nb::object parameter_type = nb::module_::import_("torch.nn").attr("Parameter");
  // Costs a fraction of what a capsule does. Older versions of torch lack it.
  int (*describe)(void* tensor, dltensor* out) = nullptr;

  Exporter() {
    if (const ExchangeTable* table = exchange_table()) describe = table->describe;
  }
};

/// A tensor's description, which is valid until this is destroyed or Python code runs.
struct Exported {
  nb::object capsule;
  dltensor contents;

  explicit Exported(nb::handle tensor) {
    // Never released: the interpreter may be gone when static objects are destroyed.
    static const Exporter* exporter = nullptr;
    if (exporter == nullptr) exporter = new Exporter;
    const nb::handle type = tensor.type();
    if (exporter->describe != nullptr &&
        (type.is(exporter->tensor_type) || type.is(exporter->parameter_type))) {
      if (exporter->describe(tensor.ptr(), &contents) != 0) throw nb::python_error();
      return;
    }
    // A capsule costs a fifth of what nb::ndarray does.
    capsule =
        exporter->to_dlpack.is_none() ? export_by_protocol(tensor) : exporter->to_dlpack(tensor);
    constexpr const char* kVersioned = "dltensor_versioned";
    if (PyCapsule_IsValid(capsule.ptr(), kVersioned) != 0) {
      const auto* held =
          static_cast<VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kVersioned));
      if (held->major_version != 1)
        throw Error("Torch uses a DLPack that is too new for this build.");
      contents = held->contents;
      return;
    }
    const void* inside = PyCapsule_GetPointer(capsule.ptr(), "dltensor");
    if (inside == nullptr) throw nb::python_error();
    contents = *static_cast<const dltensor*>(inside);
  }
};

DType dtype_of(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  const auto code = static_cast<Code>(dtype.code);
  if (code == Code::Float && dtype.bits == 32) return DType::kFloat32;
  if (code == Code::Float && dtype.bits == 64) return DType::kFloat64;
  if (code == Code::Float && dtype.bits == 16) return DType::kFloat16;
  if (code == Code::Bfloat && dtype.bits == 16) return DType::kBFloat16;
  if (code == Code::Int && dtype.bits == 32) return DType::kInt32;
  if (code == Code::Int && dtype.bits == 64) return DType::kInt64;
  throw Error("The kernels take float16, bfloat16, float32, float64, int32 and int64 tensors.");
}

Device device_of(const dltensor& tensor) {
  if (tensor.device.device_type == nb::device::cpu::value) return {};
  if (tensor.device.device_type == nb::device::cuda_host::value) return {};
  if (tensor.device.device_type == nb::device::cuda::value) return {tensor.device.device_id};
  throw Error("The kernels take tensors on the CPU or on a CUDA device.");
}

Buffer bytes_of(const dltensor& tensor) {
  std::int64_t elements = 1;
  bool contiguous = true;
  for (int dim = tensor.ndim - 1; dim >= 0; --dim) {
    const std::int64_t size = tensor.shape[dim];
    contiguous &= size == 1 || tensor.strides == nullptr || tensor.strides[dim] == elements;
    elements *= size;
  }
  if (!contiguous && elements > 0) throw Error("The kernels take contiguous tensors.");
  return {static_cast<char*>(tensor.data) + tensor.byte_offset,
          elements * (tensor.dtype.bits * tensor.dtype.lanes / 8), device_of(tensor)};
}

}  // namespace

View view_of(nb::handle tensor) {
  const Exported owner(tensor);
  const dltensor& exported = owner.contents;
  if (exported.ndim > kMaxDims) throw Error("A tensor has more than 12 dimensions, the limit.");
  const Buffer bytes = bytes_of(exported);
  View view{bytes.data, dtype_of(exported.dtype), bytes.device, exported.ndim};
  std::copy_n(exported.shape, exported.ndim, view.shape.begin());
  return view;
}

std::optional<View> view_if_possible(nb::handle tensor) try {
  return view_of(tensor);
} catch (const Error&) {
  return std::nullopt;
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  return std::nullopt;
}

Buffer buffer_of(nb::handle tensor) { return bytes_of(Exported(tensor).contents); }

Context context_of(nb::handle tuple) {
  Context context{{nb::cast<int>(tuple[0])}, nb::cast<int>(tuple[1]), nullptr, false, {}};
  if (context.device.is_cuda()) {
    context.stream = PyLong_AsVoidPtr(nb::object(tuple[2]).ptr());
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    context.deterministic = nb::cast<bool>(tuple[3]);
    context.allocate = [tuple](std::size_t bytes) {
      const nb::gil_scoped_acquire lock;
      return PyLong_AsVoidPtr(tuple[4](bytes).ptr());
    };
  }
  return context;
}

Adjacency adjacency_of(nb::handle tuple) {
  return {enum_of(tuple[0], Format::kCsc),
          view_of(tuple[1]),
          view_of(tuple[2]),
          optional_view(tuple[3]),
          nb::cast<std::int64_t>(tuple[4]),
          nb::cast<std::int64_t>(tuple[5]),
          nb::len(tuple) > 6 ? optional_view(tuple[6]) : std::nullopt,
          nb::len(tuple) > 7 ? nb::cast<std::int64_t>(tuple[7]) : INT64_MAX};
}

std::function<View(DType, std::int64_t)> allocator_of(nb::handle make) {
  return [make](DType idtype, std::int64_t count) {
    const nb::gil_scoped_acquire lock;
    return view_of(make(idtype == DType::kInt64, count));
  };
}

Message message_of(nb::handle tuple) {
  Message message{
      enum_of(tuple[0], Combine::kDot), {view_of(tuple[1]), enum_of(tuple[2], Target::kDst)}, {}};
  if (const auto rhs = optional_view(tuple[3])) {
    message.rhs = Operand{*rhs, enum_of(tuple[4], Target::kDst)};
  }
  return message;
}

}  // namespace edgewise::bindings
