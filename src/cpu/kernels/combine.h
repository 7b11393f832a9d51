#pragma once

#include "cpu/kernels/edges.h"

namespace edgewise::cpu {
namespace {

/// kCount vectors of an operand's run, from element `first` on.
template <class T, int kCount>
EDGEWISE_INLINE void load_run(const T* run, int64_t first, bool scalar, Vec<T>* out) {
  if (scalar) {
    const Vec<T> value = splat<T>(load_one(run));
    unrolled<kCount>([&](int k) EDGEWISE_LAMBDA { out[k] = value; });
  } else {
    unrolled<kCount>([&](int k) EDGEWISE_LAMBDA { out[k] = load(run + first + (k * kLanes<T>)); });
  }
}

/// kCount vectors of an elementwise message with two operands. The branches go the same way for
/// every edge, and beside the loads they cost little.
template <class T, int kCount>
EDGEWISE_INLINE void combine_runs(Combine combine, const T* lhs, bool lhs_scalar, const T* rhs,
                                  bool rhs_scalar, int64_t first, Vec<T>* out) {
  Vec<T> right[kCount];
  load_run<T, kCount>(lhs, first, lhs_scalar, out);
  load_run<T, kCount>(rhs, first, rhs_scalar, right);
  if (combine == Combine::kMul) {
    unrolled<kCount>([&](int k) EDGEWISE_LAMBDA { out[k] *= right[k]; });
  } else if (combine == Combine::kAdd) {
    unrolled<kCount>([&](int k) EDGEWISE_LAMBDA { out[k] += right[k]; });
  } else if (combine == Combine::kSub) {
    unrolled<kCount>([&](int k) EDGEWISE_LAMBDA { out[k] -= right[k]; });
  } else {
    unrolled<kCount>([&](int k) EDGEWISE_LAMBDA { out[k] /= right[k]; });
  }
}

}  // namespace
}  // namespace edgewise::cpu
