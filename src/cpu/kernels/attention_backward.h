#pragma once

#include "cpu/kernels/attention.h"

// With p the softmax and d its gradient on an edge, the score's gradient is p * (d - delta), where
// delta is the sum of p * d over the destination's edges. One pass over destinations finds delta
// and the query's gradient; one over sources finds the rest. Neither writes another row's memory.
namespace edgewise::cpu {
namespace {

/// A row of the first pass, for whose successors it prefetches.
template <class T, class AnyPass>
struct Destination {
  using R = Real<T>;
  using V = Vec<T>;

  const AnyPass& pass;
  Range edges;
  int64_t node;
  const T* query;
  const T* grad;
  R* summary;
  /// These three are `repeated`.
  V largest;
  V reciprocal;
  V additive_query{};

  EDGEWISE_INLINE Destination(const AnyPass& pass, const AttentionBackwardProblem& problem,
                              const AttentionSources& sources, void* summaries, int64_t row)
      : pass(pass),
        edges(positions(pass.neighbours.rows, row, pass.fault)),
        node(node_of(pass.neighbours.rows, row, pass.fault)),
        query(row_of<T>(sources.query, node) + pass.key_start()),
        grad(row_of<T>(sources.grad_out, node) + pass.value_start()),
        summary(static_cast<R*>(summaries) + (node * kSummaryParts * pass.in.heads) + pass.first) {
    const AttentionInputs& in = pass.in;
    pass.fetch(row, in.query, in.key_size);
    pass.fetch(row, problem.grad_query, in.key_size);
    pass.fetch(row, problem.grad_out, in.value_size);
    pass.template fetch<R>(row, problem.stats, 2);
    pass.template fetch<R>(row, summaries, kSummaryParts);
    const R* stats = static_cast<const R*>(problem.stats) + (node * 2 * in.heads) + pass.first;
    largest = pass.repeated(load_lanes(stats, pass.count));
    reciprocal = pass.repeated(load_lanes(stats + in.heads, pass.count));
    if constexpr (AnyPass::kIsAdditive) additive_query = pass.repeated(load(query));
  }

  /// Vector `i` of a stretch's p, with zeros past its end. See Pass::scores for `gain`.
  EDGEWISE_INLINE V softmax(const Stretch<T>& stretch, int64_t i, V& gain) const {
    const V scores = pass.scores(i, additive_query, gain);
    return keep<T>(stretch.lanes(i), exp_nonpositive<T>(scores - largest) * reciprocal);
  }

  /// Leaves what the second pass needs to know.
  EDGEWISE_INLINE void keep_summary(V delta) const {
    const int64_t heads = pass.in.heads;
    store_lanes(summary + (kLargest * heads), largest, pass.count);
    store_lanes(summary + (kReciprocal * heads), reciprocal, pass.count);
    store_lanes(summary + (kDelta * heads), delta, pass.count);
    store_lanes(summary + (kAdditiveQuery * heads), additive_query, pass.count);
  }
};

/// A row of the second pass, likewise.
template <class T, class AnyPass>
struct Origin {
  using V = Vec<T>;
  using Summaries = PerEdge<Real<T>, T>[kSummaryParts];

  AnyPass& pass;
  /// Room for those of a stretch's destinations.
  Summaries& summaries;
  Range edges;
  int64_t node;
  const T* key;
  const T* value;
  V additive_key{};

  EDGEWISE_INLINE Origin(AnyPass& pass, const AttentionBackwardProblem& problem,
                         const AttentionSources& sources, Summaries& summaries, int64_t row)
      : pass(pass),
        summaries(summaries),
        edges(positions(pass.neighbours.rows, row, pass.fault)),
        node(node_of(pass.neighbours.rows, row, pass.fault)),
        key(row_of<T>(sources.key, node) + pass.key_start()),
        value(row_of<T>(sources.value, node) + pass.value_start()) {
    const AttentionInputs& in = pass.in;
    pass.fetch(row, in.key, in.key_size);
    pass.fetch(row, problem.grad_key, in.key_size);
    pass.fetch(row, in.key_is_value ? nullptr : in.value, in.value_size);
    pass.fetch(row, problem.grad_value, in.value_size);
    if constexpr (AnyPass::kIsAdditive) additive_key = pass.repeated(load(key));
  }

  /// Reads what `softmax` and `delta` need. An additive query is part of the summary.
  EDGEWISE_INLINE void prepare(const Stretch<T>& stretch) const {
    for (int part = 0; part < (AnyPass::kIsAdditive ? kSummaryParts : kAdditiveQuery); ++part) {
      const int64_t column = (part * pass.in.heads) + pass.first;
      gather(stretch, pass.window.lists[kSummaries], column, summaries[part]);
    }
    if constexpr (!AnyPass::kIsAdditive) pass.prepare_scores(stretch, key);
  }

  /// Vector `i` of a stretch's p, with any numbers past its end.
  EDGEWISE_INLINE V softmax(int64_t i, V& gain) const {
    const V scores = AnyPass::kIsAdditive
                         ? pass.scores_of(additive_key + summaries[kAdditiveQuery].vector(i), gain)
                         : pass.scores(i, V{}, gain);
    return exp_nonpositive<T>(scores - summaries[kLargest].vector(i)) *
           summaries[kReciprocal].vector(i);
  }

  [[nodiscard]] EDGEWISE_INLINE V delta(int64_t i) const { return summaries[kDelta].vector(i); }
};

}  // namespace
}  // namespace edgewise::cpu
