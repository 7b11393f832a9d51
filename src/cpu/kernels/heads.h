#pragma once

#include "cpu/kernels/edges.h"
#include "cpu/simd/math.h"

namespace edgewise::cpu {
namespace {

/// The shape of a run of elements: one head, or one dot product. kVectors is the number of vectors
/// that it takes, or 0 to leave that to run time.
template <class T, int kVectors>
struct Run {
  int64_t size;
  int64_t length;
  Mask<T> last;

  EDGEWISE_INLINE explicit Run(int64_t size)
      : size(size),
        length(vectors_in<T>(size)),
        last(first_lanes<T>(size - ((length - 1) * kLanes<T>))) {}

  [[nodiscard]] EDGEWISE_INLINE int64_t vectors() const { return kVectors > 0 ? kVectors : length; }

  /// Calls body(k) for each vector.
  template <class Body>
  EDGEWISE_INLINE void each(const Body& body) const {
    if constexpr (kVectors > 0) {
      unrolled<kVectors>(body);
    } else {
      for (int64_t k = 0; k < length; ++k) body(k);
    }
  }

  /// A vector whose lanes add up to the sum of term(first element of a vector) over the run.
  template <class Term>
  [[nodiscard]] EDGEWISE_INLINE Vec<T> partial_sum(const Term& term) const {
    const int64_t end = (vectors() - 1) * kLanes<T>;
    Vec<T> sum = keep<T>(last, term(end));
    if constexpr (kVectors > 0) {
      unrolled<kVectors - 1>([&](int k) EDGEWISE_LAMBDA { sum += term(k * kLanes<T>); });
      return sum;
    } else {
      Vec<T> other{};
      int64_t first = 0;
      for (; first + kLanes<T> < end; first += 2 * kLanes<T>) {
        other += term(first);
        sum += term(first + kLanes<T>);
      }
      if (first < end) other += term(first);
      return sum + other;
    }
  }

  /// Lane i receives the sum of term(i, first element of a vector) over run i, for i < count.
  template <class Term>
  [[nodiscard]] EDGEWISE_INLINE Vec<T> sums(int64_t count, const Term& term) const {
    Vec<T> partial[kLanes<T>];
    int64_t i = 0;
    do {
      partial[i] = partial_sum([&](int64_t first) EDGEWISE_LAMBDA { return term(i, first); });
    } while (++i < count);
    return lane_sums<T>(partial, count);
  }
};

/// Calls `body` with the kVectors to use for runs of `size` elements, as a constant.
template <class T, class Body>
EDGEWISE_INLINE void with_run_length(int64_t size, const Body& body) {
  // Each constant length lengthens the build, so rare ones are left to run time: runs of one or
  // two 16-byte vectors, and the types in which a CPU seldom trains.
  if constexpr (kVectorBytes == 16 || std::is_same_v<T, double> || std::is_same_v<T, Half>) {
    body(std::integral_constant<int, 0>{});
  } else if (size <= kLanes<T>) {
    body(std::integral_constant<int, 1>{});
  } else if (size <= 2 * kLanes<T>) {
    body(std::integral_constant<int, 2>{});
  } else {
    body(std::integral_constant<int, 0>{});
  }
}

}  // namespace
}  // namespace edgewise::cpu
