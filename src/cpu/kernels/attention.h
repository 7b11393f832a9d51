#pragma once

#include "cpu/kernels/heads.h"
#include "ops/dropout.h"

// What the attention passes share. They take a vector's worth of heads at a time, one head to a
// lane, and finish each edge before the next, so that its arithmetic hides the next one's loads.
namespace edgewise::cpu {
namespace {

// Without masked stores, these are out of line to keep the loops around them small.
#ifdef __AVX512BW__
#define EDGEWISE_LANES EDGEWISE_INLINE
#else
#define EDGEWISE_LANES __attribute__((noinline))
#endif

template <class T>
EDGEWISE_LANES void store_lanes(T* to, Vec<T> values, int64_t count) {
  store_first(to, values, count);
}

template <class T>
EDGEWISE_LANES Vec<T> load_lanes(const T* from, int64_t count) {
  return load_first(from, count);
}

/// Heads `first` to `first + count`. All row pointers given to it point at head `first`.
template <class T, Score kScore, int kVectors>
struct Heads {
  using R = Real<T>;
  using V = Vec<T>;

  int64_t first;
  int64_t count;
  int64_t total;
  Run<T, kVectors> keys;
  Run<T, kVectors> values;
  const T* vector = nullptr;
  const T* edge_weight;
  R factor;
  R keep_scale;
  bool drops;
  std::uint64_t seed;
  std::uint32_t drop_threshold;

  EDGEWISE_INLINE Heads(const AttentionInputs& in, const AttentionSources& sources, int64_t first)
      : first(first),
        count(smaller(in.heads - first, kLanes<T>)),
        total(in.heads),
        keys(in.key_size),
        values(in.value_size),
        edge_weight(static_cast<const T*>(in.edge_weight)),
        factor(static_cast<R>(in.factor)),
        keep_scale(static_cast<R>(in.keep_scale)),
        drops(in.seed != nullptr),
        seed(drops ? *in.seed : 0),
        drop_threshold(in.drop_threshold) {
    if constexpr (kScore == Score::kGatV2) vector = row_of<T>(sources.vector, 0) + key_start();
  }

  [[nodiscard]] EDGEWISE_INLINE int64_t key_start() const { return first * keys.size; }
  [[nodiscard]] EDGEWISE_INLINE int64_t value_start() const { return first * values.size; }

  [[nodiscard]] EDGEWISE_INLINE V slope(V x) const {
    return x > 0 ? splat<T>(1) : splat<T>(factor);
  }

  [[nodiscard]] EDGEWISE_INLINE V dots(const Run<T, kVectors>& run, const T* a, const T* b) const {
    return run.sums(count, [&](int64_t head, int64_t at) EDGEWISE_LAMBDA {
      return load(a + (head * run.size) + at) * load(b + (head * run.size) + at);
    });
  }

  /// Sets `gain` to the score's derivative by the sum that it is made from.
  EDGEWISE_INLINE V additive_scores(V sum, V& gain) const {
    gain = slope(sum);
    return rounded(sum * gain);
  }

  EDGEWISE_INLINE V scores(const T* key, const T* query, V& gain) const {
    if constexpr (kScore == Score::kAdditive) {
      return additive_scores(load(key) + load(query), gain);
    } else if constexpr (kScore == Score::kDot) {
      gain = splat<T>(factor);
      return rounded(dots(keys, key, query) * factor);
    } else {
      gain = splat<T>(1);
      return keys.sums(count, [&](int64_t head, int64_t at) EDGEWISE_LAMBDA {
        at += head * keys.size;
        const V sum = load(key + at) + load(query + at);
        return load(vector + at) * (sum > 0 ? sum : sum * factor);
      });
    }
  }

  /// What dropout multiplies an edge's weights by.
  [[nodiscard]] EDGEWISE_INLINE V dropout(int64_t edge) const {
    if (!drops) return splat<T>(1);
    const auto heads = lane_numbers<std::uint32_t, T>() + static_cast<std::uint32_t>(first);
    const auto kept = dropout_bits(seed, edge, heads) >= drop_threshold;
    return keep<T>(__builtin_convertvector(kept, Mask<T>), splat<T>(keep_scale));
  }

  [[nodiscard]] EDGEWISE_INLINE R weight_of(int64_t edge) const {
    return edge_weight != nullptr ? load_one(edge_weight + edge) : 1;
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

  /// `each`, while prefetching the same heads of a later edge's row.
  template <class Body>
  EDGEWISE_INLINE void each(const Run<T, kVectors>& run, const T* later, const Body& body) const {
    each(run, [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
      prefetch(later + at, 1);
      body(head, k, at);
    });
    prefetch(later + (count * run.size) - 1, 1);
  }

  /// Prefetches these heads of a row.
  EDGEWISE_INLINE void fetch(const Run<T, kVectors>& run, const T* row) const {
    prefetch(row, count * run.size);
  }

  /// Prefetches these heads of a node matrix for a row that comes soon.
  EDGEWISE_INLINE void fetch(const Run<T, kVectors>& run, const Rows& rows, int64_t row,
                             const void* matrix) const {
    fetch_later_row<T>(rows, row, matrix, total * run.size, first * run.size, count * run.size);
  }

  /// How many edges ahead to prefetch.
  [[nodiscard]] EDGEWISE_INLINE int64_t ahead() const {
    return lookahead(count * values.size * sizeof(T));
  }

  EDGEWISE_INLINE void clear(const Run<T, kVectors>& run, V* sums) const {
    each(run, [&](int64_t, int64_t k, int64_t) EDGEWISE_LAMBDA { sums[k] = V{}; });
  }

  /// Stores result(the arguments of `each`). A vector that passes the end of its head is stored
  /// whole where the next head will overwrite the excess.
  template <class Result>
  EDGEWISE_INLINE void write(const Run<T, kVectors>& run, T* out, const Result& result) const {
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

/// Stores a destination's statistics, and its `sums` as the output.
template <class T, Score kScore, int kVectors>
EDGEWISE_INLINE void finish_row(const Heads<T, kScore, kVectors>& heads,
                                const AttentionProblem& problem, const AttentionSources& sources,
                                int64_t node, const Vec<T>* sums, Vec<T> largest,
                                Vec<T> reciprocal) {
  Real<T>* stats = static_cast<Real<T>*>(problem.stats) + (node * 2 * heads.total) + heads.first;
  store_lanes(stats, largest, heads.count);
  store_lanes(stats + heads.total, reciprocal, heads.count);
  const Lanes<T> reciprocals(reciprocal);
  const T* bias =
      problem.bias != nullptr ? row_of<T>(sources.bias, 0) + heads.value_start() : nullptr;
  T* out =
      static_cast<T*>(problem.out) + (node * heads.total * heads.values.size) + heads.value_start();
  heads.write(heads.values, out, [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
    return (sums[k] * reciprocals[head]) + (bias != nullptr ? load(bias + at) : Vec<T>{});
  });
}

/// Prefetches what the backward pass over destinations will need for a row that comes soon.
template <class T, Score kScore, int kVectors>
EDGEWISE_INLINE void fetch_destination(const Heads<T, kScore, kVectors>& heads,
                                       const AttentionBackwardProblem& problem,
                                       const void* summaries, int64_t row) {
  const Rows& rows = problem.inputs.csc.rows;
  const int64_t summary = kSummaryParts * heads.total;
  heads.fetch(heads.keys, rows, row, problem.inputs.query);
  heads.fetch(heads.keys, rows, row, problem.grad_query);
  heads.fetch(heads.values, rows, row, problem.grad_out);
  fetch_later_row<Real<T>>(rows, row, problem.stats, 2 * heads.total, heads.first, heads.total + 1);
  fetch_later_row<Real<T>>(rows, row, summaries, summary, 0, smaller(summary, 64));
}

/// The same for the pass over sources.
template <class T, Score kScore, int kVectors>
EDGEWISE_INLINE void fetch_source(const Heads<T, kScore, kVectors>& heads,
                                  const AttentionBackwardProblem& problem, int64_t row) {
  const AttentionInputs& in = problem.inputs;
  heads.fetch(heads.keys, problem.csr.rows, row, in.key);
  heads.fetch(heads.keys, problem.csr.rows, row, problem.grad_key);
  heads.fetch(heads.values, problem.csr.rows, row, in.key_is_value ? nullptr : in.value);
  heads.fetch(heads.values, problem.csr.rows, row, problem.grad_value);
}

template <class T, Score kScore, int kVectors>
EDGEWISE_INLINE void keep_summary(const Heads<T, kScore, kVectors>& heads, void* summaries,
                                  int64_t node, Vec<T> largest, Vec<T> reciprocal, Vec<T> delta,
                                  Vec<T> query) {
  auto* own = static_cast<Real<T>*>(summaries) + (node * kSummaryParts * heads.total) + heads.first;
  store_lanes(own + (kLargest * heads.total), largest, heads.count);
  store_lanes(own + (kReciprocal * heads.total), reciprocal, heads.count);
  store_lanes(own + (kDelta * heads.total), delta, heads.count);
  store_lanes(own + (kAdditiveQuery * heads.total), query, heads.count);
}

/// Calls the template `body` with the arguments of Heads that suit the inputs.
template <class Body>
EDGEWISE_INLINE void with_heads(const AttentionInputs& in, const Body& body) {
  with_float_type(in.dtype, [&]<class T>(T) {
    const bool alike = in.score == Score::kAdditive || in.key_size == in.value_size;
    with_run_length<T>(alike ? in.value_size : INT64_MAX, [&](auto vectors) {
      if (in.score == Score::kAdditive) {
        body.template operator()<T, Score::kAdditive, vectors.value>();
      } else if (in.score == Score::kGatV2) {
        body.template operator()<T, Score::kGatV2, vectors.value>();
      } else {
        body.template operator()<T, Score::kDot, vectors.value>();
      }
    });
  });
}

}  // namespace
}  // namespace edgewise::cpu
