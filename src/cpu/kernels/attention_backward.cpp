#include "cpu/kernels/attention_backward.h"

// The backward passes for every score, which find d edge by edge.
namespace edgewise::cpu {
namespace {

template <class T, Score kScore, int kVectors>
struct Backward : Pass<T, kScore, kVectors> {
  using R = Real<T>;
  using V = Vec<T>;
  /// Weighted sums of the score's derivative by the near end's row, but for vector and gain.
  template <int kSums>
  using Directions = WeightedSums<T, kSums, kScore == Score::kGatV2>;

  const Source& given_gradients;
  /// Of the current stretch: the gradient of its final weights.
  PerEdge<R, T> grad_weights;

  EDGEWISE_INLINE Backward(const AttentionInputs& in, const AttentionSources& sources,
                           const Neighbours& neighbours, const Source& far_keys,
                           const Source& far_values, const Source& summaries, int64_t first)
      : Pass<T, kScore, kVectors>(in, sources, neighbours, far_keys, far_values, summaries, first),
        given_gradients(sources.grad_weights) {
    this->reads_edges |= is_given_gradients();
  }

  [[nodiscard]] EDGEWISE_INLINE bool is_given_gradients() const {
    return given_gradients.row_bytes != 0;
  }

  /// `near` is the value, or the output's gradient, of the row's own node.
  EDGEWISE_INLINE void find_grad_weights(const Stretch<T>& stretch, const T* near) {
    sum_terms(stretch, this->far_values(), this->values, Product<T>{near}, grad_weights);
    for (int64_t j = 0; is_given_gradients() && j < stretch.edges; ++j) {
      R* at = grad_weights.items + (j * stretch.stride);
      const V given = load(row_of<R>(given_gradients, this->edge_ids[j]) + this->first);
      store_lanes(at, load(at) + given, this->count);
    }
  }

  /// The gradient of the near end's row from the weighted sum of its directions. Since
  /// leaky(x) = x * leaky'(x), the same sum gives this end's part of the vector's gradient.
  EDGEWISE_INLINE V gradient(V sum, const T* near, int64_t head, int64_t at, R* grad_vector) const {
    if constexpr (kScore == Score::kGatV2) {
      R* share = grad_vector + this->key_start() + at;
      const int64_t count = ((head + 1) * this->keys.size) - at;
      store_lanes(share, load_lanes(share, count) + (sum * load(near + at)), count);
      return sum * load(this->vector + at);
    } else {
      return sum;
    }
  }
};

/// Adds the `terms` of these heads to the gradients of a stretch's edge weights.
template <class T, class AnyPass>
__attribute__((noinline)) void add_to_edges(const AnyPass& pass, const Stretch<T>& stretch,
                                            const PerEdge<Real<T>, T>& terms, T* gradients) {
  for (int64_t j = 0; j < stretch.edges; ++j) {
    T* out = gradients + pass.edge_ids[j];
    Real<T> sum = pass.first > 0 ? load_one(out) : 0;
    for (int64_t head = 0; head < pass.count; ++head) sum += terms.items[(j * pass.stride) + head];
    store_lanes(out, splat<T>(sum), 1);
  }
}

template <class T, Score kScore, int kVectors>
void destinations(const AttentionBackwardProblem& problem, const AttentionSources& sources,
                  void* summaries, AttentionScratch scratch, int64_t first_head, Range rows) {
  using R = Real<T>;
  using V = Vec<T>;
  using ThisPass = Backward<T, kScore, kVectors>;
  const AttentionInputs& in = problem.inputs;
  ThisPass pass(in, sources, in.csc, sources.key, sources.value, kUnread, first_head);
  // Delta is known only at the end of the row, so the terms with and without it are summed apart.
  enum Sum : std::uint8_t { kWithD, kWithoutD };
  typename ThisPass::template Directions<2> directions(pass.far_keys(), scratch.sums);
  T* const grad_edge_weight = static_cast<T*>(problem.grad_edge_weight);
  PerEdge<R, T> edge_terms;

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Destination<T, ThisPass> own(pass, problem, sources, summaries, row);
    V delta{};
    V gains[2] = {};
    if (own.edges.begin >= own.edges.end) directions.clear();
    pass.each_stretch(row, own.edges, [&](const Stretch<T>& stretch) EDGEWISE_LAMBDA {
      pass.prepare_scores(stretch, own.query);
      pass.find_grad_weights(stretch, own.grad);
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        V gain;
        const V p = own.softmax(stretch, i, gain);
        const V unweighted = p * pass.grad_weights.vector(i);
        const V pd = keep<T>(stretch.lanes(i), pass.multiplied(i, unweighted));
        delta += pd;
        if (grad_edge_weight != nullptr)
          edge_terms.set_vector(i, unweighted * pass.dropouts.vector(i));
        if constexpr (ThisPass::kIsAdditive) {
          gains[kWithD] += pd * gain;
          gains[kWithoutD] += p * gain;
        } else {
          directions.weights[kWithD].set_vector(i, pd * gain);
          directions.weights[kWithoutD].set_vector(i, p * gain);
        }
      }
      if (grad_edge_weight != nullptr) add_to_edges(pass, stretch, edge_terms, grad_edge_weight);
      if constexpr (!ThisPass::kIsAdditive) directions.add(stretch, own.query, pass.factor);
    });

    delta = sum_over_edges<T>(delta, pass.stride);
    own.keep_summary(delta);
    if constexpr (ThisPass::kIsAdditive) {
      const V with_d = sum_over_edges<T>(gains[kWithD], pass.stride);
      const V without_d = sum_over_edges<T>(gains[kWithoutD], pass.stride);
      store_lanes(pass.place_in(problem.grad_query, own.node, 1), with_d - (delta * without_d),
                  pass.count);
    } else {
      const Lanes<T> deltas(delta);
      pass.write(pass.keys, problem.grad_query, own.node,
                 [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
                   const V sum = directions[kWithD][k] - (directions[kWithoutD][k] * deltas[head]);
                   return pass.gradient(sum, own.query, head, at,
                                        static_cast<R*>(scratch.grad_vector));
                 });
    }
  }
}

template <class T, Score kScore, int kVectors>
void origins(const AttentionBackwardProblem& problem, const AttentionSources& sources,
             AttentionScratch scratch, int64_t first_head, Range rows) {
  using R = Real<T>;
  using V = Vec<T>;
  using ThisPass = Backward<T, kScore, kVectors>;
  const AttentionInputs& in = problem.inputs;
  ThisPass pass(in, sources, problem.csr, ThisPass::kIsAdditive ? kUnread : sources.query,
                sources.grad_out, sources.summary, first_head);
  typename ThisPass::template Directions<1> directions(pass.far_keys(), scratch.sums);
  WeightedSums<T, 1> values(pass.far_values(), directions[1]);
  PerEdge<R, T> summaries[kSummaryParts];

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Origin<T, ThisPass> own(pass, problem, sources, summaries, row);
    V additive_sum{};
    if (own.edges.begin >= own.edges.end) {
      directions.clear();
      values.clear();
    }
    pass.each_stretch(row, own.edges, [&](const Stretch<T>& stretch) EDGEWISE_LAMBDA {
      own.prepare(stretch);
      pass.find_grad_weights(stretch, own.value);
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        V gain;
        const V p = own.softmax(i, gain);
        const V d = pass.multiplied(i, pass.grad_weights.vector(i));
        const V grad_sum = p * (d - own.delta(i)) * gain;
        values.weights[0].set_vector(i, pass.multiplied(i, p));
        if constexpr (ThisPass::kIsAdditive) {
          additive_sum += keep<T>(stretch.lanes(i), grad_sum);
        } else {
          directions.weights[0].set_vector(i, grad_sum);
        }
      }
      values.add(stretch);
      if constexpr (!ThisPass::kIsAdditive) directions.add(stretch, own.key, pass.factor);
    });

    if constexpr (ThisPass::kIsAdditive) {
      additive_sum = sum_over_edges<T>(additive_sum, pass.stride);
      // An additive key can be its own value only if each head has a single element.
      for (int64_t head = 0; in.key_is_value && head < pass.count; ++head) {
        additive_sum[head] += values[0][head][0];
      }
      store_lanes(pass.place_in(problem.grad_key, own.node, 1), additive_sum, pass.count);
    } else {
      pass.write(pass.keys, problem.grad_key, own.node,
                 [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
                   return pass.gradient(directions[0][k], own.key, head, at,
                                        static_cast<R*>(scratch.grad_vector)) +
                          (in.key_is_value ? values[0][k] : V{});
                 });
    }
    if (in.key_is_value) continue;
    pass.write(pass.values, problem.grad_value, own.node,
               [&](int64_t, int64_t k, int64_t) EDGEWISE_LAMBDA { return values[0][k]; });
  }
}

}  // namespace

template <>
void attention_destination_gradients<kIsa>(const AttentionBackwardProblem& problem,
                                           const AttentionSources& sources, void* summary,
                                           AttentionScratch scratch, Range rows) {
  for_heads(problem.inputs, [&]<class T, Score kScore, int kVectors>(int64_t head) {
    destinations<T, kScore, kVectors>(problem, sources, summary, scratch, head, rows);
  });
}

template <>
void attention_source_gradients<kIsa>(const AttentionBackwardProblem& problem,
                                      const AttentionSources& sources, AttentionScratch scratch,
                                      Range rows) {
  for_heads(problem.inputs, [&]<class T, Score kScore, int kVectors>(int64_t head) {
    origins<T, kScore, kVectors>(problem, sources, scratch, head, rows);
  });
}

template <>
void sum_shares<kIsa>(DType dtype, const void* shares, int64_t count, int64_t width, void* out) {
  with_float_type(dtype, [&]<class T>(T) {
    for (int64_t first = 0; first < width; first += kLanes<T>) {
      Vec<T> sum{};
      for (int64_t share = 0; share < count; ++share) {
        sum += load_lanes(static_cast<const Real<T>*>(shares) + (share * width) + first,
                          width - first);
      }
      store_lanes(static_cast<T*>(out) + first, sum, width - first);
    }
  });
}

}  // namespace edgewise::cpu
