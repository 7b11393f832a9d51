#pragma once

#include <numbers>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "cpu/simd/vector.h"

namespace edgewise::cpu {
namespace {

template <class T>
constexpr Real<T> kLowest =
    std::is_same_v<T, double> ? -__DBL_MAX__ : static_cast<double>(-__FLT_MAX__);
template <class T>
constexpr Real<T> kInfinity = __builtin_huge_val();

/// Whether any lane of `values` is NaN.
template <class T>
EDGEWISE_INLINE bool has_nan(Vec<T> values) {
#if defined(__AVX512F__) && !defined(EDGEWISE_VECTOR_BYTES)
  if constexpr (std::is_same_v<T, double>) {
    return _mm512_cmp_pd_mask(values, values, _CMP_UNORD_Q) != 0;
  } else {
    return _mm512_cmp_ps_mask(values, values, _CMP_UNORD_Q) != 0;
  }
#elif defined(__AVX2__) && !defined(EDGEWISE_VECTOR_BYTES)
  return _mm256_movemask_ps(bit_cast<__m256>(values != values)) != 0;  // NOLINT(misc-redundant-*)
#else
  // NOLINTNEXTLINE(misc-redundant-expression)
  const auto words = bit_cast<LanesOf<std::uint64_t, double>>(values != values);
  std::uint64_t any = 0;
  unrolled<kLanes<double>>([&](int lane) EDGEWISE_LAMBDA { any |= words[lane]; });
  return any != 0;
#endif
}

constexpr double reciprocal_factorial(int n) {
  double result = 1;
  for (int k = 1; k <= n; ++k) result /= k;
  return result;
}

/// The terms kFirst to kLast of the series for exp, divided by x^kFirst.
template <class T, int kFirst, int kLast>
EDGEWISE_INLINE Vec<T> exp_series(Vec<T> x) {
  constexpr auto kCoefficient = static_cast<Real<T>>(reciprocal_factorial(kFirst));
  if constexpr (kFirst == kLast) {
    return splat<T>(kCoefficient);
  } else {
    return (exp_series<T, kFirst + 1, kLast>(x) * x) + kCoefficient;
  }
}

/// exp(x) for x <= 0 or NaN, within 2 ulp. Results near or below the least normal number are 0.
template <class T>
EDGEWISE_INLINE Vec<T> exp_nonpositive(Vec<T> x) {
  using R = Real<T>;
  using Bits = LanesOf<std::make_unsigned_t<Integer<T>>, T>;
  constexpr bool kDouble = std::is_same_v<T, double>;
  constexpr int kFractionBits = kDouble ? 52 : 23;
  // Adding this rounds to an integer n, and leaves the biased exponent of 2^n in the low bits.
  constexpr R kRounder = kDouble ? 0x1.8p52 + 1023 : 0x1.8p23 + 127;
  // ln 2 in two parts, the first short enough that n times it is exact.
  constexpr R kLn2High =
      kDouble ? 0x1.62e42feep-1 : 0x1.62e4p-1;  // NOLINT(modernize-use-std-numbers)
  constexpr R kLn2Low = kDouble ? 0x1.a39ef35793c76p-33 : 0x1.7f7d1cp-20;
  constexpr R kLog2E = std::numbers::log2e;
  constexpr R kLeast = kDouble ? -708 : -87;

  const Vec<T> shifted = (x * kLog2E) + kRounder;
  const Vec<T> n = shifted - kRounder;
  const Vec<T> rest = x - (n * kLn2High) - (n * kLn2Low);
  const auto power = bit_cast<Vec<T>>(bit_cast<Bits>(shifted) << kFractionBits);
  // Masked before the product, which would otherwise make slow subnormals out of other lanes.
  const Mask<T> kept = ~(x < kLeast);
  return keep<T>(kept, exp_series<T, 0, kDouble ? 13 : 7>(rest)) * keep<T>(kept, power);
}

/// Keeps a product from being fused into a later subtraction. A score must come out the same
/// wherever it is recomputed: the rounding error of a huge one would overflow exp.
template <class Vector>
EDGEWISE_INLINE Vector rounded(Vector product) {
#if defined(EDGEWISE_VECTOR_BYTES) || !(defined(__x86_64__) || defined(__aarch64__))
  asm("" : "+m"(product));
#elif defined(__x86_64__)
  asm("" : "+v"(product));
#else
  asm("" : "+w"(product));
#endif
  return product;
}

/// Lane i receives lane i ^ kDistance.
template <class T, int kDistance>
EDGEWISE_INLINE Vec<T> swap_lanes(Vec<T> values) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(values, values, (unsigned{kLane} ^ unsigned{kDistance})...);
  }(std::make_integer_sequence<int, kLanes<T>>{});
}

/// `clear` in the lanes whose number lacks the bit kBit, and `set` in the others.
template <class T, int kBit>
EDGEWISE_INLINE Vec<T> interleave(Vec<T> clear, Vec<T> set) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(clear, set,
                                   (kLane / kBit % 2 == 1 ? kLane + kLanes<T> : kLane)...);
  }(std::make_integer_sequence<int, kLanes<T>>{});
}

/// Lane i receives the sum of the lanes of vectors[i], for i < count <= kSpan. Summing them
/// together takes a third of the shuffles of summing each alone.
template <class T, int kSpan = kLanes<T>>
EDGEWISE_INLINE Vec<T> lane_sums(const Vec<T>* vectors, std::int64_t count) {
  if constexpr (kSpan == 1) {
    return *vectors;
  } else {
    constexpr int kHalf = kSpan / 2;
    const Vec<T> low = lane_sums<T, kHalf>(vectors, count);
    if (count <= kHalf) return low + swap_lanes<T, kHalf>(low);
    const Vec<T> high = lane_sums<T, kHalf>(vectors + kHalf, count - kHalf);
    return interleave<T, kHalf>(low, high) + swap_lanes<T, kHalf>(interleave<T, kHalf>(high, low));
  }
}

}  // namespace
}  // namespace edgewise::cpu
