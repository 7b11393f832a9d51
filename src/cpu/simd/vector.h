#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "edgewise/view.h"

// Native-width vectors over the compiler's vector extensions. Everything has internal linkage.
#define EDGEWISE_INLINE inline __attribute__((always_inline))
#define EDGEWISE_LAMBDA __attribute__((always_inline))

namespace edgewise::cpu {
namespace {

// Tests set this to run the loops at a width that the processor does not have.
#ifdef EDGEWISE_VECTOR_BYTES
constexpr int kVectorBytes = EDGEWISE_VECTOR_BYTES;
#elif defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

struct Half {
  std::uint16_t bits;
};
struct BFloat16 {
  std::uint16_t bits;
};

/// Calls `body` with a value of the C++ type for a float `dtype`.
template <class Body>
EDGEWISE_INLINE auto with_float_type(DType dtype, const Body& body) {
  if (dtype == DType::kFloat32) return body(float{});
  if (dtype == DType::kFloat64) return body(double{});
  if (dtype == DType::kFloat16) return body(Half{});
  return body(BFloat16{});
}

template <class Element, int kCount>
struct VectorOf {
  // GCC ignores the attribute in an alias of a dependent type.
  // NOLINTNEXTLINE(modernize-use-using)
  typedef Element Type __attribute__((vector_size(kCount * sizeof(Element))));
};

/// The type in which values stored as T are computed.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(Real<T>);
/// One Element for each lane of Vec<T>.
template <class Element, class T>
// NOLINTNEXTLINE(readability-redundant-typename): clang 14 needs it
using LanesOf = typename VectorOf<Element, kLanes<T>>::Type;
template <class T>
using Vec = LanesOf<Real<T>, T>;
template <class T>
using Integer = std::conditional_t<std::is_same_v<T, double>, std::int64_t, std::int32_t>;
/// What comparing two Vec<T> gives.
template <class T>
using Mask = LanesOf<Integer<T>, T>;

template <class To, class From>
EDGEWISE_INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
EDGEWISE_INLINE Vec<T> splat(Real<T> value) {
  return value - Vec<T>{};  // Unlike adding zero, this keeps -0 and so costs nothing.
}

/// 0, 1, 2, ...
template <class Element, class T>
EDGEWISE_INLINE LanesOf<Element, T> lane_numbers() {
  return []<int... kLane>(std::integer_sequence<int, kLane...>) {
    return LanesOf<Element, T>{kLane...};
  }(std::make_integer_sequence<int, kLanes<T>>{});
}

template <class T>
EDGEWISE_INLINE Mask<T> first_lanes(std::int64_t count) {
  return lane_numbers<Integer<T>, T>() < static_cast<Integer<T>>(count);
}

/// Zero outside the mask, even where a lane holds NaN.
template <class T>
EDGEWISE_INLINE Vec<T> keep(Mask<T> mask, Vec<T> values) {
  return bit_cast<Vec<T>>(bit_cast<Mask<T>>(values) & mask);
}

/// Calls body(0) to body(kCount - 1) without a loop, so that arrays of vectors stay in registers.
template <int kCount, class Body>
EDGEWISE_INLINE void unrolled(const Body& body) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(body);
    body(kCount - 1);
  }
}

EDGEWISE_INLINE std::int64_t smaller(std::int64_t a, std::int64_t b) { return a < b ? a : b; }

template <class T>
EDGEWISE_INLINE std::int64_t vectors_in(std::int64_t elements) {
  return (elements + kLanes<T> - 1) / kLanes<T>;
}

}  // namespace
}  // namespace edgewise::cpu
