#include "cpu/kernels/attention.h"

// With p the softmax and d its gradient on an edge, the score's gradient is p * (d - delta), where
// delta is the sum of p * d over the destination's edges. One pass over destinations finds delta
// and the query's gradient; one over sources finds the rest. Neither writes another row's memory.
namespace edgewise::cpu {
namespace {

template <class T, Score kScore, int kVectors>
struct Backward : Heads<T, kScore, kVectors> {
  using R = Real<T>;
  using V = Vec<T>;

  const Source& grad_weights;
  Ids edge_ids;
  int64_t num_edges;
  Fault fault;
  bool per_edge;

  EDGEWISE_INLINE Backward(const AttentionBackwardProblem& problem, const AttentionSources& sources,
                           const Neighbours& neighbours, int64_t first_head)
      : Heads<T, kScore, kVectors>(problem.inputs, sources, first_head),
        grad_weights(sources.grad_weights),
        edge_ids(neighbours.edge_ids),
        num_edges(neighbours.rows.edges),
        fault(sources.key.fault),
        per_edge(this->drops || this->edge_weight != nullptr || grad_weights.row_bytes != 0) {}

  struct Edge {
    int64_t id;
    V grad_weight;  // the gradient of the edge's final weights
    V dropout;
    V multiplier;  // from the softmax to those weights
  };

  [[nodiscard]] EDGEWISE_INLINE Edge edge(int64_t position, const T* grad, const T* value) const {
    Edge edge{0, this->dots(this->values, grad, value), splat<T>(1), splat<T>(1)};
    if (per_edge) {
      edge.id = checked(id_at(edge_ids, position), num_edges, fault);
      edge.dropout = this->dropout(edge.id);
      edge.multiplier = edge.dropout * this->weight_of(edge.id);
      if (grad_weights.row_bytes != 0)
        edge.grad_weight += load(row_of<R>(grad_weights, edge.id) + this->first);
    }
    return edge;
  }

  /// The score's derivative by the near end's row, but for the vector and the gain.
  [[nodiscard]] EDGEWISE_INLINE V direction(const T* near, const T* far) const {
    if constexpr (kScore == Score::kGatV2) {
      return this->slope(load(near) + load(far));
    } else {
      return load(far);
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

template <class T, Score kScore, int kVectors>
void destinations(const AttentionBackwardProblem& problem, const AttentionSources& sources,
                  void* summaries, AttentionScratch scratch, int64_t first_head, Range rows) {
  using R = Real<T>;
  using V = Vec<T>;
  const AttentionInputs& in = problem.inputs;
  const Neighbours csc = in.csc;
  const Backward<T, kScore, kVectors> heads(problem, sources, csc, first_head);
  enum List : std::uint8_t { kKey, kValue };
  Window<2> window(csc.rows, sources.key, sources.value);
  const int64_t ahead = heads.ahead();
  const bool key_is_value = in.key_is_value;
  T* const grad_edge_weight = static_cast<T*>(problem.grad_edge_weight);
  // Delta is known only at the end of the row, so the terms with and without it are summed apart.
  V* __restrict const with_d = static_cast<V*>(scratch.sums);
  V* __restrict const without_d = with_d + (heads.count * heads.keys.length);

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(csc.rows, row, heads.fault);
    const int64_t node = node_of(csc.rows, row, heads.fault);
    fetch_destination(heads, problem, summaries, row);
    const T* query = row_of<T>(sources.query, node) + heads.key_start();
    const T* grad = row_of<T>(sources.grad_out, node) + heads.value_start();
    const R* stats = static_cast<const R*>(problem.stats) + (node * 2 * in.heads) + first_head;
    const V largest = load_lanes(stats, heads.count);
    const V reciprocal = load_lanes(stats + in.heads, heads.count);
    V delta{};
    V gain_with_d{};
    V gain_without_d{};
    if constexpr (kScore != Score::kAdditive) {
      heads.clear(heads.keys, with_d);
      heads.clear(heads.keys, without_d);
    }
    window.each(row, edges, [&](int64_t slot) EDGEWISE_LAMBDA {
      heads.fetch(heads.values, window.at<T>(kValue, slot + ahead, heads.value_start()));
      if (!key_is_value)
        heads.fetch(heads.keys, window.at<T>(kKey, slot + ahead, heads.key_start()));
      const T* key = window.at<T>(kKey, slot, heads.key_start());
      V gain;
      const V p = exp_nonpositive<T>(heads.scores(key, query, gain) - largest) * reciprocal;
      const auto edge =
          heads.edge(window.position(slot), grad, window.at<T>(kValue, slot, heads.value_start()));
      const V pd = p * edge.grad_weight * edge.multiplier;
      delta += pd;
      if (grad_edge_weight != nullptr) {
        const V terms = keep<T>(first_lanes<T>(heads.count), p * edge.grad_weight * edge.dropout);
        T* out = grad_edge_weight + edge.id;
        store_lanes(out, lane_sums<T>(&terms, 1) + (first_head > 0 ? load_one(out) : 0), 1);
      }
      if constexpr (kScore == Score::kAdditive) {
        gain_with_d += pd * gain;
        gain_without_d += p * gain;
      } else {
        const Lanes<T> first(pd * gain);
        const Lanes<T> second(p * gain);
        heads.each(heads.keys, [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
          const V direction = heads.direction(query + at, key + at);
          with_d[k] += direction * first[head];
          without_d[k] += direction * second[head];
        });
      }
    });

    keep_summary(heads, summaries, node, largest, reciprocal, delta, load(query));
    T* out =
        static_cast<T*>(problem.grad_query) + (node * in.heads * in.key_size) + heads.key_start();
    if constexpr (kScore == Score::kAdditive) {
      store_lanes(out, gain_with_d - (delta * gain_without_d), heads.count);
    } else {
      const Lanes<T> deltas(delta);
      heads.write(heads.keys, out, [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
        return heads.gradient(with_d[k] - (without_d[k] * deltas[head]), query, head, at,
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
  const AttentionInputs& in = problem.inputs;
  const Neighbours csr = problem.csr;
  const Backward<T, kScore, kVectors> heads(problem, sources, csr, first_head);
  enum List : std::uint8_t { kGrad, kSummary, kQuery };
  Window<kScore == Score::kAdditive ? 2 : 3> window(csr.rows, sources.grad_out, sources.summary);
  if constexpr (kScore != Score::kAdditive) window.lists[kQuery].source = &sources.query;
  // A whole vector is loaded for each part of a summary, and may reach into the next cache line.
  constexpr SummaryPart kLastPart = kScore == Score::kAdditive ? kAdditiveQuery : kDelta;
  const int64_t all_heads = in.heads;
  const int64_t ahead = heads.ahead();
  V* __restrict const key_sums = static_cast<V*>(scratch.sums);
  V* __restrict const value_sums = key_sums + (heads.count * heads.keys.length);

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(csr.rows, row, heads.fault);
    const int64_t node = node_of(csr.rows, row, heads.fault);
    fetch_source(heads, problem, row);
    const T* key = row_of<T>(sources.key, node) + heads.key_start();
    const T* value = row_of<T>(sources.value, node) + heads.value_start();
    V additive_sum{};
    if constexpr (kScore != Score::kAdditive) heads.clear(heads.keys, key_sums);
    heads.clear(heads.values, value_sums);
    window.each(row, edges, [&](int64_t slot) EDGEWISE_LAMBDA {
      prefetch(window.template at<R>(kSummary, slot + ahead),
               smaller((kLastPart * all_heads) + kLanes<T>, 64));
      const R* summary = window.template at<R>(kSummary, slot, first_head);
      const auto part = [&](SummaryPart which)
                            EDGEWISE_LAMBDA { return load(summary + (which * all_heads)); };
      const T* query = nullptr;
      V gain;
      V score;
      if constexpr (kScore == Score::kAdditive) {
        score = heads.additive_scores(load(key) + part(kAdditiveQuery), gain);
      } else {
        heads.fetch(heads.keys, window.template at<T>(kQuery, slot + ahead, heads.key_start()));
        query = window.template at<T>(kQuery, slot, heads.key_start());
        score = heads.scores(key, query, gain);
      }
      const V p = exp_nonpositive<T>(score - part(kLargest)) * part(kReciprocal);
      const T* grad = window.template at<T>(kGrad, slot, heads.value_start());
      const T* later = window.template at<T>(kGrad, slot + ahead, heads.value_start());
      const auto edge = heads.edge(window.position(slot), grad, value);
      const V grad_sum = p * ((edge.grad_weight * edge.multiplier) - part(kDelta)) * gain;
      const Lanes<T> weights(p * edge.multiplier);
      heads.each(heads.values, later, [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
        value_sums[k] += load(grad + at) * weights[head];
      });
      if constexpr (kScore == Score::kAdditive) {
        additive_sum += grad_sum;
      } else {
        const Lanes<T> factors(grad_sum);
        heads.each(heads.keys, [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
          key_sums[k] += heads.direction(key + at, query + at) * factors[head];
        });
      }
    });

    T* out =
        static_cast<T*>(problem.grad_key) + (node * all_heads * in.key_size) + heads.key_start();
    if constexpr (kScore == Score::kAdditive) {
      // An additive key can be its own value only if each head has a single element.
      for (int64_t head = 0; in.key_is_value && head < heads.count; ++head) {
        additive_sum[head] += value_sums[head][0];
      }
      store_lanes(out, additive_sum, heads.count);
    } else {
      heads.write(heads.keys, out, [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
        return heads.gradient(key_sums[k], key, head, at, static_cast<R*>(scratch.grad_vector)) +
               (in.key_is_value ? value_sums[k] : V{});
      });
    }
    if (in.key_is_value) continue;
    out = static_cast<T*>(problem.grad_value) + (node * all_heads * in.value_size) +
          heads.value_start();
    heads.write(heads.values, out,
                [&](int64_t, int64_t k, int64_t) EDGEWISE_LAMBDA { return value_sums[k]; });
  }
}

}  // namespace

template <>
void attention_destination_gradients<kIsa>(const AttentionBackwardProblem& problem,
                                           const AttentionSources& sources, void* summary,
                                           AttentionScratch scratch, Range rows) {
  with_heads(problem.inputs, [&]<class T, Score kScore, int kVectors> {
    for (int64_t head = 0; head < problem.inputs.heads; head += kLanes<T>) {
      destinations<T, kScore, kVectors>(problem, sources, summary, scratch, head, rows);
    }
  });
}

template <>
void attention_source_gradients<kIsa>(const AttentionBackwardProblem& problem,
                                      const AttentionSources& sources, AttentionScratch scratch,
                                      Range rows) {
  with_heads(problem.inputs, [&]<class T, Score kScore, int kVectors> {
    for (int64_t head = 0; head < problem.inputs.heads; head += kLanes<T>) {
      origins<T, kScore, kVectors>(problem, sources, scratch, head, rows);
    }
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
