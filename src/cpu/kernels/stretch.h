#pragma once

#include "cpu/kernels/heads.h"

// A row's edges, a stretch at a time. The numbers of its edges and heads lie side by side, so that
// each lane of a vector does useful work however few heads there are.
namespace edgewise::cpu {
namespace {

constexpr int64_t kStretchEdges = 32;

/// For each edge of a stretch, a number for each head. The rest holds any numbers at all.
template <class Element, class T>
struct alignas(kVectorBytes) PerEdge {
  Element items[(kStretchEdges + 1) * kLanes<T>] = {};

  [[nodiscard]] EDGEWISE_INLINE Vec<T> vector(int64_t i) const {
    return load(items + (i * kLanes<T>));
  }
  EDGEWISE_INLINE void set_vector(int64_t i, Vec<T> values) {
    store(items + (i * kLanes<T>), values);
  }
};

/// Up to kStretchEdges edges that follow one another in a window.
template <class T>
struct Stretch {
  int64_t slot;
  int64_t edges;
  /// The numbers that each edge takes: the first power of two that holds the heads.
  int64_t stride;
  bool is_first;

  [[nodiscard]] EDGEWISE_INLINE int64_t vectors() const { return vectors_in<T>(edges * stride); }

  /// The lanes of vector `i` that belong to an edge.
  [[nodiscard]] EDGEWISE_INLINE Mask<T> lanes(int64_t i) const {
    return first_lanes<T>((edges * stride) - (i * kLanes<T>));
  }
};

EDGEWISE_INLINE int64_t stride_for(int64_t heads) {
  int64_t stride = 1;
  while (stride < heads) stride *= 2;
  return stride;
}

/// Joins the lanes that lie a multiple of `stride` apart. Each of them receives the result.
template <class T, int kDistance = kLanes<T> / 2, class Join>
EDGEWISE_INLINE Vec<T> fold(Vec<T> values, int64_t stride, const Join& join) {
  if constexpr (kDistance > 0) {
    if (kDistance >= stride) {
      return fold<T, kDistance / 2>(join(values, swap_lanes<T, kDistance>(values)), stride, join);
    }
  }
  return values;
}

template <class T>
EDGEWISE_INLINE Vec<T> sum_over_edges(Vec<T> values, int64_t stride) {
  return fold<T>(values, stride, [](Vec<T> a, Vec<T> b) EDGEWISE_LAMBDA { return a + b; });
}

/// The first `stride` lanes, over and over.
template <class T>
EDGEWISE_INLINE Vec<T> for_every_edge(Vec<T> values, int64_t stride) {
  return sum_over_edges<T>(keep<T>(first_lanes<T>(stride), values), stride);
}

/// Copies a stride of elements from `column` on, from the row of each edge. A whole vector would
/// often reach into a cache line that nothing else needs.
template <class Element, class T, int kStride = kLanes<T>>
EDGEWISE_INLINE void gather(const Stretch<T>& stretch, const Addresses& rows, int64_t column,
                            PerEdge<Element, T>& out) {
  if constexpr (kStride > 1) {
    if (stretch.stride < kStride)
      return gather<Element, T, kStride / 2>(stretch, rows, column, out);
  }
  const std::byte* const* addresses = rows.of + stretch.slot;
  const int64_t start = column * sizeof(Element);
  const int64_t edges = stretch.edges;
  for (int64_t j = 0; j < edges; ++j) {
    prefetch_line(addresses[j + kMostLookahead] + start);
    __builtin_memcpy(out.items + (j * kStride), addresses[j] + start, kStride * sizeof(Element));
  }
}

/// Some heads of `size` elements in the row at the far end of each edge, from `column` on.
template <class T>
struct FarRows {
  const std::byte* const* addresses;
  int64_t column;
  int64_t heads;
  int64_t size;

  [[nodiscard]] EDGEWISE_INLINE const T* of(int64_t slot) const {
    return reinterpret_cast<const T*>(addresses[slot]) + column;
  }
  /// How many edges ahead to prefetch.
  [[nodiscard]] EDGEWISE_INLINE int64_t ahead() const {
    return lookahead(heads * size * sizeof(T));
  }
};

/// The terms of a dot product with a `near` row.
template <class T>
struct Product {
  const T* near;

  EDGEWISE_INLINE Vec<T> operator()(Vec<T> far, int64_t at) const { return far * load(near + at); }
};

/// The terms of vector . leaky(near + far).
template <class T>
struct LeakySum {
  const T* near;
  const T* vector;
  Real<T> slope;

  EDGEWISE_INLINE Vec<T> operator()(Vec<T> far, int64_t at) const {
    const Vec<T> sum = far + load(near + at);
    return load(vector + at) * (sum > 0 ? sum : sum * slope);
  }
};

/// For each edge and head, sums term(a vector of the far row, its place). It is not inlined, so
/// that every pass rounds a score alike.
template <class T, int kVectors, class Term>
__attribute__((noinline)) void sum_terms(const Stretch<T> stretch, const FarRows<T> far,
                                         const Run<T, kVectors>& shape, const Term term,
                                         PerEdge<Real<T>, T>& out) {
  const Run<T, kVectors> run = shape;
  const int64_t ahead = far.ahead();
  Vec<T> partial[kLanes<T>];
  int64_t filled = 0;
  int64_t done = 0;
  for (int64_t j = 0; j < stretch.edges; ++j) {
    const T* row = far.of(stretch.slot + j);
    const T* later = far.of(stretch.slot + j + ahead);
    for (int64_t head = 0, start = 0; head < far.heads; ++head, start += run.size) {
      partial[filled + head] = run.partial_sum([&](int64_t at) EDGEWISE_LAMBDA {
        prefetch_line(later + start + at);
        return term(load(row + start + at), start + at);
      });
    }
    prefetch_line(later + ((far.heads - 1) * run.size) + (run.vectors() * kLanes<T>)-1);
    for (int64_t head = far.heads; head < stretch.stride; ++head) partial[filled + head] = Vec<T>{};
    filled += stretch.stride;
    if (filled == kLanes<T> || j + 1 == stretch.edges) {
      out.set_vector(done++, lane_sums<T>(partial, filled));
      filled = 0;
    }
  }
}

/// Sums the far rows of a stretch's edges, head by head, under each of kSums sets of weights.
/// With kSlopes it sums leaky'(near + far) in their place.
template <class T, int kSums, bool kSlopes = false>
class WeightedSums {
 public:
  PerEdge<Real<T>, T> weights[kSums];

  /// `room` has kSums vectors for each vector of the heads.
  EDGEWISE_INLINE WeightedSums(const FarRows<T>& far, void* room)
      : far_(far),
        length_(vectors_in<T>(far.size)),
        vectors_(far.heads * length_),
        ahead_(far.ahead()),
        sums_(static_cast<Vec<T>*>(room)) {}

  /// The vectors of sum `which`, with each head padded to whole ones. Free room follows the last.
  [[nodiscard]] EDGEWISE_INLINE Vec<T>* operator[](int which) const {
    return sums_ + (which * vectors_);
  }

  EDGEWISE_INLINE void clear() const {
    for (int64_t k = 0; k < kSums * vectors_; ++k) sums_[k] = Vec<T>{};
  }

  /// The first stretch of a row replaces the sums. The other arguments are for kSlopes.
  EDGEWISE_INLINE void add(const Stretch<T>& stretch, const T* near = nullptr, Real<T> slope = 0) {
    near_ = kSlopes ? near - far_.column : nullptr;
    slope_ = slope;
    Place place{};
    while (place.vector < vectors_) add_widest<kMostVectors>(stretch, place);
  }

 private:
  /// The sums of so many vectors stay in registers.
  static constexpr int kMostVectors = kVectorBytes == 64 ? 8 : 8 / kSums;

  struct Place {
    int64_t vector;
    int64_t head;
    int64_t part;
  };

  template <int kVectors>
  EDGEWISE_INLINE void add_widest(const Stretch<T>& stretch, Place& place) const {
    if constexpr (kVectors > 1) {
      constexpr int kFewer = kVectors > 4 ? 4 : kVectors - 1;
      if (vectors_ - place.vector < kVectors) return add_widest<kFewer>(stretch, place);
    }
    add_tile<kVectors>(stretch, place);
  }

  /// Adds the vectors from `place` on, and moves it past them.
  template <int kVectors>
  __attribute__((noinline)) void add_tile(const Stretch<T>& stretch, Place& place) const {
    Vec<T>* const out = sums_ + place.vector;
    int64_t columns[kVectors];
    int64_t heads[kVectors];
    Vec<T> sums[kSums][kVectors];
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
      columns[k] = far_.column + (place.head * far_.size) + (place.part * kLanes<T>);
      heads[k] = place.head;
      const bool ends_head = place.part + 1 == length_;
      place = {place.vector + 1, place.head + (ends_head ? 1 : 0), ends_head ? 0 : place.part + 1};
      unrolled<kSums>([&](int which) EDGEWISE_LAMBDA { sums[which][k] = Vec<T>{}; });
    });
    for (int64_t j = 0; j < stretch.edges; ++j) {
      const auto* row = reinterpret_cast<const T*>(far_.addresses[stretch.slot + j]);
      const auto* later = reinterpret_cast<const T*>(far_.addresses[stretch.slot + j + ahead_]);
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
        prefetch_line(later + columns[k]);
        Vec<T> values = load(row + columns[k]);
        if constexpr (kSlopes) {
          values = values + load(near_ + columns[k]) > 0 ? splat<T>(1) : splat<T>(slope_);
        }
        unrolled<kSums>([&](int which) EDGEWISE_LAMBDA {
          sums[which][k] += values * weights[which].items[(j * stretch.stride) + heads[k]];
        });
      });
      prefetch_line(later + columns[kVectors - 1] + kLanes<T> - 1);
    }
    unrolled<kSums>([&](int which) EDGEWISE_LAMBDA {
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
        Vec<T>& total = out[(which * vectors_) + k];
        total = stretch.is_first ? sums[which][k] : total + sums[which][k];
      });
    });
  }

  FarRows<T> far_;
  int64_t length_;
  int64_t vectors_;
  int64_t ahead_;
  Vec<T>* sums_;
  const T* near_ = nullptr;
  Real<T> slope_ = 0;
};

}  // namespace
}  // namespace edgewise::cpu
