#include "cpu/kernels/attention.h"

namespace edgewise::cpu {
namespace {

/// Leaves a stretch's `scores` in the place of its weights, for `weigh`.
template <class T, class AnyPass>
__attribute__((noinline)) void keep_scores(const AnyPass& pass, const Stretch<T>& stretch,
                                           const PerEdge<Real<T>, T>& scores, void* weights) {
  for (int64_t j = 0; j < stretch.edges; ++j) {
    store_lanes(pass.template place_in<Real<T>>(weights, pass.edge_ids[j], 1),
                load(scores.items + (j * stretch.stride)), pass.count);
  }
}

/// Turns the kept scores of a row into weights.
template <class T, class AnyPass>
__attribute__((noinline)) void weigh(AnyPass& pass, Range edges, Vec<T> largest, Vec<T> reciprocal,
                                     void* weights) {
  for (int64_t begin = edges.begin; begin < edges.end; begin += kStretchEdges) {
    const int64_t end = smaller(begin + kStretchEdges, edges.end);
    pass.read_edges({begin, end});
    for (int64_t j = 0; j < end - begin; ++j) {
      auto* at = pass.template place_in<Real<T>>(weights, pass.edge_ids[j], 1);
      const Vec<T> softmax = exp_nonpositive<T>(load_lanes(at, pass.count) - largest) * reciprocal;
      store_lanes(at, softmax * load(pass.multipliers.items + (j * pass.stride)), pass.count);
    }
  }
}

template <class T, Score kScore, int kVectors>
void attend(const AttentionProblem& problem, const AttentionSources& sources, void* scratch,
            int64_t first_head, Range rows) {
  using R = Real<T>;
  using V = Vec<T>;
  const AttentionInputs& in = problem.inputs;
  Pass<T, kScore, kVectors> pass(in, sources, in.csc, sources.key, sources.value, kUnread,
                                 first_head);
  WeightedSums<T, 1> values(pass.far_values(), scratch);
  PerEdge<R, T>& weights = values.weights[0];
  V* const sums = values[0];
  const bool keeps_weights = problem.weights != nullptr;
  pass.reads_edges |= keeps_weights;
  const T* bias =
      problem.bias != nullptr ? row_of<T>(sources.bias, 0) + pass.value_start() : nullptr;
  const auto larger = [](V a, V b) EDGEWISE_LAMBDA { return b > a ? b : a; };

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(in.csc.rows, row, pass.fault);
    const int64_t node = node_of(in.csc.rows, row, pass.fault);
    pass.fetch(row, in.query, in.key_size);
    pass.fetch(row, problem.out, in.value_size);
    pass.template fetch<R>(row, problem.stats, 2);
    const T* query = row_of<T>(sources.query, node) + pass.key_start();
    const V near = pass.kIsAdditive ? pass.repeated(load(query)) : V{};
    V largest = splat<T>(kLowest<T>);
    V total{};
    if (edges.begin >= edges.end) values.clear();
    pass.each_stretch(row, edges, [&](const Stretch<T>& stretch) EDGEWISE_LAMBDA {
      pass.prepare_scores(stretch, query);
      const V before = largest;
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        V gain;
        const V scores = pass.scores(i, near, gain);
        weights.set_vector(i, stretch.lanes(i) ? scores : splat<T>(-kInfinity<T>));
        largest = larger(largest, weights.vector(i));
      }
      if (keeps_weights) keep_scores(pass, stretch, weights, problem.weights);

      // Online softmax: what earlier stretches have added shrinks when the largest score rises.
      largest = fold<T>(largest, pass.stride, larger);
      if (!stretch.is_first) {
        const V shrink = exp_nonpositive<T>(before - largest);
        const Lanes<T> shrinks(shrink);
        total *= shrink;
        pass.each(pass.values, [&](int64_t head, int64_t k, int64_t)
                                   EDGEWISE_LAMBDA { sums[k] *= shrinks[head]; });
      }
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        const V terms = exp_nonpositive<T>(weights.vector(i) - largest);
        total += terms;
        weights.set_vector(i, pass.multiplied(i, terms));
      }
      values.add(stretch);
    });

    const V reciprocal = edges.begin < edges.end ? 1 / sum_over_edges<T>(total, pass.stride) : V{};
    R* stats = static_cast<R*>(problem.stats) + (node * 2 * in.heads) + first_head;
    store_lanes(stats, largest, pass.count);
    store_lanes(stats + in.heads, reciprocal, pass.count);
    const Lanes<T> reciprocals(reciprocal);
    pass.write(pass.values, problem.out, node,
               [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
                 return (sums[k] * reciprocals[head]) + (bias != nullptr ? load(bias + at) : V{});
               });
    if (keeps_weights) weigh<T>(pass, edges, largest, reciprocal, problem.weights);
  }
}

}  // namespace

template <>
void attention_rows<kIsa>(const AttentionProblem& problem, const AttentionSources& sources,
                          AttentionScratch scratch, Range rows) {
  for_heads(problem.inputs, [&]<class T, Score kScore, int kVectors>(int64_t head) {
    attend<T, kScore, kVectors>(problem, sources, scratch.sums, head, rows);
  });
}

}  // namespace edgewise::cpu
