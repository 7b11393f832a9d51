#include "cuda/messages.cuh"
#include "cuda/reduce.cuh"
#include "cuda/sampling.h"

namespace edgewise::cuda {
namespace {

constexpr int kLineBytes = 128;
/// The lanes that read one cache line.
constexpr int kLineLanes = kLineBytes / 16;
/// Narrow tiles pay for rows of so many lines, each of which is read so often.
constexpr int kLeastLinesOfRow = 4;
constexpr int kLeastReadsOfRow = 4;

/// Sum and mean.
template <class T>
struct SumOutput {
  using A = Wide<T>;
  using Partial = Sum<A>;
  static constexpr int kRegisters = 64;

  SpmmProblem problem;

  template <class Reader, int N>
  __device__ void collect(Reader& reader, const Piece& piece, Array<Partial, N>& sums) const {
    reader.walk([&](int offset, const auto& values) {
#pragma unroll
      for (int k = 0; k < Reader::kBatch; ++k) {
#pragma unroll
        for (int i = 0; i < N; ++i)
          sums[i].value += k == 0 || piece.has(offset, k) ? values[k][i] : 0;
      }
    });
  }

  template <int N, bool kPacked>
  __device__ void finish(Row row, int /*group*/, const Columns<N, kPacked>& columns,
                         const Array<Partial, N>& sums) const {
    const A scale =
        problem.scale != nullptr && row.edges > 0 ? read<T>(problem.scale, row.index) : 1;
    Pack<T, N> addend{};
    if (problem.addend != nullptr) {
      addend =
          columns.load(static_cast<const T*>(problem.addend) + row.index * problem.addend_stride);
    }
    Array<A, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = sums[i].value;
    if (problem.reduce == Reduce::kMean && row.edges > 1) {
#pragma unroll
      for (int i = 0; i < N; ++i) values[i] /= static_cast<A>(row.edges);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = values[i] * scale + addend[i];
    columns.store(static_cast<T*>(problem.out) + row.index * columns.end, values);
  }
};

/// The largest message so far, and its position, or -1 before the first.
template <class A>
struct Best {
  A value = -INFINITY;
  int64_t position = -1;

  /// NaN beats every number.
  __device__ static bool beats(A a, A b) { return !(a <= b) && !isnan(b); }

  __device__ void merge(const Best& other) {
    if (other.position < 0) return;
    const bool earlier = position < 0 || other.position < position;
    if (earlier ? !beats(value, other.value) : beats(other.value, value)) *this = other;
  }
};

/// Max, and min as the max of the negated messages.
template <class T>
struct BestOutput {
  using A = Wide<T>;
  using Partial = Best<A>;
  static constexpr int kRegisters = sizeof(T) == 2 ? 128 : 80;

  SpmmProblem problem;

  [[nodiscard]] __device__ A sign() const { return problem.reduce == Reduce::kMin ? -1 : 1; }

  template <class Reader, int N>
  __device__ void collect(Reader& reader, const Piece& piece, Array<Partial, N>& best) const {
    Array<int, N> winners;
#pragma unroll
    for (int i = 0; i < N; ++i) winners[i] = piece.slot;
    reader.walk([&](int offset, const auto& values) {
#pragma unroll
      for (int k = 0; k < Reader::kBatch; ++k) {
#pragma unroll
        for (int i = 0; i < N; ++i) {
          // Past the end the last edge repeats, which cannot change the result.
          const A value = sign() * values[k][i];
          const bool wins = Partial::beats(value, best[i].value);
          best[i].value = wins ? value : best[i].value;
          winners[i] = wins ? piece.ahead(offset, k) : winners[i];
        }
      }
    });
#pragma unroll
    for (int i = 0; i < N; ++i) best[i].position = piece.begin + min(winners[i], piece.count - 1);
  }

  template <int N, bool kPacked>
  __device__ void finish(Row row, int /*group*/, const Columns<N, kPacked>& columns,
                         const Array<Partial, N>& best) const {
    Array<A, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = row.edges > 0 ? sign() * best[i].value : 0;
    columns.store(static_cast<T*>(problem.out) + row.index * columns.end, values);
    write_winners(problem.lhs_winners, problem.messages.lhs, row, columns, best);
    write_winners(problem.rhs_winners, problem.messages.rhs, row, columns, best);
  }

  template <int N, bool kPacked>
  __device__ void write_winners(void* out, const Input& operand, Row row,
                                const Columns<N, kPacked>& columns,
                                const Array<Partial, N>& best) const {
    if (out == nullptr) return;
    Array<int64_t, N> winners;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      winners[i] = row.edges > 0 ? row.index : -1;
      if (row.edges > 0 && !operand.at_row) winners[i] = id_at(operand.ids, best[i].position);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const int64_t index = row.index * columns.end + columns[i];
      if (columns.has(i) && problem.wide_winners) static_cast<int64_t*>(out)[index] = winners[i];
      if (columns.has(i) && !problem.wide_winners) {
        static_cast<std::int32_t*>(out)[index] = static_cast<std::int32_t>(winners[i]);
      }
    }
  }
};

template <class Reader, class Output>
struct Spmm {
  static constexpr int kRegisters = std::max(Reader::kRegisters, Output::kRegisters);

  Pieces pieces;
  Layout layout;
  Output output;

  __device__ void operator()() const {
    const Piece piece = pieces.mine();
    const auto columns =
        layout.columns<Reader::kPerLane, Reader::kIsPacked>(piece.tile, piece.lane, layout.size);
    Array<typename Output::Partial, Reader::kPerLane> partials{};
    if (piece.slot < piece.count && columns.has(0)) {
      Reader reader(output.problem.messages, piece, columns);
      output.collect(reader, piece, partials);
    }
    deliver(pieces, piece, layout, 0, columns, partials, output);
  }
};

/// The most lanes for a tile of a sum. If that is only a cache line of each row, the cache holds
/// more of the rows. The price is reading the ids, and any factor, once for each tile.
int lanes_of_sum(const SpmmProblem& problem) {
  const Messages& messages = problem.messages;
  const Broadcast& broadcast = messages.broadcast;
  const int64_t row_bytes = broadcast.groups * broadcast.inner * size_of(messages.dtype);
  const int64_t edges = problem.rows.edges;
  if (row_bytes % kLineBytes != 0 || row_bytes / kLineBytes < kLeastLinesOfRow ||
      edges < kManyEdges || edges < kLeastReadsOfRow * messages.lhs.rows) {
    return kWarp;
  }
  if (messages.combine == Combine::kCopy) return kLineLanes;
  return messages.combine == Combine::kMul && messages.rhs.width == 1 ? 2 * kLineLanes : kWarp;
}

/// Replaces the edges' own factors by a copy in their order, so that one read alone is scattered.
/// The nodes' factors are few enough for the cache.
void put_factors_in_order(const Context& context, const Launcher& launcher, SpmmProblem& problem) {
  Input& factors = problem.messages.rhs;
  const int64_t edges = problem.rows.edges;
  if (factors.rows < edges || factors.at_row || factors.ids.data == nullptr) return;
  const int64_t bytes = size_of(problem.messages.dtype);
  void* copy = launcher.allocate<char>(edges * bytes);
  run(context, GatherProblem{factors.data, factors.rows, bytes, factors.ids, edges, copy});
  factors = {copy, edges, 1, false, {}};
}

template <class Reader, class Output>
void reduce_rows(const Launcher& launcher, const Output& output, int most_lanes = kWarp) {
  const SpmmProblem& problem = output.problem;
  const Broadcast& broadcast = problem.messages.broadcast;
  const Layout layout =
      Reader::layout(launcher.narrow_width(broadcast.groups * broadcast.inner), most_lanes);
  const Pieces pieces = cut_rows_for<Output>(launcher, problem.rows, layout);
  launcher.launch(pieces.grid(), Spmm<Reader, Output>{pieces, layout, output});
  merge_hubs(launcher, pieces, layout, output);
}

template <class T>
void sum_rows(const Context& context, const Launcher& launcher, SpmmProblem problem) {
  const bool packs = can_pack<T>(problem.messages, {problem.out, problem.addend});
  const int lanes = packs ? lanes_of_sum(problem) : kWarp;
  if (lanes < kWarp && problem.messages.combine == Combine::kMul)
    put_factors_in_order(context, launcher, problem);
  with_reader<T>(problem.messages, packs, [&](auto reader) {
    reduce_rows<typename decltype(reader)::type>(launcher, SumOutput<T>{problem}, lanes);
  });
}

template <class T>
void select_in_rows(const Launcher& launcher, const SpmmProblem& problem) {
  const BestOutput<T> output{problem};
  if (problem.messages.combine == Combine::kCopy && can_pack<T>(problem.messages, {problem.out})) {
    reduce_rows<MessageReader<T, Form::kCopy, true>>(launcher, output);
  } else {
    reduce_rows<MessageReader<T, Form::kPair, false>>(launcher, output);
  }
}

}  // namespace

void run(const Context& context, const SpmmProblem& problem) {
  const Launcher launcher("spmm", context);
  launcher.check_ids(problem.messages);
  with_float_type(problem.messages.dtype, [&](auto type) {
    if (problem.reduce == Reduce::kMax || problem.reduce == Reduce::kMin) {
      select_in_rows<decltype(type)>(launcher, problem);
    } else {
      sum_rows<decltype(type)>(context, launcher, problem);
    }
  });
}

}  // namespace edgewise::cuda
