#pragma once

#include "cpu/simd/vector.h"

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Between vectors of 16-bit floats and of float32. Narrowing rounds to nearest, ties to even.
namespace edgewise::cpu {
namespace {

using Floats = Vec<float>;
using Words = LanesOf<std::uint32_t, float>;
using Shorts = LanesOf<std::uint16_t, float>;

#if defined(__AVX512F__) && !defined(EDGEWISE_VECTOR_BYTES)

// The masked forms spare GCC 12 a false warning about uninitialised values.
constexpr __mmask16 kAllLanes = 0xFFFF;
EDGEWISE_INLINE Words extend(Shorts bits) {
  return bit_cast<Words>(_mm512_maskz_cvtepu16_epi32(kAllLanes, bit_cast<__m256i>(bits)));
}
EDGEWISE_INLINE Floats from_half(Shorts bits) {
  return _mm512_maskz_cvtph_ps(kAllLanes, bit_cast<__m256i>(bits));
}
EDGEWISE_INLINE Shorts to_half(Floats values) {
  return bit_cast<Shorts>(_mm512_maskz_cvtps_ph(kAllLanes, values, _MM_FROUND_TO_NEAREST_INT));
}

#elif defined(__AVX2__) && !defined(EDGEWISE_VECTOR_BYTES)

EDGEWISE_INLINE Words extend(Shorts bits) {
  return bit_cast<Words>(_mm256_cvtepu16_epi32(bit_cast<__m128i>(bits)));
}
EDGEWISE_INLINE Floats from_half(Shorts bits) { return _mm256_cvtph_ps(bit_cast<__m128i>(bits)); }
EDGEWISE_INLINE Shorts to_half(Floats values) {
  return bit_cast<Shorts>(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#elif defined(__aarch64__) && !defined(EDGEWISE_VECTOR_BYTES)

EDGEWISE_INLINE Words extend(Shorts bits) { return vmovl_u16(bits); }
EDGEWISE_INLINE Floats from_half(Shorts bits) { return vcvt_f32_f16(vreinterpret_f16_u16(bits)); }
EDGEWISE_INLINE Shorts to_half(Floats values) { return vreinterpret_u16_f16(vcvt_f16_f32(values)); }

#else

// Half has 10 fraction bits and exponent bias 15; float32 has 23 and 127.
constexpr std::uint32_t kRebias = (127U - 15U) << 23U;
constexpr std::uint32_t kLeastNormalHalf = 0x38800000U;

EDGEWISE_INLINE Words extend(Shorts bits) { return __builtin_convertvector(bits, Words); }

EDGEWISE_INLINE Floats from_half(Shorts bits) {
  const Words word = extend(bits);
  const Words size = word & 0x7FFFU;
  const Words normal = (size << 13U) + (size >= 0x7C00U ? 2 * kRebias : kRebias);
  const Floats small = __builtin_convertvector(bit_cast<Mask<float> >(size), Floats) * 0x1p-24F;
  return bit_cast<Floats>((size < 0x400U ? bit_cast<Words>(small) : normal) | (word ^ size) << 16U);
}

EDGEWISE_INLINE Shorts to_half(Floats values) {
  const auto word = bit_cast<Words>(values);
  const Words size = word & 0x7FFFFFFFU;
  Words half = (size - kRebias + 0xFFFU + ((size >> 13U) & 1U)) >> 13U;
  half = half > 0x7C00U ? 0x7C00U : half;
  // Beside 0.5 a float32 counts in steps of 2^-24, as subnormal halves do.
  const Words small = bit_cast<Words>(bit_cast<Floats>(size) + 0.5F) & 0xFFFFU;
  half = size < kLeastNormalHalf ? small : half;
  half = size > 0x7F800000U ? 0x7E00U : half;
  return __builtin_convertvector(half | (word ^ size) >> 16U, Shorts);
}

#endif

EDGEWISE_INLINE Floats from_bfloat16(Shorts bits) { return bit_cast<Floats>(extend(bits) << 16U); }

EDGEWISE_INLINE Shorts to_bfloat16(Floats values) {
  const auto word = bit_cast<Words>(values);
  const Words rounded = (word + 0x7FFFU + ((word >> 16U) & 1U)) >> 16U;
  return __builtin_convertvector(values == values ? rounded : 0x7FC0U, Shorts);
}

}  // namespace
}  // namespace edgewise::cpu
