#include "cpu/kernels/attention.h"
#include "cpu/kernels/stretch.h"

// GAT's attention. Its scores need no row of features, so each pass first finds the weights of a
// stretch of edges, and then only adds up weighted rows. The backward passes are those of
// attention_backward.cpp, with each sum of dot products taken as one dot product with a sum.
namespace edgewise::cpu {
namespace {

enum List : std::uint8_t { kNumbers, kRows };

/// One pass over the rows of `neighbours`, for the heads from `first_head` on.
template <class T, int kVectors, int kSums>
struct Pass {
  using R = Real<T>;
  using V = Vec<T>;

  Heads<T, Score::kAdditive, kVectors> heads;
  const Neighbours& neighbours;
  Fault fault;
  int64_t stride;
  bool has_multipliers;
  Window<2> window;
  WeightedSums<T, kSums> sums;
  /// From the softmax to the weights.
  PerEdge<R, T> multipliers;

  EDGEWISE_INLINE Pass(const AttentionInputs& in, const AttentionSources& sources,
                       const Neighbours& neighbours, const Source& numbers, const Source& rows,
                       void* scratch, int64_t first_head)
      : heads(in, sources, first_head),
        neighbours(neighbours),
        fault(sources.key.fault),
        stride(stride_for(heads.count)),
        has_multipliers(heads.drops || heads.edge_weight != nullptr),
        window(neighbours.rows, numbers, rows),
        sums(window.lists[kRows], heads.value_start(), heads.count, in.value_size, scratch) {}

  /// Leaves the weighted sums of a row in `sums`. weigh(stretch) sets the weights.
  template <class Weigh>
  EDGEWISE_INLINE void add_up(int64_t row, Range edges, const Weigh& weigh) {
    if (edges.begin >= edges.end) sums.clear();
    each_stretch<T>(window, row, edges, stride, [&](const Stretch<T>& stretch) EDGEWISE_LAMBDA {
      if (has_multipliers) find_multipliers(stretch);
      weigh(stretch);
      sums.add(stretch);
    });
  }

  __attribute__((noinline)) void find_multipliers(const Stretch<T>& stretch) {
    for (int64_t j = 0; j < stretch.edges; ++j) {
      const int64_t edge = checked(id_at(neighbours.edge_ids, window.position(stretch.slot + j)),
                                   neighbours.rows.edges, fault);
      store(multipliers.items + (j * stride), heads.dropout(edge) * heads.weight_of(edge));
    }
  }

  [[nodiscard]] EDGEWISE_INLINE V weighted(int64_t i, V softmax) const {
    return has_multipliers ? softmax * multipliers.vector(i) : softmax;
  }

  /// The number of each head in a node's row, once for each edge that a vector holds.
  [[nodiscard]] EDGEWISE_INLINE V repeated(const Source& source, int64_t node) const {
    return for_every_edge<T>(load(row_of<T>(source, node) + heads.first), stride);
  }

  /// For each head, the dot product of sum `which` and a node's row.
  [[nodiscard]] EDGEWISE_INLINE V dots(int which, const Source& source, int64_t node) const {
    const T* own = row_of<T>(source, node) + heads.value_start();
    const Run<T, kVectors>& run = heads.values;
    const V* sum = sums[which];
    return run.sums(heads.count, [&](int64_t head, int64_t at) EDGEWISE_LAMBDA {
      return sum[(head * run.vectors()) + (at / kLanes<T>)] * load(own + (head * run.size) + at);
    });
  }
};

template <class T, int kVectors>
void attend(const AttentionProblem& problem, const AttentionSources& sources, void* scratch,
            int64_t first_head, Range rows) {
  using R = Real<T>;
  using V = Vec<T>;
  const AttentionInputs& in = problem.inputs;
  Pass<T, kVectors, 1> pass(in, sources, in.csc, sources.key, sources.value, scratch, first_head);
  const auto& heads = pass.heads;
  PerEdge<T, T> keys;
  PerEdge<R, T>& weights = pass.sums.weights[0];
  V* const sums = pass.sums[0];
  const auto larger = [](V a, V b) EDGEWISE_LAMBDA { return b > a ? b : a; };

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(in.csc.rows, row, pass.fault);
    const int64_t node = node_of(in.csc.rows, row, pass.fault);
    heads.fetch(heads.keys, in.csc.rows, row, in.query);
    heads.fetch(heads.values, in.csc.rows, row, problem.out);
    fetch_later_row<R>(in.csc.rows, row, problem.stats, 2 * in.heads, first_head, in.heads + 1);
    const V query = pass.repeated(sources.query, node);
    V largest = splat<T>(kLowest<T>);
    V total{};
    pass.add_up(row, edges, [&](const Stretch<T>& stretch) EDGEWISE_LAMBDA {
      gather(stretch, pass.window.lists[kNumbers], first_head, keys);
      const V before = largest;
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        V gain;
        const V scores = heads.additive_scores(keys.vector(i) + query, gain);
        weights.set_vector(i, stretch.lanes(i) ? scores : splat<T>(-kInfinity<T>));
        largest = larger(largest, weights.vector(i));
      }
      largest = fold<T>(largest, pass.stride, larger);
      if (!stretch.is_first) {
        const V shrink = exp_nonpositive<T>(before - largest);
        const Lanes<T> shrinks(shrink);
        total *= shrink;
        heads.each(heads.values, [&](int64_t head, int64_t k, int64_t)
                                     EDGEWISE_LAMBDA { sums[k] *= shrinks[head]; });
      }
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        const V terms = exp_nonpositive<T>(weights.vector(i) - largest);
        total += terms;
        weights.set_vector(i, pass.weighted(i, terms));
      }
    });

    const V reciprocal = edges.begin < edges.end ? 1 / sum_over_edges<T>(total, pass.stride) : V{};
    finish_row(heads, problem, sources, node, sums, largest, reciprocal);
  }
}

template <class T, int kVectors>
void destinations(const AttentionBackwardProblem& problem, const AttentionSources& sources,
                  void* summaries, void* scratch, int64_t first_head, Range rows) {
  using R = Real<T>;
  using V = Vec<T>;
  const AttentionInputs& in = problem.inputs;
  Pass<T, kVectors, 2> pass(in, sources, in.csc, sources.key, sources.value, scratch, first_head);
  const auto& heads = pass.heads;
  PerEdge<T, T> keys;

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(in.csc.rows, row, pass.fault);
    const int64_t node = node_of(in.csc.rows, row, pass.fault);
    fetch_destination(heads, problem, summaries, row);
    const R* stats = static_cast<const R*>(problem.stats) + (node * 2 * in.heads) + first_head;
    const V largest = for_every_edge<T>(load_lanes(stats, heads.count), pass.stride);
    const V reciprocal = for_every_edge<T>(load_lanes(stats + in.heads, heads.count), pass.stride);
    const V query = pass.repeated(sources.query, node);
    V gains{};
    pass.add_up(row, edges, [&](const Stretch<T>& stretch) EDGEWISE_LAMBDA {
      gather(stretch, pass.window.lists[kNumbers], first_head, keys);
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        V gain;
        const V scores = heads.additive_scores(keys.vector(i) + query, gain);
        const V p = keep<T>(stretch.lanes(i), exp_nonpositive<T>(scores - largest) * reciprocal);
        gains += p * gain;
        pass.sums.weights[0].set_vector(i, pass.weighted(i, p));
        pass.sums.weights[1].set_vector(i, pass.weighted(i, p) * gain);
      }
    });

    const V delta = pass.dots(0, sources.grad_out, node);
    const V gradient =
        pass.dots(1, sources.grad_out, node) - (delta * sum_over_edges<T>(gains, pass.stride));
    keep_summary(heads, summaries, node, largest, reciprocal, delta, query);
    store_lanes(static_cast<T*>(problem.grad_query) + (node * in.heads) + first_head, gradient,
                heads.count);
  }
}

template <class T, int kVectors>
void origins(const AttentionBackwardProblem& problem, const AttentionSources& sources,
             void* scratch, int64_t first_head, Range rows) {
  using V = Vec<T>;
  const AttentionInputs& in = problem.inputs;
  const Neighbours& csr = problem.csr;
  Pass<T, kVectors, 2> pass(in, sources, csr, sources.summary, sources.grad_out, scratch,
                            first_head);
  const auto& heads = pass.heads;
  PerEdge<Real<T>, T> parts[kSummaryParts];

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(csr.rows, row, pass.fault);
    const int64_t node = node_of(csr.rows, row, pass.fault);
    fetch_source(heads, problem, row);
    const V key = pass.repeated(sources.key, node);
    V deltas{};
    pass.add_up(row, edges, [&](const Stretch<T>& stretch) EDGEWISE_LAMBDA {
      for (int part = 0; part < kSummaryParts; ++part) {
        gather(stretch, pass.window.lists[kNumbers], (part * in.heads) + first_head, parts[part]);
      }
      for (int64_t i = 0; i < stretch.vectors(); ++i) {
        V gain;
        const V scores = heads.additive_scores(key + parts[kAdditiveQuery].vector(i), gain);
        const V p =
            exp_nonpositive<T>(scores - parts[kLargest].vector(i)) * parts[kReciprocal].vector(i);
        deltas += keep<T>(stretch.lanes(i), p * gain * parts[kDelta].vector(i));
        pass.sums.weights[0].set_vector(i, pass.weighted(i, p));
        pass.sums.weights[1].set_vector(i, pass.weighted(i, p) * gain);
      }
    });

    const V gradient = pass.dots(1, sources.value, node) - sum_over_edges<T>(deltas, pass.stride);
    store_lanes(static_cast<T*>(problem.grad_key) + (node * in.heads) + first_head, gradient,
                heads.count);
    T* out = static_cast<T*>(problem.grad_value) + (node * in.heads * in.value_size) +
             heads.value_start();
    const V* sums = pass.sums[0];
    heads.write(heads.values, out,
                [&](int64_t, int64_t k, int64_t) EDGEWISE_LAMBDA { return sums[k]; });
  }
}

/// Calls the template `body` with the arguments of Pass, and the first of each vector of heads.
template <class Body>
EDGEWISE_INLINE void for_heads(const AttentionInputs& in, const Body& body) {
  with_float_type(in.dtype, [&]<class T>(T) {
    with_run_length<T>(in.value_size, [&](auto vectors) {
      for (int64_t head = 0; head < in.heads; head += kLanes<T>) {
        body.template operator()<T, vectors.value>(head);
      }
    });
  });
}

}  // namespace

template <>
void additive_attention_rows<kIsa>(const AttentionProblem& problem, const AttentionSources& sources,
                                   AttentionScratch scratch, Range rows) {
  for_heads(problem.inputs, [&]<class T, int kVectors>(int64_t head) {
    attend<T, kVectors>(problem, sources, scratch.sums, head, rows);
  });
}

template <>
void additive_destination_gradients<kIsa>(const AttentionBackwardProblem& problem,
                                          const AttentionSources& sources, void* summary,
                                          AttentionScratch scratch, Range rows) {
  for_heads(problem.inputs, [&]<class T, int kVectors>(int64_t head) {
    destinations<T, kVectors>(problem, sources, summary, scratch.sums, head, rows);
  });
}

template <>
void additive_source_gradients<kIsa>(const AttentionBackwardProblem& problem,
                                     const AttentionSources& sources, AttentionScratch scratch,
                                     Range rows) {
  for_heads(problem.inputs, [&]<class T, int kVectors>(int64_t head) {
    origins<T, kVectors>(problem, sources, scratch.sums, head, rows);
  });
}

}  // namespace edgewise::cpu
