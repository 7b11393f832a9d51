#pragma once

#include <utility>

#include "ops/problem.h"

namespace edgewise {

inline void swap_operands(Messages& messages) {
  std::swap(messages.lhs, messages.rhs);
  std::swap(messages.broadcast.lhs_scalar, messages.broadcast.rhs_scalar);
  std::swap(messages.broadcast.lhs_strides, messages.broadcast.rhs_strides);
}

/// A product with a repeated factor has kernels of its own, which look for it on the right.
/// Returns whether the operands were swapped.
inline bool put_factor_last(Messages& messages) {
  const bool swaps = messages.combine == Combine::kMul && messages.broadcast.lhs_scalar;
  if (swaps) swap_operands(messages);
  return swaps;
}

}  // namespace edgewise
