#pragma once

#include "cpu/kernels/stretch.h"
#include "ops/dropout.h"

// What the attention passes share. Each takes a vector's worth of heads at a time, and a row's
// edges in stretches: it first finds their weights, and then adds up weighted rows.
namespace edgewise::cpu {
namespace {

/// store_first, out of line to keep the loops around it small.
template <class T>
__attribute__((noinline)) void store_lanes(T* to, Vec<T> values, int64_t count) {
  store_first(to, values, count);
}

template <class T>
__attribute__((noinline)) Vec<T> load_lanes(const T* from, int64_t count) {
  return load_first(from, count);
}

/// The rows that a pass reads at the far end of each edge. Towards the sources they are the keys
/// and the values; towards the destinations, the queries and the output's gradients.
enum List : std::uint8_t { kKeys, kValues, kSummaries, kLists };

/// Stands in a list that a pass does not need.
constexpr Source kUnread{};

/// One pass over the rows of `neighbours`, for the heads `first` to `first + count`.
template <class T, Score kScore, int kVectors>
struct Pass {
  using R = Real<T>;
  using V = Vec<T>;
  static constexpr bool kIsAdditive = kScore == Score::kAdditive;

  const AttentionInputs& in;
  const Neighbours& neighbours;
  Fault fault;
  int64_t first;
  int64_t count;
  int64_t stride;
  Run<T, kVectors> keys;
  Run<T, kVectors> values;
  const T* vector;
  R factor;
  bool has_multipliers;
  /// Whether each stretch calls `read_edges`.
  bool reads_edges;
  Window<kLists> window;
  /// Of the current stretch: its edges' ids, dropout's factors, and those times the edge weights.
  int64_t edge_ids[kStretchEdges] = {};
  PerEdge<R, T> dropouts;
  PerEdge<R, T> multipliers;
  PerEdge<T, T> far_numbers;
  PerEdge<R, T> products;

  EDGEWISE_INLINE Pass(const AttentionInputs& in, const AttentionSources& sources,
                       const Neighbours& neighbours, const Source& far_keys,
                       const Source& far_values, const Source& summaries, int64_t first)
      : in(in),
        neighbours(neighbours),
        fault(sources.key.fault),
        first(first),
        count(smaller(in.heads - first, kLanes<T>)),
        stride(stride_for(count)),
        keys(in.key_size),
        values(in.value_size),
        vector(kScore == Score::kGatV2 ? row_of<T>(sources.vector, 0) + key_start() : nullptr),
        factor(static_cast<R>(in.factor)),
        has_multipliers(in.seed != nullptr || in.edge_weight != nullptr),
        reads_edges(has_multipliers),
        window(neighbours.rows, far_keys, far_values, summaries) {}

  [[nodiscard]] EDGEWISE_INLINE int64_t key_start() const { return first * keys.size; }
  [[nodiscard]] EDGEWISE_INLINE int64_t value_start() const { return first * values.size; }
  [[nodiscard]] EDGEWISE_INLINE FarRows<T> far_keys() const {
    return {window.lists[kKeys].of, key_start(), count, keys.size};
  }
  [[nodiscard]] EDGEWISE_INLINE FarRows<T> far_values() const {
    return {window.lists[kValues].of, value_start(), count, values.size};
  }

  /// Calls visit(stretch) along a row. The cuts depend on the row alone, and so does its rounding.
  template <class Visit>
  EDGEWISE_INLINE void each_stretch(int64_t row, Range edges, const Visit& visit) {
    for (int64_t begin = edges.begin; begin < edges.end; begin += kStretchEdges) {
      const int64_t end = smaller(begin + kStretchEdges, edges.end);
      if (begin < window.held.begin || end > window.held.end) [[unlikely]] {
        window.move_to(row, begin);
      }
      if (reads_edges) read_edges({begin, end});
      visit(Stretch<T>{begin - window.held.begin, end - begin, stride, begin == edges.begin});
    }
  }

  /// Sets `edge_ids`, `dropouts` and `multipliers` for the edges at these positions.
  __attribute__((noinline)) void read_edges(Range positions) {
    const auto heads = lane_numbers<std::uint32_t, T>() + static_cast<std::uint32_t>(first);
    const auto* weights = static_cast<const T*>(in.edge_weight);
    for (int64_t j = 0; j < positions.end - positions.begin; ++j) {
      const int64_t edge = edge_ids[j] =
          checked(id_at(neighbours.edge_ids, positions.begin + j), neighbours.rows.edges, fault);
      V dropout = splat<T>(1);
      if (in.seed != nullptr) {
        const auto kept = dropout_bits(*in.seed, edge, heads) >= in.drop_threshold;
        dropout = keep<T>(__builtin_convertvector(kept, Mask<T>),
                          splat<T>(static_cast<R>(in.keep_scale)));
      }
      store(dropouts.items + (j * stride), dropout);
      store(multipliers.items + (j * stride),
            weights != nullptr ? dropout * load_one(weights + edge) : dropout);
    }
  }

  /// Vector `i` of a stretch's numbers, times what takes their softmax to their weights.
  [[nodiscard]] EDGEWISE_INLINE V multiplied(int64_t i, V numbers) const {
    return has_multipliers ? numbers * multipliers.vector(i) : numbers;
  }

  /// A number for each head, once for each edge that a vector holds.
  [[nodiscard]] EDGEWISE_INLINE V repeated(V numbers) const {
    return for_every_edge<T>(numbers, stride);
  }

  /// Reads what `scores` needs. `near` is the key or query of the row's own node.
  EDGEWISE_INLINE void prepare_scores(const Stretch<T>& stretch, const T* near) {
    if constexpr (kIsAdditive) {
      gather(stretch, window.lists[kKeys], first, far_numbers);
    } else if constexpr (kScore == Score::kDot) {
      sum_terms(stretch, far_keys(), keys, Product<T>{near}, products);
    } else {
      sum_terms(stretch, far_keys(), keys, LeakySum<T>{near, vector, factor}, products);
    }
  }

  /// Vector `i` of the scores. An additive one needs the `repeated` numbers of the `near` end.
  /// Sets `gain` to their derivative by the sum that they are made from.
  EDGEWISE_INLINE V scores(int64_t i, V near, V& gain) const {
    return scores_of(kIsAdditive ? far_numbers.vector(i) + near : products.vector(i), gain);
  }

  EDGEWISE_INLINE V scores_of(V sums, V& gain) const {
    gain = splat<T>(kScore == Score::kGatV2 ? 1 : factor);
    if constexpr (kIsAdditive) gain = sums > 0 ? splat<T>(1) : gain;
    return rounded(sums * gain);
  }

  /// Calls body(head, index among padded vectors, index of the vector's first element).
  template <class Body>
  EDGEWISE_INLINE void each(const Run<T, kVectors>& run, const Body& body) const {
    for (int64_t head = 0; head < count; ++head) {
      run.each([&](int64_t k) EDGEWISE_LAMBDA {
        body(head, (head * run.vectors()) + k, (head * run.size) + (k * kLanes<T>));
      });
    }
  }

  /// Prefetches these heads of a node matrix for a row that comes soon.
  template <class Element = T>
  EDGEWISE_INLINE void fetch(int64_t row, const void* matrix, int64_t size) const {
    fetch_later_row<Element>(neighbours.rows, row, matrix, in.heads * size, first * size,
                             count * size);
  }

  /// Where these heads start in a node's row of a matrix with `size` elements for each head.
  template <class Element = T>
  [[nodiscard]] EDGEWISE_INLINE Element* place_in(void* matrix, int64_t node, int64_t size) const {
    return static_cast<Element*>(matrix) + (((node * in.heads) + first) * size);
  }

  /// Stores result(the arguments of `each`) in a node's row. A vector that passes the end of its
  /// head is stored whole where the next head will overwrite the excess.
  template <class Result>
  EDGEWISE_INLINE void write(const Run<T, kVectors>& run, void* matrix, int64_t node,
                             const Result& result) const {
    T* out = place_in(matrix, node, run.size);
    each(run, [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
      const V lanes = result(head, k, at);
      if (const int64_t room = (count * run.size) - at; room >= kLanes<T>) {
        store(out + at, lanes);
      } else {
        store_lanes(out + at, lanes, room);
      }
    });
  }
};

/// The lanes of a vector in memory, from where each is broadcast faster than from a register.
template <class T>
struct Lanes {
  Real<T> values[kLanes<T>];
  EDGEWISE_INLINE explicit Lanes(Vec<T> vector) { store(values, vector); }
  EDGEWISE_INLINE Real<T> operator[](int64_t lane) const { return values[lane]; }
};

/// Calls the template `body` with the arguments of the Pass that suits the inputs, and the first
/// of each vector's worth of heads.
template <class Body>
EDGEWISE_INLINE void for_heads(const AttentionInputs& in, const Body& body) {
  with_float_type(in.dtype, [&]<class T>(T) {
    const bool alike = in.score == Score::kAdditive || in.key_size == in.value_size;
    with_run_length<T>(alike ? in.value_size : INT64_MAX, [&](auto vectors) {
      for (int64_t head = 0; head < in.heads; head += kLanes<T>) {
        if (in.score == Score::kAdditive) {
          body.template operator()<T, Score::kAdditive, vectors.value>(head);
        } else if (in.score == Score::kGatV2) {
          body.template operator()<T, Score::kGatV2, vectors.value>(head);
        } else {
          body.template operator()<T, Score::kDot, vectors.value>(head);
        }
      }
    });
  });
}

}  // namespace
}  // namespace edgewise::cpu
