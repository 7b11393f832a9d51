#pragma once

#include "cpu/simd/half.h"
#include "cpu/simd/vector.h"

// Unaligned loads and stores that convert between the stored type and the computed one.
namespace edgewise::cpu {
namespace {

template <class T>
using Stored = std::conditional_t<sizeof(T) == 2, Shorts, Vec<T>>;

template <class T>
EDGEWISE_INLINE Vec<T> widen(Stored<T> stored) {
  if constexpr (std::is_same_v<T, Half>) {
    return from_half(stored);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return from_bfloat16(stored);
  } else {
    return stored;
  }
}

template <class T>
EDGEWISE_INLINE Stored<T> narrow(Vec<T> values) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_half(values);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return to_bfloat16(values);
  } else {
    return values;
  }
}

/// A vector at the alignment of its elements. Unlike memcpy, it aliases those elements alone.
template <class T>
struct __attribute__((packed)) Unaligned {
  Stored<T> stored;
};

template <class T>
EDGEWISE_INLINE Vec<T> load(const T* from) {
  return widen<T>(reinterpret_cast<const Unaligned<T>*>(from)->stored);
}

template <class T>
EDGEWISE_INLINE void store(T* to, Vec<T> values) {
  reinterpret_cast<Unaligned<T>*>(to)->stored = narrow<T>(values);
}

template <class T>
EDGEWISE_INLINE Real<T> load_one(const T* from) {
  if constexpr (std::is_same_v<T, Half>) {
    return from_half(Shorts{} + from->bits)[0];
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return bit_cast<float>(std::uint32_t{from->bits} << 16U);
  } else {
    return *from;
  }
}

#if defined(__AVX512BW__) && !defined(EDGEWISE_VECTOR_BYTES)
/// The bytes of the first `count` elements, or of all lanes if there are fewer.
template <class T>
EDGEWISE_INLINE std::uint64_t first_bytes(std::int64_t count) {
  return ~std::uint64_t{0} >> (64 - (smaller(count, kLanes<T>) * sizeof(T)));
}

/// Stores the first `count` lanes, or all of them if there are fewer. `count` is positive.
template <class T>
EDGEWISE_INLINE void store_first(T* to, Vec<T> values, std::int64_t count) {
  if constexpr (sizeof(T) == 2) {
    _mm256_mask_storeu_epi8(to, first_bytes<T>(count), bit_cast<__m256i>(narrow<T>(values)));
  } else {
    _mm512_mask_storeu_epi8(to, first_bytes<T>(count), bit_cast<__m512i>(values));
  }
}

/// The reverse of store_first, for memory that cannot be read past its end. Other lanes are 0.
template <class T>
EDGEWISE_INLINE Vec<T> load_first(const T* from, std::int64_t count) {
  if constexpr (sizeof(T) == 2) {
    return widen<T>(bit_cast<Shorts>(_mm256_maskz_loadu_epi8(first_bytes<T>(count), from)));
  } else {
    return bit_cast<Vec<T>>(_mm512_maskz_loadu_epi8(first_bytes<T>(count), from));
  }
}
#else
/// Copies fewer than 2 * kPiece elements, in pieces of fixed size.
template <class T, int kPiece>
EDGEWISE_INLINE void copy_few(void* to, const void* from, std::int64_t count) {
  const std::int64_t done = count & kPiece;
  if (done != 0) __builtin_memcpy(to, from, kPiece * sizeof(T));
  if constexpr (kPiece > 1) {
    copy_few<T, kPiece / 2>(static_cast<T*>(to) + done, static_cast<const T*>(from) + done, count);
  }
}

/// Stores the first `count` lanes, or all of them if there are fewer. `count` is positive.
template <class T>
EDGEWISE_INLINE void store_first(T* to, Vec<T> values, std::int64_t count) {
  if (count >= kLanes<T>) {
    store(to, values);
  } else if (count == 1) {
    const auto first = narrow<T>(values)[0];
    __builtin_memcpy(static_cast<void*>(to), &first, sizeof(T));
  } else {
    const Stored<T> stored = narrow<T>(values);
    copy_few<T, kLanes<T> / 2>(to, &stored, count);
  }
}

/// The reverse of store_first, for memory that cannot be read past its end. Other lanes are 0.
template <class T>
EDGEWISE_INLINE Vec<T> load_first(const T* from, std::int64_t count) {
  if (count >= kLanes<T>) return load(from);
  Stored<T> stored{};
  copy_few<T, kLanes<T> / 2>(&stored, from, count);
  return widen<T>(stored);
}
#endif

}  // namespace
}  // namespace edgewise::cpu
