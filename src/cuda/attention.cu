#include "cuda/attention.cuh"

namespace edgewise::cuda {
namespace {

constexpr int kBatch = 4;

/// One column of the output before it is divided by the softmax's denominator.
template <class A>
struct Unnormalised {
  Exponentials<A> softmax;
  A value = 0;

  __device__ void merge(const Unnormalised& other) {
    value *= softmax.raise(other.softmax.largest);
    const A factor = softmax.term(other.softmax.largest);
    softmax.sum += other.softmax.sum * factor;
    value += other.value * factor;
  }
};

template <class T>
struct Output {
  using A = Wide<T>;
  using Partial = Unnormalised<A>;

  AttentionProblem problem;

  template <int N, bool kPacked>
  __device__ void finish(Row row, int head, const Columns<N, kPacked>& columns,
                         const Array<Partial, N>& partials) const {
    const AttentionInputs& in = problem.inputs;
    const Exponentials<A>& softmax = partials[0].softmax;
    const auto stats = row.edges > 0 ? Stats<A>{softmax.largest, 1 / softmax.sum} : Stats<A>{};
    if (columns.first == 0) stats.store(problem.stats, in.heads, row.index, head);
    Pack<T, N> bias{};
    if (problem.bias != nullptr)
      bias = columns.load(static_cast<const T*>(problem.bias) + head * in.value_size);
    Array<A, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = partials[i].value * stats.reciprocal + bias[i];
    columns.store(head_at<T>(problem.out, in.heads, in.value_size, head, row.index), values);
  }
};

/// Scores, online softmax and aggregation. Each part of a wide value scores the edges anew.
template <class V>
struct Attend {
  using T = V::Type;
  using A = Wide<T>;
  static constexpr int N = V::kPerLane;
  static constexpr int kRegisters = V::kRegisters;

  Pieces pieces;
  /// Its size and parts are those of a value.
  Layout layout;
  int key_parts;
  Output<T> output;

  __device__ void operator()() const {
    const AttentionInputs& in = output.problem.inputs;
    const Piece piece = pieces.mine();
    const Head head(layout, piece, layout.parts);
    const auto columns = layout.columns<N, V::kPacked>(head.part, piece.lane, layout.size);
    const auto value_rows = head_of<const T>(in.value, in.heads, in.value_size, head.index);
    Scorer<V, kBatch> scorer(in, in.query, in.key, piece.row, head.index);
    Exponentials<A> softmax;
    Array<A, N> sums{};

    const Walker<kBatch> walker(in, in.csc, piece, output.problem.weights);
    walker.walk([&](int offset, const Array<unsigned, kBatch>& nodes, const Edges<kBatch>& edges) {
      const auto values = columns.gather(value_rows, nodes);
      auto scores = score(scorer, piece, nodes);
      const Factors<T, kBatch> factors(in, edges, head.index);
      if (output.problem.weights != nullptr && head.leads)
        keep_scores(piece, offset, edges, head, scores);

      A largest = -INFINITY;
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        scores[k] = piece.has(offset, k) ? scores[k] : -INFINITY;
        largest = fmax(largest, scores[k]);
      }
      const A shrink = softmax.raise(largest);
#pragma unroll
      for (int i = 0; i < N; ++i) sums[i] *= shrink;
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        const A term = softmax.term(scores[k]);
        const A weight = term * factors[k];
        softmax.sum += term;
#pragma unroll
        for (int i = 0; i < N; ++i)
          sums[i] = piece.has(offset, k) ? sums[i] + weight * values[k][i] : sums[i];
      }
    });

    Array<Unnormalised<A>, N> partials;
#pragma unroll
    for (int i = 0; i < N; ++i) partials[i] = {softmax, sums[i]};
    deliver(pieces, piece, layout, head.group, columns, partials, output);
  }

  __device__ Array<A, kBatch> score(Scorer<V, kBatch>& scorer, const Piece& piece,
                                    const Array<unsigned, kBatch>& nodes) const {
    Array<A, kBatch> scores{};
#pragma unroll 1
    for (int part = 0; part < (V::kAdditive ? 1 : key_parts); ++part) {
      scorer.load(layout, piece, part, nodes);
      scorer.add(scores);
    }
    scorer.finish(layout, scores);
    return scores;
  }

  /// Leaves the scores in the place of the weights, for `Weigh`.
  __device__ void keep_scores(const Piece& piece, int offset, const Edges<kBatch>& edges,
                              const Head& head, const Array<A, kBatch>& scores) const {
    A* weights = static_cast<A*>(output.problem.weights) + head.index;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (piece.has(offset, k)) weights[edges[k] * layout.groups] = scores[k];
    }
  }
};

/// Turns the kept scores into weights, once the stats are complete. A lane has one head.
template <class T>
struct Weigh {
  using A = Wide<T>;

  Pieces pieces;
  AttentionProblem problem;

  __device__ void operator()() const {
    const AttentionInputs& in = problem.inputs;
    const Piece piece = pieces.mine();
    const int head = (piece.tile << pieces.lane_bits) + piece.lane;
    if (head >= in.heads || piece.count == 0) return;
    const auto stats =
        Stats<A>::load(Matrix<const A>(problem.stats, 2 * in.heads, piece.row, head)[0], in.heads);
    const Lookup edge_ids = piece.lookup(in.csc.edge_ids);
#pragma unroll 1
    for (int offset = piece.slot; offset < piece.count; offset = piece.ahead(offset, 1)) {
      const Edges<1> edge{edge_ids.base, edge_ids(piece.batch<1>(offset))};
      A& weight = static_cast<A*>(problem.weights)[edge[0] * in.heads + head];
      weight = stats.softmax(weight) * Factors<T, 1>(in, edge, head)[0];
    }
  }
};

template <class V>
void attend(const Launcher& launcher, const AttentionProblem& problem, const Layout& heads) {
  using T = V::Type;
  const AttentionInputs& in = problem.inputs;
  const Layout layout = heads.cut_to(static_cast<int>(in.value_size));
  const int key_parts = heads.cut_to(static_cast<int>(in.key_size)).parts;
  const Output<T> output{problem};
  const Pieces pieces = cut_rows_for<Output<T>>(launcher, in.csc.rows, layout);
  launcher.launch(pieces.grid(), Attend<V>{pieces, layout, key_parts, output});
  merge_hubs(launcher, pieces, layout, output);
  if (problem.weights == nullptr) return;

  const Layout single(1, layout.groups, 1, true);
  const Pieces by_head = cut_rows(launcher, in.csc.rows, single.lane_bits, single.parts);
  launcher.launch(by_head.grid(), Weigh<T>{by_head, problem});
}

}  // namespace

void run(const Context& context, const AttentionProblem& problem) {
  const Launcher launcher("attention", context);
  with_variant(launcher, problem.inputs, {}, {problem.bias, problem.out},
               [&](auto variant, const Layout& heads) {
                 attend<decltype(variant)>(launcher, problem, heads);
               });
}

}  // namespace edgewise::cuda
