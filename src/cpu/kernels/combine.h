#pragma once

#include "cpu/kernels/edges.h"

namespace edgewise::cpu {
namespace {

template <Combine kCombine, class V>
EDGEWISE_INLINE V combine(V lhs, V rhs) {
  if constexpr (kCombine == Combine::kAdd) return lhs + rhs;
  if constexpr (kCombine == Combine::kSub) return lhs - rhs;
  if constexpr (kCombine == Combine::kMul) return lhs * rhs;
  if constexpr (kCombine == Combine::kDiv) return lhs / rhs;
  return lhs;
}

/// Calls `body` with one of the four arithmetic combinations as a constant.
template <class Body>
EDGEWISE_INLINE void with_arithmetic(Combine how, const Body& body) {
  if (how == Combine::kMul) {
    body(std::integral_constant<Combine, Combine::kMul>{});
  } else if (how == Combine::kAdd) {
    body(std::integral_constant<Combine, Combine::kAdd>{});
  } else if (how == Combine::kSub) {
    body(std::integral_constant<Combine, Combine::kSub>{});
  } else {
    body(std::integral_constant<Combine, Combine::kDiv>{});
  }
}

/// kCount vectors of an operand's run.
template <class T, int kCount>
EDGEWISE_INLINE void load_run(const T* run, bool scalar, Vec<T>* out) {
  if (scalar) {
    const Vec<T> value = splat<T>(load_one(run));
    unrolled<kCount>([&](int k) EDGEWISE_LAMBDA { out[k] = value; });
  } else {
    unrolled<kCount>([&](int k) EDGEWISE_LAMBDA { out[k] = load(run + (k * kLanes<T>)); });
  }
}

}  // namespace
}  // namespace edgewise::cpu
