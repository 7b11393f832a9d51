#pragma once

#include "cpu/kernels/product.h"
#include "cpu/runtime/isa.h"

// What the drivers of the small matrix product share.
namespace edgewise::cpu {

// How many multiply-adds take as long as copying one element.
inline constexpr std::int64_t kProductsPerElement = 8;

inline void run_product(const Product& product) {
  with_isa([](auto isa) { return &multiply<isa.value>; })(product);
}

/// Calls `body` with a float or a double.
template <class Body>
void with_wide_float(DType dtype, const Body& body) {
  dtype == DType::kFloat64 ? body(double{}) : body(float{});
}

}  // namespace edgewise::cpu
