#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "edgewise/adjacency.h"
#include "edgewise/buffer.h"
#include "edgewise/context.h"
#include "edgewise/message.h"

// Python passes tensors, and plain tuples and ints for the small types around them.
namespace edgewise::bindings {

namespace nb = nanobind;

/// A view of a contiguous torch tensor. It never copies, so writes cannot be lost.
View view_of(nb::handle tensor);

/// `view_of`, or nothing for a tensor that it refuses.
std::optional<View> view_if_possible(nb::handle tensor);

/// The bytes of a contiguous torch tensor of any type.
Buffer buffer_of(nb::handle tensor);

/// From (CUDA index or -1, threads, stream, deterministic, allocate). `allocate(bytes)` returns an
/// address and keeps its memory alive.
Context context_of(nb::handle tuple);

/// From (format, first, second, edge ids or None, sources, destinations[, row ids or None[,
/// longest row]]).
Adjacency adjacency_of(nb::handle tuple);

/// From (combine, lhs, its target, rhs or None, its target).
Message message_of(nb::handle tuple);

/// From a function of (whether it is int64, count) that makes a tensor and keeps it alive.
std::function<View(DType, std::int64_t)> allocator_of(nb::handle make);

/// The enumerator with this number, which must not be past `last`.
template <class Enum>
Enum enum_of(nb::handle number, Enum last) {
  const auto value = nb::cast<std::uint8_t>(number);
  if (value > static_cast<std::uint8_t>(last)) throw nb::value_error("no such choice");
  return static_cast<Enum>(value);
}

inline std::optional<View> optional_view(nb::handle tensor) {
  return tensor.is_none() ? std::nullopt : std::optional(view_of(tensor));
}

/// A copy of `values`, as the bytes of an int64 array.
inline nb::bytearray bytes_of(const std::vector<std::int64_t>& values) {
  return nb::bytearray(values.data(), values.size() * sizeof(std::int64_t));
}

/// Runs a kernel without the interpreter lock. The caller keeps every tensor alive meanwhile.
template <class Kernel, class... Arguments>
auto unlocked(const Kernel& kernel, const Arguments&... arguments) {
  const nb::gil_scoped_release release;
  return kernel(arguments...);
}

void bind_system(nb::module_& module);
void bind_convert(nb::module_& module);
void bind_id_arrays(nb::module_& module);
void bind_messages(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_sampling(nb::module_& module);
void bind_traversal(nb::module_& module);
void bind_edge_lists(nb::module_& module);
void bind_points(nb::module_& module);
void bind_plan(nb::module_& module);
void bind_sparse_product(nb::module_& module);
void bind_files(nb::module_& module);

}  // namespace edgewise::bindings
