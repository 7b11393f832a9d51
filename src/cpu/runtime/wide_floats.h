#pragma once

#include "ops/check.h"

// For the ops that take float32 and float64 alone.
namespace edgewise::cpu {

template <class T>
inline constexpr DType kWideFloat = sizeof(T) == sizeof(double) ? DType::kFloat64 : DType::kFloat32;

inline bool is_wide_float(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64;
}

/// The type of a view that must hold one of these.
inline DType wide_float_type(const Checker& check, const char* name, const View& view) {
  const DType dtype = check.float_type(name, view);
  check.require(is_wide_float(dtype), name, " must be float32 or float64.");
  return dtype;
}

/// Calls `body` with a float or a double.
template <class Body>
void with_wide_float(DType dtype, const Body& body) {
  dtype == DType::kFloat64 ? body(double{}) : body(float{});
}

}  // namespace edgewise::cpu
