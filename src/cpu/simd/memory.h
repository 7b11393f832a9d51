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

// A whole vector at a short row often reaches into the next cache line, even under a mask. Where
// rows are read in no order, that is a second wait for memory. What follows touches less.

/// kCount elements as they are stored.
template <class T, int kCount>
// NOLINTNEXTLINE(readability-redundant-typename): clang 14 needs it
using Piece = typename VectorOf<std::conditional_t<sizeof(T) == 2, std::uint16_t, T>, kCount>::Type;

/// The elements kFirst to kFirst + kCount of a `piece` followed by the `next`.
template <class T, int kFirst, int kCount, class Whole>
EDGEWISE_INLINE Piece<T, kCount> part_of(Whole piece, Whole next = Whole{}) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) EDGEWISE_LAMBDA {
    return __builtin_shufflevector(piece, next, (kFirst + kLane)...);
  }(std::make_integer_sequence<int, kCount>{});
}

/// Stores the first `count` of these kCount elements, where `count` is less.
template <class T, int kCount>
EDGEWISE_INLINE void store_part(T* to, Piece<T, kCount> piece, std::int64_t count) {
  constexpr int kHalf = kCount / 2;
  if constexpr (kHalf == 1) {
    const auto first = piece[0];
    __builtin_memcpy(static_cast<void*>(to), &first, sizeof(T));
  } else {
    Piece<T, kHalf> rest = part_of<T, 0, kHalf>(piece);
    if (count >= kHalf) {
      __builtin_memcpy(static_cast<void*>(to), &rest, sizeof rest);
      if (count == kHalf) return;
      rest = part_of<T, kHalf, kHalf>(piece);
      to += kHalf;
      count -= kHalf;
    }
    store_part<T, kHalf>(to, rest, count);
  }
}

/// Stores the first `count` lanes, or all of them if there are fewer. `count` is positive.
template <class T>
EDGEWISE_INLINE void store_first(T* to, Vec<T> values, std::int64_t count) {
  if (count >= kLanes<T>) {
    store(to, values);
  } else {
    store_part<T, kLanes<T>>(to, narrow<T>(values), count);
  }
}

template <class T, int kCount>
EDGEWISE_INLINE Piece<T, kCount> load_piece(const T* from, std::int64_t count) {
  if constexpr (kCount > 2) {
    if (count <= kCount / 2) return part_of<T, 0, kCount>(load_piece<T, kCount / 2>(from, count));
  }
  Piece<T, kCount> piece;
  __builtin_memcpy(&piece, static_cast<const void*>(from), sizeof piece);
  return piece;
}

/// `load` as far as the first power of two from 2 that reaches `count`. Other lanes are 0.
template <class T>
EDGEWISE_INLINE Vec<T> load_few(const T* from, std::int64_t count) {
  return widen<T>(load_piece<T, kLanes<T>>(from, count));
}

/// The first `count` of kCount elements, where `count` is less, followed by zeros.
template <class T, int kCount>
EDGEWISE_INLINE Piece<T, kCount> load_part(const T* from, std::int64_t count) {
  constexpr int kHalf = kCount / 2;
  Piece<T, kCount> piece{};
  if constexpr (kHalf == 1) {
    auto first = piece[0];
    __builtin_memcpy(&first, static_cast<const void*>(from), sizeof(T));
    piece[0] = first;
  } else {
    const std::int64_t whole = count & kHalf;  // NOLINT(bugprone-signed-bitwise)
    Piece<T, kHalf> rest{};
    if (count > whole) rest = load_part<T, kHalf>(from + whole, count - whole);
    piece = whole == 0 ? part_of<T, 0, kCount>(rest)
                       : part_of<T, 0, kCount>(load_piece<T, kHalf>(from, kHalf), rest);
  }
  return piece;
}

/// The reverse of store_first, for memory that cannot be read past its end. Other lanes are 0.
template <class T>
EDGEWISE_INLINE Vec<T> load_first(const T* from, std::int64_t count) {
  return count >= kLanes<T> ? load(from) : widen<T>(load_part<T, kLanes<T>>(from, count));
}

}  // namespace
}  // namespace edgewise::cpu
