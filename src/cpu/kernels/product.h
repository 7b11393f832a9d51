#pragma once

#include <cstdint>

#include "edgewise/system.h"
#include "edgewise/view.h"

namespace edgewise::cpu {

/// `out[i][j] = sum over k of left[i][k * step] * right[k * stride + j]`, in float32 or float64.
struct Product {
  DType dtype;
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
  const void* const* left;
  std::int64_t step;
  const void* right;  // whole vectors are loaded, so each of its rows is padded to the widest
  std::int64_t stride;
  void* const* out;
  const void* const* addend;  // null, or a row to add to each of `out`, which may be that itself
};

template <Isa>
void multiply(const Product& product);

}  // namespace edgewise::cpu
