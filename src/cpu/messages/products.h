#pragma once

#include "cpu/kernels/product.h"
#include "cpu/messages/window.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/wide_floats.h"

// What the drivers of the small matrix product share.
namespace edgewise::cpu {

// How many multiply-adds take as long as copying one element.
inline constexpr std::int64_t kProductsPerElement = 8;

/// The width of a row that is read in whole vectors.
template <class T>
std::int64_t padded(std::int64_t width) {
  constexpr std::int64_t kLanes = kMaxVectorBytes / sizeof(T);
  return (width + kLanes - 1) / kLanes * kLanes;
}

inline void run_product(const Product& product) {
  with_isa([](auto isa) { return &multiply<isa.value>; })(product);
}

}  // namespace edgewise::cpu
