#include "cpu/kernels/attention_backward.h"

// GAT's backward passes. They need d only in sums over a row, and d is a dot product with the
// row's own node. So they add up weighted rows first, and take one dot product for the whole row.
namespace edgewise::cpu {
namespace {

/// The weights of the two sums: those of the forward pass, and those times the score's gain.
enum Sum : std::uint8_t { kPlain, kWithGain, kSums };

template <class T, class AnyPass>
EDGEWISE_INLINE void set_weights(const AnyPass& pass, int64_t i, Vec<T> softmax, Vec<T> gain,
                                 WeightedSums<T, kSums>& sums) {
  const Vec<T> weights = pass.multiplied(i, softmax);
  sums.weights[kPlain].set_vector(i, weights);
  sums.weights[kWithGain].set_vector(i, weights * gain);
}

/// For each head, the dot product of a weighted `sum` and a node's `own` row.
template <class T, class AnyPass>
EDGEWISE_INLINE Vec<T> dots(const AnyPass& pass, const Vec<T>* sum, const T* own) {
  const auto& run = pass.values;
  return run.sums(pass.count, [&](int64_t head, int64_t at) EDGEWISE_LAMBDA {
    return sum[(head * run.vectors()) + (at / kLanes<T>)] * load(own + (head * run.size) + at);
  });
}

template <class T, int kVectors>
void destinations(const AttentionBackwardProblem& problem, const AttentionSources& sources,
                  void* summaries, void* scratch, int64_t first_head, Range rows) {
  const AttentionInputs& in = problem.inputs;
  Pass<T, Score::kAdditive, kVectors> pass(in, sources, in.csc, sources.key, sources.value, kUnread,
                                           first_head);
  WeightedSums<T, kSums> values(pass.far_values(), scratch);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Destination<T, decltype(pass)> own(pass, problem, sources, summaries, row);
    Vec<T> gains{};
    if (own.edges.begin >= own.edges.end) values.clear();
    pass.each_stretch(row, own.edges, [&](const Stretch<T>& stretch) EDGEWISE_LAMBDA {
      pass.prepare_scores(stretch, own.query);
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        Vec<T> gain;
        const Vec<T> p = own.softmax(stretch, i, gain);
        gains += p * gain;
        set_weights(pass, i, p, gain, values);
      }
      values.add(stretch);
    });

    const Vec<T> delta = dots(pass, values[kPlain], own.grad);
    const Vec<T> gradient =
        dots(pass, values[kWithGain], own.grad) - (delta * sum_over_edges<T>(gains, pass.stride));
    own.keep_summary(delta);
    store_lanes(pass.place_in(problem.grad_query, own.node, 1), gradient, pass.count);
  }
}

template <class T, int kVectors>
void origins(const AttentionBackwardProblem& problem, const AttentionSources& sources,
             void* scratch, int64_t first_head, Range rows) {
  Pass<T, Score::kAdditive, kVectors> pass(problem.inputs, sources, problem.csr, kUnread,
                                           sources.grad_out, sources.summary, first_head);
  WeightedSums<T, kSums> grads(pass.far_values(), scratch);
  PerEdge<Real<T>, T> summaries[kSummaryParts];
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Origin<T, decltype(pass)> own(pass, problem, sources, summaries, row);
    Vec<T> deltas{};
    if (own.edges.begin >= own.edges.end) grads.clear();
    pass.each_stretch(row, own.edges, [&](const Stretch<T>& stretch) EDGEWISE_LAMBDA {
      own.prepare(stretch);
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        Vec<T> gain;
        const Vec<T> p = own.softmax(i, gain);
        deltas += keep<T>(stretch.lanes(i), p * gain * own.delta(i));
        set_weights(pass, i, p, gain, grads);
      }
      grads.add(stretch);
    });

    const Vec<T> gradient =
        dots(pass, grads[kWithGain], own.value) - sum_over_edges<T>(deltas, pass.stride);
    store_lanes(pass.place_in(problem.grad_key, own.node, 1), gradient, pass.count);
    pass.write(pass.values, problem.grad_value, own.node,
               [&](int64_t, int64_t k, int64_t) EDGEWISE_LAMBDA { return grads[kPlain][k]; });
  }
}

}  // namespace

template <>
void additive_destination_gradients<kIsa>(const AttentionBackwardProblem& problem,
                                          const AttentionSources& sources, void* summary,
                                          AttentionScratch scratch, Range rows) {
  for_heads(problem.inputs, [&]<class T, Score, int kVectors>(int64_t head) {
    destinations<T, kVectors>(problem, sources, summary, scratch.sums, head, rows);
  });
}

template <>
void additive_source_gradients<kIsa>(const AttentionBackwardProblem& problem,
                                     const AttentionSources& sources, AttentionScratch scratch,
                                     Range rows) {
  for_heads(problem.inputs, [&]<class T, Score, int kVectors>(int64_t head) {
    origins<T, kVectors>(problem, sources, scratch.sums, head, rows);
  });
}

}  // namespace edgewise::cpu
