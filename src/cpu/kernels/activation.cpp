#include "cpu/kernels/activation.h"

#include "cpu/kernels/edges.h"
#include "cpu/simd/math.h"

// The comparisons are those that treat NaN as torch's activations do.
namespace edgewise::cpu {
namespace {

using Kind = Activation::Kind;

template <class T>
EDGEWISE_INLINE Vec<T> sigmoid(Vec<T> x) {
  const Vec<T> small = exp_nonpositive<T>(x < 0 ? x : -x);
  return (x < 0 ? small : splat<T>(1)) / (small + 1);
}

template <class T, Kind kKind>
EDGEWISE_INLINE Vec<T> value_at(Vec<T> x, T slope) {
  if constexpr (kKind == Kind::kRelu) return x < 0 ? Vec<T>{} : x;
  if constexpr (kKind == Kind::kLeakyRelu) return x > 0 ? x : x * slope;
  return x * sigmoid<T>(x);
}

template <class T, Kind kKind>
EDGEWISE_INLINE Vec<T> gradient_at(Vec<T> x, Vec<T> grad, T slope) {
  if constexpr (kKind == Kind::kRelu) return x <= 0 ? Vec<T>{} : grad;
  if constexpr (kKind == Kind::kLeakyRelu) return x > 0 ? grad : grad * slope;
  const Vec<T> gate = sigmoid<T>(x);
  return grad * gate * ((x * (1 - gate)) + 1);
}

template <class T, Kind kKind>
void activate_all(const Activating& task) {
  const auto slope = static_cast<T>(task.activation.slope);
  const T* in = static_cast<const T*>(task.in);
  const T* grad = static_cast<const T*>(task.grad);
  T* out = static_cast<T*>(task.out);
  const auto step = [&](int64_t at, int64_t count) EDGEWISE_LAMBDA {
    const Vec<T> x = load_first(in + at, count);
    store_first(out + at,
                grad == nullptr ? value_at<T, kKind>(x, slope)
                                : gradient_at<T, kKind>(x, load_first(grad + at, count), slope),
                count);
  };
  const int64_t rest = task.count % kLanes<T>;
  const int64_t whole = task.count - rest;
  for (int64_t at = 0; at < whole; at += kLanes<T>) step(at, kLanes<T>);
  if (rest > 0) step(whole, rest);
}

template <class T>
void activate_as(const Activating& task) {
  const Kind kind = task.activation.kind;
  if (kind == Kind::kRelu) activate_all<T, Kind::kRelu>(task);
  if (kind == Kind::kLeakyRelu) activate_all<T, Kind::kLeakyRelu>(task);
  if (kind == Kind::kSilu) activate_all<T, Kind::kSilu>(task);
}

}  // namespace

template <>
void activate<kIsa>(const Activating& task) {
  (task.dtype == DType::kFloat64 ? activate_as<double> : activate_as<float>)(task);
}

}  // namespace edgewise::cpu
