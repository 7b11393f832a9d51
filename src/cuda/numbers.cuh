#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <type_traits>

#include "edgewise/view.h"

// The four float types, and the arithmetic that they share.
namespace edgewise::cuda {

/// The type in which T is computed.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

__device__ inline float widen(__half value) { return __half2float(value); }
__device__ inline float widen(__nv_bfloat16 value) { return __bfloat162float(value); }
__device__ inline float widen(float value) { return value; }
__device__ inline double widen(double value) { return value; }

template <class T>
__device__ T narrow(Wide<T> value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __float2half_rn(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __float2bfloat16_rn(value);
  } else {
    return value;
  }
}

template <class T>
__device__ Wide<T> read(const void* data, std::int64_t index) {
  return widen(static_cast<const T*>(data)[index]);
}

/// A product that the compiler does not fuse with a later sum, so every kernel rounds it alike.
__device__ inline float rounded_product(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double rounded_product(double a, double b) { return __dmul_rn(a, b); }

/// Calls `function` with a value of the float type.
template <class Function>
void with_float_type(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::kFloat16:
      return function(__half{});
    case DType::kBFloat16:
      return function(__nv_bfloat16{});
    case DType::kFloat64:
      return function(double{});
    default:
      return function(float{});
  }
}

/// Registers, provided that every index is known at compile time.
template <class T, int N>
struct Array {
  T items[N];

  __device__ T& operator[](int index) { return items[index]; }
  __device__ const T& operator[](int index) const { return items[index]; }
};

template <class A>
struct Sum {
  A value = 0;

  __device__ void merge(const Sum& other) { value += other.value; }
};

/// The running denominator of a softmax: the sum of exp(score - largest).
template <class A>
struct Exponentials {
  A largest = -INFINITY;
  A sum = 0;

  /// exp(score - largest), where a score of -inf counts 0 even while it is the largest.
  [[nodiscard]] __device__ A term(A score) const {
    return exp(score - (largest == -INFINITY ? 0 : largest));
  }

  /// Makes room for `score`, and returns the factor by which the earlier terms have shrunk.
  __device__ A raise(A score) {
    const A before = largest;
    largest = fmax(largest, score);
    const A factor = term(before);
    sum *= factor;
    return factor;
  }

  __device__ void merge(const Exponentials& other) {
    raise(other.largest);
    sum += other.sum * term(other.largest);
  }
};

}  // namespace edgewise::cuda
