#include "cpu/kernels/combine.h"
#include "cpu/simd/math.h"

// The output's columns are cut into tiles whose accumulators fit in registers. Each tile passes
// over a block of rows small enough that its ids stay in the cache for the next tile.
namespace edgewise::cpu {
namespace {

constexpr int64_t kBlockRows = 16;

/// kScale multiplies by a scalar rhs. kGeneral chooses at run time.
enum class Form : std::uint8_t { kCopy, kScale, kGeneral };

struct Task {
  const SpmmProblem& problem;
  const Operands& operands;
  const Source& addend;
};

struct Tile {
  GroupStart start;
  int64_t first;   // within the group's run
  int64_t column;  // within the output's row
  int64_t size;
};

/// Computes one tile of each edge's message.
template <class T, Form kForm, int kVectors>
struct TileMessages {
  Reader<T> lhs;
  Reader<T> rhs;
  Tile tile;
  Combine combine;
  bool lhs_scalar;
  bool rhs_scalar;
  int64_t last_position;

  EDGEWISE_INLINE TileMessages(const Task& task, const Tile& tile)
      : lhs{task.operands.lhs},
        rhs{task.operands.rhs},
        tile(tile),
        combine(task.problem.messages.combine),
        lhs_scalar(kForm == Form::kGeneral && task.problem.messages.broadcast.lhs_scalar),
        rhs_scalar(kForm == Form::kScale || task.problem.messages.broadcast.rhs_scalar),
        last_position(task.problem.rows.edges - 1) {}

  EDGEWISE_INLINE static void prefetch(const Reader<T>& reader, int64_t position, int64_t start,
                                       int64_t first, bool scalar) {
    if (scalar) {
      reader.prefetch(position, start, 1);
    } else {
      reader.prefetch(position, start + first, kVectors * kLanes<T>);
    }
  }

  /// Calls take(k, vector k of the message).
  template <class Take>
  EDGEWISE_INLINE void visit(int64_t row, int64_t position, const Take& take) const {
    const int64_t ahead =
        smaller(position + lookahead(kVectors * kLanes<T> * sizeof(T)), last_position);
    prefetch(lhs, ahead, tile.start.lhs, tile.first, lhs_scalar);
    const T* left = lhs.at(row, position) + tile.start.lhs;
    const auto vector = [&](int k)
                            EDGEWISE_LAMBDA { return load(left + tile.first + (k * kLanes<T>)); };
    if constexpr (kForm == Form::kCopy) {
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { take(k, vector(k)); });
    } else {
      prefetch(rhs, ahead, tile.start.rhs, tile.first, rhs_scalar);
      const T* right = rhs.at(row, position) + tile.start.rhs;
      if constexpr (kForm == Form::kScale) {
        const Real<T> factor = load_one(right);
        unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { take(k, vector(k) * factor); });
      } else {
        Vec<T> message[kVectors];
        combine_runs<T, kVectors>(combine, left, lhs_scalar, right, rhs_scalar, tile.first,
                                  message);
        unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { take(k, message[k]); });
      }
    }
  }
};

template <class T, int kVectors>
EDGEWISE_INLINE void store_tile(T* out, const Vec<T>* values, int64_t size) {
  constexpr int kLast = kVectors - 1;
  unrolled<kLast>([&](int k) EDGEWISE_LAMBDA { store(out + (k * kLanes<T>), values[k]); });
  store_first(out + (kLast * kLanes<T>), values[kLast], size - (kLast * kLanes<T>));
}

template <class T, Form kForm, int kVectors>
void sum_tile(const Task& task, const Tile& tile, Range rows) {
  const SpmmProblem& problem = task.problem;
  const TileMessages<T, kForm, kVectors> messages(task, tile);
  const int64_t width = problem.messages.broadcast.groups * problem.messages.broadcast.inner;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(problem.rows, row, task.operands.lhs.fault);
    Vec<T> sums[kVectors];
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { sums[k] = Vec<T>{}; });
    for (int64_t position = edges.begin; position < edges.end; ++position) {
      messages.visit(row, position, [&](int k, Vec<T> value) EDGEWISE_LAMBDA { sums[k] += value; });
    }
    if (problem.reduce == Reduce::kMean && edges.end > edges.begin) {
      const auto count = static_cast<Real<T>>(edges.end - edges.begin);
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { sums[k] /= count; });
    }
    if (problem.scale != nullptr) {
      const Real<T> scale = load_one(static_cast<const T*>(problem.scale) + row);
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { sums[k] *= scale; });
    }
    if (problem.addend != nullptr) {
      const T* addend = Reader<T>{task.addend}[problem.addend_stride != 0 ? row : 0] + tile.column;
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { sums[k] += load(addend + (k * kLanes<T>)); });
    }
    store_tile<T, kVectors>(static_cast<T*>(problem.out) + (row * width) + tile.column, sums,
                            tile.size);
  }
}

/// Turns the ranks of winning edges within their row into the operand's row ids.
template <class Rank, class Id>
__attribute__((noinline)) void write_winners(const Input& operand, int64_t row, Range edges,
                                             const Rank* ranks, int64_t count, Id* out) {
  const Ids ids = operand.ids;
  if (edges.begin == edges.end || operand.at_row) {
    const auto id = static_cast<Id>(edges.begin == edges.end ? -1 : row);
    for (int64_t i = 0; i < count; ++i) out[i] = id;
    return;
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Id>(read(ids, edges.begin + ranks[i]));
}

template <class T, Form kForm, int kVectors>
void select_tile(const Task& task, const Tile& tile, Range rows) {
  // Unsigned, so that a row may hold 2^32 edges.
  using Rank = std::make_unsigned_t<Integer<T>>;
  const SpmmProblem& problem = task.problem;
  const TileMessages<T, kForm, kVectors> messages(task, tile);
  const int64_t width = problem.messages.broadcast.groups * problem.messages.broadcast.inner;
  const Real<T> sign = problem.reduce == Reduce::kMin ? -1 : 1;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(problem.rows, row, task.operands.lhs.fault);
    Vec<T> best[kVectors];
    LanesOf<Rank, T> ranks[kVectors];
    LanesOf<Rank, T> rank{};
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
      best[k] = splat<T>(edges.begin == edges.end ? 0 * sign : -kInfinity<T>);
      ranks[k] = rank;
    });
    for (int64_t position = edges.begin; position < edges.end; ++position, rank += 1) {
      messages.visit(row, position, [&](int k, Vec<T> value) EDGEWISE_LAMBDA {
        value *= sign;
        // NaN beats every number, and nothing beats it.
        const Mask<T> wins = ~(value <= best[k]) & (best[k] == best[k]);
        best[k] = wins ? value : best[k];
        ranks[k] = wins ? rank : ranks[k];
      });
    }
    const int64_t at = (row * width) + tile.column;
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { best[k] *= sign; });
    store_tile<T, kVectors>(static_cast<T*>(problem.out) + at, best, tile.size);

    Rank flat[kVectors * kLanes<T>];
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
      const LanesOf<Rank, T> copy = ranks[k];
      __builtin_memcpy(flat + (k * kLanes<T>), &copy, sizeof copy);
    });
    const auto write = [&](const Input& operand, void* out) {
      if (out == nullptr) return;
      if (problem.wide_winners) {
        write_winners(operand, row, edges, flat, tile.size, static_cast<int64_t*>(out) + at);
      } else {
        write_winners(operand, row, edges, flat, tile.size, static_cast<std::int32_t*>(out) + at);
      }
    };
    write(problem.messages.lhs, problem.lhs_winners);
    write(problem.messages.rhs, problem.rhs_winners);
  }
}

template <class T, Form kForm, bool kSelect, int kVectors>
EDGEWISE_INLINE void run_tile(const Task& task, const Tile& tile, Range rows) {
  if constexpr (kVectors > 1) {
    if (tile.size <= (kVectors - 1) * kLanes<T>) {
      run_tile<T, kForm, kSelect, kVectors - 1>(task, tile, rows);
      return;
    }
  }
  if constexpr (kSelect) {
    select_tile<T, kForm, kVectors>(task, tile, rows);
  } else {
    sum_tile<T, kForm, kVectors>(task, tile, rows);
  }
}

template <class T, Form kForm, bool kSelect>
void run_tiles(const Task& task, Range rows) {
  constexpr int kMostVectors = kSelect || kForm == Form::kGeneral ? 4 : 8;
  constexpr int64_t kMostColumns = kMostVectors * kLanes<T>;
  const Broadcast& broadcast = task.problem.messages.broadcast;
  const bool one_tile = broadcast.groups == 1 && broadcast.inner <= kMostColumns;
  const int64_t step = one_tile ? rows.end - rows.begin : kBlockRows;
  for (int64_t row = rows.begin; row < rows.end; row += step) {
    for (int64_t group = 0; group < broadcast.groups; ++group) {
      for (int64_t first = 0; first < broadcast.inner; first += kMostColumns) {
        const Tile tile{task.operands.starts[group], first, (group * broadcast.inner) + first,
                        smaller(kMostColumns, broadcast.inner - first)};
        run_tile<T, kForm, kSelect, kMostVectors>(task, tile, {row, smaller(row + step, rows.end)});
      }
    }
  }
}

}  // namespace

template <>
void spmm_rows<kIsa>(const SpmmProblem& problem, const Operands& operands, const Source& addend,
                     Range rows) {
  const Task task{problem, operands, addend};
  const Messages& messages = problem.messages;
  const bool copies = messages.combine == Combine::kCopy;
  const bool scales = messages.combine == Combine::kMul &&
                      (messages.broadcast.rhs_scalar || messages.broadcast.inner == 1);
  with_float_type(messages.dtype, [&]<class T>(T) {
    if (problem.reduce == Reduce::kMax || problem.reduce == Reduce::kMin) {
      (copies ? run_tiles<T, Form::kCopy, true> : run_tiles<T, Form::kGeneral, true>)(task, rows);
    } else if (copies) {
      run_tiles<T, Form::kCopy, false>(task, rows);
    } else {
      (scales ? run_tiles<T, Form::kScale, false> : run_tiles<T, Form::kGeneral, false>)(task,
                                                                                         rows);
    }
  });
}

}  // namespace edgewise::cpu
