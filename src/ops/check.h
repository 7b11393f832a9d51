#pragma once

#include <initializer_list>
#include <optional>
#include <sstream>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"
#include "edgewise/error.h"
#include "ops/problem.h"

namespace edgewise {

std::ostream& operator<<(std::ostream& stream, DType dtype);
std::ostream& operator<<(std::ostream& stream, Device device);
/// Prints the shape.
std::ostream& operator<<(std::ostream& stream, const View& view);

/// Throws "op: parts...".
template <class... Parts>
[[noreturn]] void fail(const char* op, const Parts&... parts) {
  std::ostringstream message;
  ((message << op << ": ") << ... << parts);
  throw Error(message.str().c_str());
}

inline constexpr bool kTakesRowIds = true;

/// Checks the arguments of one call.
struct Checker {
  const char* op;
  const Context& context;
  bool takes_row_ids = false;

  template <class... Parts>
  void require(bool holds, const Parts&... parts) const {
    if (!holds) fail(op, parts...);
  }

  void require_cpu() const { require(!context.device.is_cuda(), "this op runs on the CPU alone."); }

  /// The type of a view that must hold floats.
  [[nodiscard]] DType float_type(const char* name, const View& view) const;

  /// The data of a view with this type, number of rows and row width.
  void* matrix(const char* name, const View& view, DType dtype, int64_t rows, int64_t width) const;
  /// The same, or null for an absent view.
  void* matrix(const char* name, const std::optional<View>& view, DType dtype, int64_t rows,
               int64_t width) const;

  /// A view of int32 or int64 with this number of rows and row width.
  Ids ids(const char* name, const View& view, int64_t rows, int64_t width = 1) const;

  /// The rows, far ends and edge ids of an adjacency. For COO the far ends are the destinations.
  [[nodiscard]] Neighbours structure(const Adjacency& adjacency) const;
  /// The same, for an adjacency that must have one of these formats.
  [[nodiscard]] Neighbours structure(const Adjacency& adjacency,
                                     std::initializer_list<Format> formats) const;
};

}  // namespace edgewise
