#include "cuda/reduce.cuh"

// Both directions walk a row twice: to find a total, then to write each edge's result.
namespace edgewise::cuda {
namespace {

constexpr int kBatch = 4;

template <class A>
struct Forward {
  using Partial = Exponentials<A>;
  static constexpr bool kHasGrad = false;
  static constexpr A kNothing = -INFINITY;

  __device__ static void add(Partial& total, const Array<A, kBatch>& scores,
                             const Array<A, kBatch>& /*grads*/) {
    total.raise(fmax(fmax(scores[0], scores[1]), fmax(scores[2], scores[3])));
#pragma unroll
    for (int k = 0; k < kBatch; ++k) total.sum += total.term(scores[k]);
  }

  __device__ static A result(const Partial& total, A score, A /*grad*/) {
    return exp(score - total.largest) * (1 / total.sum);
  }
};

template <class A>
struct Backward {
  using Partial = Sum<A>;
  static constexpr bool kHasGrad = true;
  static constexpr A kNothing = 0;

  __device__ static void add(Partial& total, const Array<A, kBatch>& softmax,
                             const Array<A, kBatch>& grads) {
#pragma unroll
    for (int k = 0; k < kBatch; ++k) total.value += softmax[k] * grads[k];
  }

  __device__ static A result(const Partial& total, A softmax, A grad) {
    return softmax * (grad - total.value);
  }
};

/// Keeps the total of a hub in the place of its first chunk.
template <class Total>
struct HubTotals {
  using Partial = Total;

  Pieces pieces;
  Layout layout;

  [[nodiscard]] __device__ Partial* of(int64_t row) const {
    const auto first = divide_up<int64_t>(id_at(pieces.rows.offsets, row), pieces.chunk_size);
    return partials_of<Partial>(pieces, layout, first, 0);
  }

  __device__ void finish(Row row, int /*group*/, const Columns<1, false>& column,
                         const Array<Partial, 1>& total) const {
    of(row.index)[column.first] = total[0];
  }
};

/// Does all for whole rows. The pieces of hubs stop after the first walk, and take the second in
/// a later launch, with `hubs_merged`.
template <class T, class Direction, int N>
struct Softmax {
  using A = Wide<T>;
  using Partial = Direction::Partial;
  using Packs = Array<Pack<T, N>, kBatch>;
  static constexpr int kRegisters = sizeof(T) > 4 ? 128 : 64;

  Pieces pieces;
  Layout layout;
  SoftmaxProblem problem;
  bool hubs_merged;

  __device__ void operator()() const {
    const Piece piece = pieces.mine();
    const auto columns = layout.columns<N, true>(piece.tile, piece.lane, layout.size);
    Array<Partial, N> totals{};
    if (!hubs_merged) {
      if (columns.has(0)) add_up(piece, columns, totals);
      merge_slots(pieces, totals);
    }
    if (!columns.has(0)) return;
    if (piece.of_hub) {
      const int64_t chunk = hubs_merged ? pieces.chunks[piece.team].first : piece.team;
      Partial* kept = partials_of<Partial>(pieces, layout, chunk, 0) + columns.first;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (hubs_merged) totals[i] = kept[i];
        if (!hubs_merged && piece.slot == 0) kept[i] = totals[i];
      }
    }
    if (piece.of_hub == hubs_merged) write(piece, columns, totals);
  }

  /// Calls `visit` with each batch of the slot's edges.
  template <class Visit>
  __device__ void walk(const Piece& piece, const Columns<N, true>& columns, Visit visit) const {
    const Lookup edge_ids = piece.lookup(problem.values.ids);
    const Matrix<const T> values(problem.values.data, layout.size, edge_ids.base);
    const Matrix<const T> grads(problem.grad.data, layout.size, edge_ids.base);
#pragma unroll 1
    for (int offset = piece.slot; offset < piece.count; offset = piece.ahead(offset, kBatch)) {
      const auto edges = edge_ids(piece.batch<kBatch>(offset));
      visit(offset, edges, columns.gather(values, edges),
            Direction::kHasGrad ? columns.gather(grads, edges) : Packs{});
    }
  }

  __device__ void add_up(const Piece& piece, const Columns<N, true>& columns,
                         Array<Partial, N>& totals) const {
    walk(piece, columns,
         [&](int offset, const auto& /*edges*/, const Packs& values, const Packs& grads) {
#pragma unroll
           for (int i = 0; i < N; ++i) {
             Array<A, kBatch> value;
             Array<A, kBatch> grad;
#pragma unroll
             for (int k = 0; k < kBatch; ++k) {
               value[k] = piece.has(offset, k) ? values[k][i] : A{Direction::kNothing};
               grad[k] = piece.has(offset, k) ? grads[k][i] : 0;
             }
             Direction::add(totals[i], value, grad);
           }
         });
  }

  __device__ void write(const Piece& piece, const Columns<N, true>& columns,
                        const Array<Partial, N>& totals) const {
    const Matrix<T> out(problem.out, layout.size, piece.lookup(problem.values.ids).base);
    walk(piece, columns,
         [&](int offset, const auto& edges, const Packs& values, const Packs& grads) {
#pragma unroll
           for (int k = 0; k < kBatch; ++k) {
             Array<A, N> results;
#pragma unroll
             for (int i = 0; i < N; ++i)
               results[i] = Direction::result(totals[i], values[k][i], grads[k][i]);
             if (piece.has(offset, k)) columns.store(out[edges[k]], results);
           }
         });
  }
};

template <class T, class Direction, int N>
void normalise(const Launcher& launcher, const SoftmaxProblem& problem) {
  using Totals = HubTotals<typename Direction::Partial>;
  using Kernel = Softmax<T, Direction, N>;
  const Layout layout(1, launcher.narrow_width(problem.values.width), N, true);
  Pieces pieces = cut_rows_for<Totals>(launcher, problem.rows, layout);
  launcher.launch(pieces.grid(), Kernel{pieces, layout, problem, false});
  merge_hubs(launcher, pieces, layout, Totals{pieces, layout});
  pieces.teams = pieces.chunk_count;
  launcher.launch(pieces.grid(), Kernel{pieces, layout, problem, true});
}

template <class T, class Direction>
void normalise(const Launcher& launcher, const SoftmaxProblem& problem) {
  constexpr int kPerLane = kShortVector<T>;
  if (problem.values.width % kPerLane == 0 &&
      are_aligned(sizeof(T) * kPerLane, {problem.values.data, problem.grad.data, problem.out})) {
    normalise<T, Direction, kPerLane>(launcher, problem);
  } else {
    normalise<T, Direction, 1>(launcher, problem);
  }
}

}  // namespace

void run(const Context& context, const SoftmaxProblem& problem) {
  const bool backward = problem.grad.data != nullptr;
  const Launcher launcher(backward ? "edge_softmax_backward" : "edge_softmax", context);
  launcher.check_ids(problem.values.ids, problem.rows.edges);
  with_float_type(problem.dtype, [&](auto type) {
    using T = decltype(type);
    if (backward) return normalise<T, Backward<Wide<T>>>(launcher, problem);
    normalise<T, Forward<Wide<T>>>(launcher, problem);
  });
}

}  // namespace edgewise::cuda
