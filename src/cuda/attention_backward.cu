#include "cuda/attention.cuh"

// With p the softmax of an edge and g the gradient of p, the gradient of its score is
// p * (g - delta), where delta is the sum of p * g over the edges into its destination.
// A pass over destinations finds delta and the query's gradient, and one over sources the rest.
// Each recomputes p and g.
namespace edgewise::cuda {
namespace {

struct Arguments {
  AttentionBackwardProblem problem;
  /// Workspace in the accumulator type: (destinations, heads).
  void* delta;
  /// The terms of the edge weights' gradient, (edges, heads), or null.
  void* edge_weight_terms;
  /// The terms of the vector's gradient, (teams of the second pass, heads, key size), or null.
  void* vector_terms;
};

/// p and g for a batch of a destination's edges or, with `kOfSource`, of a source's.
template <class V, bool kOfSource>
struct Recomputed {
  using T = V::Type;
  using A = Wide<T>;
  static constexpr int N = V::kPerLane;
  static constexpr int kBatch = V::kAdditive && (V::kIsWide || !kOfSource) ? 4 : 2;

  Scorer<V, kBatch> scorer;

  /// In the thread's part of the head: the sources' values, or the destinations' gradients.
  Array<Pack<T, N>, kBatch> far{};
  Array<A, kBatch> softmax{};
  Array<A, kBatch> grad_weight{};

  __device__ Recomputed(const AttentionInputs& in, const Piece& piece, const Head& head)
      : scorer(in, kOfSource ? in.key : in.query, kOfSource ? in.query : in.key, piece.row,
               head.index) {}

  /// Calls `visit(offset, edges, factors, delta)` for each batch. Delta is known to sources alone.
  template <class Visit>
  __device__ void walk(const Arguments& arguments, const Layout& layout, const Piece& piece,
                       const Head& head, Visit visit) {
    const AttentionBackwardProblem& problem = arguments.problem;
    const AttentionInputs& in = problem.inputs;
    const Matrix<const A> all_stats(problem.stats, 2 * in.heads, kOfSource ? 0 : piece.row,
                                    head.index);
    const Matrix<const A> deltas(arguments.delta, in.heads, 0, head.index);
    const Walker<kBatch> walker(in, kOfSource ? problem.csr : in.csc, piece, problem.grad_weights);
    walker.walk([&](int offset, const Array<unsigned, kBatch>& nodes, const Edges<kBatch>& edges) {
      Array<Stats<A>, kBatch> stats;
      Array<A, kBatch> delta{};
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        stats[k] = Stats<A>::load(all_stats[kOfSource ? nodes[k] : 0], in.heads);
        if constexpr (kOfSource) delta[k] = *deltas[nodes[k]];
      }
      multiply(problem, layout, piece, head, nodes);
#pragma unroll
      for (int k = 0; k < kBatch; ++k) softmax[k] = stats[k].softmax(softmax[k]);
      if (problem.grad_weights != nullptr) {
#pragma unroll
        for (int k = 0; k < kBatch; ++k)
          grad_weight[k] += read<A>(problem.grad_weights, edges[k] * in.heads + head.index);
      }
      visit(offset, edges, Factors<T, kBatch>(in, edges, head.index), delta);
    });
  }

  /// Leaves the scores in `softmax`, and value . grad_out in `grad_weight`.
  __device__ void multiply(const AttentionBackwardProblem& problem, const Layout& layout,
                           const Piece& piece, const Head& head,
                           const Array<unsigned, kBatch>& nodes) {
    const AttentionInputs& in = problem.inputs;
    const auto far_rows = head_of<const T>(kOfSource ? problem.grad_out : in.value, in.heads,
                                           in.value_size, head.index);
    const T* own_row = head_at<const T>(kOfSource ? in.value : problem.grad_out, in.heads,
                                        in.value_size, head.index, piece.row);
    softmax = {};
    grad_weight = {};
    // A head of several parts takes one more turn, to end with the thread's own part loaded.
    const int last = layout.parts > 1 ? layout.parts : 0;
    if constexpr (V::kAdditive) scorer.load(layout, piece, 0, nodes);
#pragma unroll 1
    for (int turn = 0;; ++turn) {
      const int part = turn < layout.parts ? turn : head.part;
      const auto columns =
          layout.columns<N, V::kPacked>(part, piece.lane, static_cast<int>(in.value_size));
      far = columns.gather(far_rows, nodes);
      const Pack<T, N> own = columns.load(own_row);
      if constexpr (!V::kAdditive) scorer.load(layout, piece, part, nodes);
      if (turn == layout.parts) break;
      scorer.add(softmax);
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
#pragma unroll
        for (int i = 0; i < N; ++i) grad_weight[k] = fma(own[i], far[k][i], grad_weight[k]);
      }
      if (turn == last) break;
    }
    scorer.finish(layout, softmax);
    sum_over_lanes(grad_weight, layout.group_lanes());
  }
};

/// Delta is not known until the row ends, so the sum of p * (g - delta) * slope is kept as two.
template <class A>
struct QuerySums {
  A delta = 0;
  A with_grad = 0;
  A plain = 0;

  __device__ void merge(const QuerySums& other) {
    delta += other.delta;
    with_grad += other.with_grad;
    plain += other.plain;
  }
};

template <class T>
struct QueryOutput {
  using A = Wide<T>;
  using Partial = QuerySums<A>;

  Arguments arguments;

  template <int N, bool kPacked>
  __device__ void finish(Row row, int head, const Columns<N, kPacked>& columns,
                         const Array<Partial, N>& sums) const {
    const AttentionInputs& in = arguments.problem.inputs;
    if (columns.first == 0)
      static_cast<A*>(arguments.delta)[row.index * in.heads + head] = sums[0].delta;
    Array<A, N> grads;
#pragma unroll
    for (int i = 0; i < N; ++i)
      grads[i] = sums[i].with_grad - rounded_product(sums[i].delta, sums[i].plain);
    columns.store(head_at<T>(arguments.problem.grad_query, in.heads, in.key_size, head, row.index),
                  grads);
  }
};

template <class V>
struct OverDestinations {
  using T = V::Type;
  using A = Wide<T>;
  using Batch = Recomputed<V, false>;
  static constexpr int N = V::kKeyPerLane;

  static constexpr int kRegisters = 128;

  Pieces pieces;
  Layout layout;
  Layout keys;
  QueryOutput<T> output;

  __device__ void operator()() const {
    const Arguments& arguments = output.arguments;
    const Piece piece = pieces.mine();
    const Head head(layout, piece, keys.parts);
    A* terms = head.leads ? static_cast<A*>(arguments.edge_weight_terms) : nullptr;
    Array<QuerySums<A>, N> sums{};
    Batch batch(arguments.problem.inputs, piece, head);
    batch.walk(arguments, layout, piece, head,
               [&](int offset, const auto& edges, const auto& factors, const auto& /*delta*/) {
#pragma unroll
                 for (int k = 0; k < Batch::kBatch; ++k) {
                   if (!piece.has(offset, k)) continue;
                   const A p = batch.softmax[k];
                   const A weighted = p * (batch.grad_weight[k] * factors[k]);
#pragma unroll
                   for (int i = 0; i < N; ++i) {
                     const A slope = batch.scorer.slope(k, i);
                     sums[i].merge({weighted, weighted * slope, p * slope});
                   }
                   if (terms != nullptr) {
                     terms[edges[k] * layout.groups + head.index] =
                         p * factors.dropout[k] * batch.grad_weight[k];
                   }
                 }
               });
    const auto columns = keys.columns<N, V::kKeyPacked>(head.part, piece.lane, keys.size);
    deliver(pieces, piece, keys, head.group, columns, sums, output);
  }
};

template <class A>
struct SourceSums {
  A key = 0;
  A value = 0;

  __device__ void merge(const SourceSums& other) {
    key += other.key;
    value += other.value;
  }
};

template <class T>
struct SourceOutput {
  using A = Wide<T>;
  using Partial = SourceSums<A>;

  Arguments arguments;

  template <int N, bool kPacked>
  __device__ void finish(Row row, int head, const Columns<N, kPacked>& columns,
                         const Array<Partial, N>& sums) const {
    const AttentionBackwardProblem& problem = arguments.problem;
    const AttentionInputs& in = problem.inputs;
    Array<A, N> keys;
    Array<A, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      values[i] = sums[i].value;
      keys[i] = in.key_is_value ? sums[i].key + values[i] : sums[i].key;
    }
    if (!in.key_is_value) {
      columns.below(in.value_size)
          .store(head_at<T>(problem.grad_value, in.heads, in.value_size, head, row.index), values);
    }
    T* grad_key = head_at<T>(problem.grad_key, in.heads, in.key_size, head, row.index);
    if (in.key_size > 1) {
      columns.below(in.key_size).store(grad_key, keys);
    } else if (columns.first == 0) {
      *grad_key = narrow<T>(keys[0]);
    }
  }
};

template <class V>
struct OverSources {
  using T = V::Type;
  using A = Wide<T>;
  using Batch = Recomputed<V, true>;
  static constexpr int N = V::kPerLane;

  static constexpr int kRegisters = V::kRegisters;

  Pieces pieces;
  Layout layout;
  SourceOutput<T> output;

  __device__ void operator()() const {
    const Arguments& arguments = output.arguments;
    const Piece piece = pieces.mine();
    const Head head(layout, piece, layout.parts);
    Array<SourceSums<A>, N> sums{};
    Array<Sum<A>, N> vector{};
    Batch batch(arguments.problem.inputs, piece, head);
    batch.walk(arguments, layout, piece, head,
               [&](int offset, const auto& /*edges*/, const auto& factors, const auto& delta) {
#pragma unroll
                 for (int k = 0; k < Batch::kBatch; ++k) {
                   if (!piece.has(offset, k)) continue;
                   const A p = batch.softmax[k];
                   const A grad_score =
                       p * (rounded_product(batch.grad_weight[k], factors[k]) - delta[k]);
#pragma unroll
                   for (int i = 0; i < N; ++i) sums[i].value += p * factors[k] * batch.far[k][i];
#pragma unroll
                   for (int i = 0; i < V::kKeyPerLane; ++i) {
                     sums[i].key += grad_score * batch.scorer.slope(k, i);
                     vector[i].value += grad_score * batch.scorer.activation(k, i);
                   }
                 }
               });
    const auto columns = layout.columns<N, V::kPacked>(head.part, piece.lane, layout.size);
    if (batch.scorer.has_vector()) keep_vector_terms(piece, head, columns, vector);
    deliver(pieces, piece, layout, head.group, columns, sums, output);
  }

  /// Idle teams write their zeros too.
  __device__ void keep_vector_terms(const Piece& piece, const Head& head,
                                    const Columns<N, V::kPacked>& columns,
                                    Array<Sum<A>, N>& vector) const {
    merge_slots(pieces, vector);
    if (piece.team >= pieces.teams || piece.slot != 0 || head.group != head.index) return;
    const AttentionInputs& in = output.arguments.problem.inputs;
    Array<A, N> terms;
#pragma unroll
    for (int i = 0; i < N; ++i) terms[i] = vector[i].value;
    A* row =
        head_at<A>(output.arguments.vector_terms, in.heads, in.key_size, head.index, piece.team);
    columns.below(in.key_size).store(row, terms);
  }
};

/// Sums each `run` rows of a matrix, or what is left of it, to one.
template <class T>
struct SumRuns {
  const Wide<T>* terms;
  int64_t rows;
  int64_t width;
  int64_t run;
  T* out;
  int64_t outputs;

  __device__ void operator()() const {
    const int64_t index = thread_index();
    if (index >= outputs) return;
    const int64_t first = index / width * run;
    const int64_t end = min(first + run, rows);
    Wide<T> sum = 0;
#pragma unroll 4
    for (int64_t row = first; row < end; ++row) sum += terms[row * width + index % width];
    out[index] = narrow<T>(sum);
  }
};

template <class T>
void sum_all_rows(const Launcher& launcher, const Wide<T>* terms, int64_t rows, int64_t width,
                  T* out) {
  constexpr int64_t kRun = 64;
  while (rows > kRun) {
    const int64_t fewer = divide_up(rows, kRun);
    auto* sums = launcher.allocate<Wide<T>>(fewer * width);
    launcher.launch({fewer * width},
                    SumRuns<Wide<T>>{terms, rows, width, kRun, sums, fewer * width});
    terms = sums;
    rows = fewer;
  }
  launcher.launch({width}, SumRuns<T>{terms, rows, width, kRun, out, width});
}

template <class V>
void differentiate(const Launcher& launcher, const AttentionBackwardProblem& problem,
                   const Layout& layout) {
  using T = V::Type;
  using A = Wide<T>;
  const AttentionInputs& in = problem.inputs;
  const int64_t edges = in.csc.rows.edges;
  const int64_t key_width = in.heads * in.key_size;
  const Layout keys = layout.cut_to(static_cast<int>(in.key_size));
  const Pieces destinations = cut_rows_for<QueryOutput<T>>(launcher, in.csc.rows, keys);
  const Pieces sources = cut_rows_for<SourceOutput<T>>(launcher, problem.csr.rows, layout);
  A* edge_weight_terms =
      launcher.allocate<A>(problem.grad_edge_weight != nullptr ? edges * in.heads : 0);
  A* vector_terms =
      launcher.allocate<A>(problem.grad_vector != nullptr ? sources.teams * key_width : 0);
  A* delta = launcher.allocate<A>(in.csc.rows.count * in.heads);
  const Arguments arguments{problem, delta, edge_weight_terms, vector_terms};

  launcher.launch(destinations.grid(),
                  OverDestinations<V>{destinations, layout, keys, {arguments}});
  merge_hubs(launcher, destinations, keys, QueryOutput<T>{arguments});
  launcher.launch(sources.grid(), OverSources<V>{sources, layout, {arguments}});
  merge_hubs(launcher, sources, layout, SourceOutput<T>{arguments});

  if (auto* out = static_cast<T*>(problem.grad_edge_weight)) {
    launcher.launch({edges},
                    SumRuns<T>{edge_weight_terms, edges * in.heads, 1, in.heads, out, edges});
  }
  if (auto* out = static_cast<T*>(problem.grad_vector)) {
    sum_all_rows(launcher, vector_terms, sources.teams, key_width, out);
  }
}

}  // namespace

void run(const Context& context, const AttentionBackwardProblem& problem) {
  const Launcher launcher("attention_backward", context);
  launcher.check_ids(problem.csr.edge_ids, problem.csr.rows.edges);
  with_variant(launcher, problem.inputs, {problem.grad_query, problem.grad_key},
               {problem.grad_out, problem.grad_value}, [&](auto variant, const Layout& layout) {
                 differentiate<decltype(variant)>(launcher, problem, layout);
               });
}

}  // namespace edgewise::cuda
