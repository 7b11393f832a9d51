#include "cpu/kernels/combine.h"
#include "cpu/simd/math.h"

// The output's columns are cut into tiles whose accumulators fit in registers. Each tile passes
// over a block of rows whose edges fit in the window.
namespace edgewise::cpu {
namespace {

enum List : std::uint8_t { kLhs, kRhs };

/// kScale multiplies by a scalar rhs, and kHeads each vector by that of its group, so that a tile
/// may span several. kGeneral chooses at run time.
enum class Form : std::uint8_t { kCopy, kScale, kHeads, kGeneral };

/// kExtreme is the maximum or minimum alone, and kSelect also finds the edges that won.
enum class Fold : std::uint8_t { kSum, kExtreme, kSelect };

struct Task {
  const SpmmProblem& problem;
  const Operands& operands;
  const Source& addend;
  Window<2>& window;
  Share share;
  Cache cache;
  bool skips_empty_rows;  // whose outputs are written already
};

struct Tile {
  GroupStart start;
  int64_t first;   // within the group's run
  int64_t column;  // within the output's row
  int64_t size;
  int64_t factors[kMostTileVectors];  // for kHeads, each vector's column of the rhs
};

/// Whether to read the ids in the loop itself. For a few vectors that are already in the cache,
/// the window and the prefetches would cost more than the sum.
bool reads_ids(const Source& source) {
  constexpr int64_t kCachedBytes = 1 << 20;
  return !source.input.at_row && source.input.ids.data != nullptr &&
         source.input.rows * source.row_bytes <= kCachedBytes;
}

/// `visit` for copies of such an operand.
template <class T, int kVectors, class Id, class Take>
EDGEWISE_INLINE void visit_ids(const Source source, int64_t column, Range edges, const Take& take) {
  const auto* ids = static_cast<const Id*>(source.input.ids.data);
#pragma GCC unroll 4
  for (int64_t at = edges.begin; at < edges.end; ++at) {
    const T* lhs = row_of<T>(source, ids[at]) + column;
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { take(k, load(lhs + (k * kLanes<T>))); });
  }
}

/// Calls take(k, vector k of the message's tile) for each edge of a row, and next() after each.
template <class T, Form kForm, int kVectors, class Take, class Next>
EDGEWISE_INLINE void visit(const Task& task, const Tile& tile, int64_t row, Range edges,
                           const Take& take, const Next& next) {
  constexpr int64_t kSize = kVectors * kLanes<T>;
  constexpr int64_t kAhead = lookahead(kSize * sizeof(T));
  Window<2>& window = task.window;
  const Messages& messages = task.problem.messages;
  const Combine how = messages.combine;
  // The rows of a second operand are mostly the edges', which come from memory.
  const Cache cache = kForm == Form::kGeneral ? Cache::kSecond : task.cache;
  const bool lhs_scalar = kForm == Form::kGeneral && messages.broadcast.lhs_scalar;
  const bool rhs_scalar = kForm == Form::kScale || messages.broadcast.rhs_scalar;
  const int64_t lhs_column = tile.start.lhs + (lhs_scalar ? 0 : tile.first);
  const int64_t rhs_column = tile.start.rhs + (rhs_scalar ? 0 : tile.first);
  const auto fetch = [&](List list, int64_t slot, int64_t column, bool scalar) EDGEWISE_LAMBDA {
    const T* later = window.at<T>(list, slot + kAhead, column);
    if (scalar) {
      prefetch(later, 1);
    } else if (cache == Cache::kFirst) {
      prefetch<kSize, Cache::kFirst>(later);
    } else {
      prefetch<kSize, Cache::kSecond>(later);
    }
    return window.at<T>(list, slot, column);
  };
  window.each(row, edges, [&](int64_t slot) EDGEWISE_LAMBDA {
    const T* lhs = fetch(kLhs, slot, lhs_column, lhs_scalar);
    if constexpr (kForm == Form::kCopy) {
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { take(k, load(lhs + (k * kLanes<T>))); });
    } else if constexpr (kForm == Form::kScale) {
      const Real<T> factor = load_one(fetch(kRhs, slot, rhs_column, true));
      unrolled<kVectors>([&](int k)
                             EDGEWISE_LAMBDA { take(k, load(lhs + (k * kLanes<T>)) * factor); });
    } else if constexpr (kForm == Form::kHeads) {
      const T* rhs = fetch(kRhs, slot, rhs_column, true) - rhs_column;
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
        take(k, load(lhs + (k * kLanes<T>)) * load_one(rhs + tile.factors[k]));
      });
    } else {
      const T* rhs = fetch(kRhs, slot, rhs_column, rhs_scalar);
      Vec<T> left[kVectors];
      Vec<T> right[kVectors];
      load_run<T, kVectors>(lhs, lhs_scalar, left);
      load_run<T, kVectors>(rhs, rhs_scalar, right);
      // The branches go the same way for every edge, and beside the loads they cost little.
      with_arithmetic(how, [&](auto constant) EDGEWISE_LAMBDA {
        unrolled<kVectors>(
            [&](int k) EDGEWISE_LAMBDA { left[k] = combine<constant.value>(left[k], right[k]); });
      });
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { take(k, left[k]); });
    }
    next();
  });
}

/// `visit` or `visit_ids`, whichever is faster.
template <class T, Form kForm, int kVectors, class Take>
EDGEWISE_INLINE void visit_row(const Task& task, const Tile& tile, int64_t row, Range edges,
                               const Take& take) {
  constexpr bool kMayReadIds = kVectors <= 3 && kForm == Form::kCopy;
  const Source& lhs = task.operands.lhs;
  if (!kMayReadIds || !reads_ids(lhs)) {
    visit<T, kForm, kVectors>(task, tile, row, edges, take, [] {});
  } else if constexpr (kMayReadIds) {
    const int64_t column = tile.start.lhs + tile.first;
    if (lhs.input.ids.wide) {
      visit_ids<T, kVectors, int64_t>(lhs, column, edges, take);
    } else {
      visit_ids<T, kVectors, std::int32_t>(lhs, column, edges, take);
    }
  }
}

template <class T, int kVectors>
EDGEWISE_INLINE void store_tile(T* out, const Vec<T>* values, int64_t size) {
  constexpr int kLast = kVectors - 1;
  unrolled<kLast>([&](int k) EDGEWISE_LAMBDA { store(out + (k * kLanes<T>), values[k]); });
  store_first(out + (kLast * kLanes<T>), values[kLast], size - (kLast * kLanes<T>));
}

/// A narrow tile sums alternate edges apart, so that no addition waits for the one before it.
template <class T, Form kForm, int kVectors>
EDGEWISE_INLINE void add_part(const Task& task, const Tile& tile, int64_t row, Range edges,
                              Vec<T>* sums) {
  constexpr bool kAlternates = kVectors <= kMostAlternatingVectors;
  Vec<T> others[kVectors];
  unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { sums[k] = others[k] = Vec<T>{}; });
  const auto add = [&](int k, Vec<T> value) EDGEWISE_LAMBDA {
    if constexpr (kAlternates) {
      const Vec<T> sum = others[k] + value;
      others[k] = sums[k];
      sums[k] = sum;
    } else {
      sums[k] += value;
    }
  };
  visit_row<T, kForm, kVectors>(task, tile, row, edges, add);
  if constexpr (kAlternates) {
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { sums[k] += others[k]; });
  }
}

template <class T, Form kForm, int kVectors>
EDGEWISE_INLINE void add_row(const Task& task, const Tile& tile, int64_t row, Range edges,
                             Vec<T>* sums) {
  Real<T> earlier[kVectors * kLanes<T>];  // in memory, since few rows have a second part
  for (int64_t begin = edges.begin;; begin += kTermsInPart) {
    const int64_t end = smaller(begin + kTermsInPart, edges.end);
    add_part<T, kForm, kVectors>(task, tile, row, {begin, end}, sums);
    if (begin != edges.begin) [[unlikely]] {
      unrolled<kVectors>([&](int k)
                             EDGEWISE_LAMBDA { sums[k] += load(earlier + (k * kLanes<T>)); });
    }
    if (end == edges.end) [[likely]] {
      return;
    }
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { store(earlier + (k * kLanes<T>), sums[k]); });
    asm("" : "+m"(earlier));
  }
}

/// One row's part of a tile.
struct RowTile {
  Range edges;
  int64_t node;
  int64_t at;  // its first element in the output
};

/// The first row from `row` on that has to be computed, or `end`.
EDGEWISE_INLINE int64_t next_row(const Task& task, int64_t row, int64_t end) {
  if (!task.skips_empty_rows) return row;
  const Ids offsets = task.problem.rows.offsets;
  const int64_t start = id_at(offsets, row);
  while (row < end && id_at(offsets, row + 1) == start) ++row;
  return row;
}

/// Also prefetches the output of a row that comes soon.
template <class T>
EDGEWISE_INLINE RowTile begin_row(const Task& task, const Tile& tile, int64_t row) {
  const SpmmProblem& problem = task.problem;
  const int64_t width = problem.messages.broadcast.groups * problem.messages.broadcast.inner;
  const Range edges = positions(problem.rows, row, task.operands.lhs.fault);
  const int64_t node = node_of(problem.rows, row, task.operands.lhs.fault);
  fetch_later_row<T>(problem.rows, row, problem.out, width, tile.column, tile.size);
  return {edges, node, (node * width) + tile.column};
}

template <class T, Form kForm, int kVectors>
__attribute__((noinline)) void sum_tile(const Task& task, const Tile& tile, Range rows) {
  const SpmmProblem& problem = task.problem;
  for (int64_t row = rows.begin; (row = next_row(task, row, rows.end)) < rows.end; ++row) {
    const RowTile own = begin_row<T>(task, tile, row);
    Vec<T> sums[kVectors];
    add_row<T, kForm, kVectors>(task, tile, row, own.edges, sums);
    if (problem.reduce == Reduce::kMean && own.edges.end > own.edges.begin) {
      const auto count = static_cast<Real<T>>(own.edges.end - own.edges.begin);
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { sums[k] /= count; });
    }
    if (problem.scale != nullptr) {
      const Real<T> scale = load_one(static_cast<const T*>(problem.scale) + own.node);
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { sums[k] *= scale; });
    }
    if (problem.addend != nullptr) {
      fetch_later_row<T>(problem.rows, row, problem.addend, problem.addend_stride, tile.column,
                         tile.size);
      const T* addend =
          row_of<T>(task.addend, problem.addend_stride != 0 ? own.node : 0) + tile.column;
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { sums[k] += load(addend + (k * kLanes<T>)); });
    }
    store_tile<T, kVectors>(static_cast<T*>(problem.out) + own.at, sums, tile.size);
  }
}

template <class T, Form kForm, int kVectors>
__attribute__((noinline)) void extreme_tile(const Task& task, const Tile& tile, Range rows) {
  const SpmmProblem& problem = task.problem;
  const Real<T> sign = problem.reduce == Reduce::kMin ? -1 : 1;
  for (int64_t row = rows.begin; (row = next_row(task, row, rows.end)) < rows.end; ++row) {
    const RowTile own = begin_row<T>(task, tile, row);
    Vec<T> best[kVectors];
    // The processor's maximum drops a NaN. A sum of squares is NaN only if it has met one, and
    // from 1 on it is never a slow subnormal.
    Vec<T> squares[kVectors];
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
      best[k] = splat<T>(own.edges.begin == own.edges.end ? 0 * sign : -kInfinity<T>);
      squares[k] = splat<T>(1);
    });
    const auto compete = [&](int k, Vec<T> value) EDGEWISE_LAMBDA {
      value *= sign;
      best[k] = value > best[k] ? value : best[k];
      squares[k] += value * value;
    };
    visit_row<T, kForm, kVectors>(task, tile, row, own.edges, compete);
    unrolled<kVectors>(
        [&](int k) EDGEWISE_LAMBDA { best[k] = squares[k] > 0 ? best[k] * sign : squares[k]; });
    store_tile<T, kVectors>(static_cast<T*>(problem.out) + own.at, best, tile.size);
  }
}

/// Turns the ranks of winning edges within their row into the operand's row ids.
template <class Rank, class Id>
__attribute__((noinline)) void write_winners(const Input& operand, int64_t node, Range edges,
                                             const Rank* ranks, int64_t count, Id* out) {
  const Ids ids = operand.ids;
  if (edges.begin == edges.end || operand.at_row) {
    const auto id = static_cast<Id>(edges.begin == edges.end ? -1 : node);
    for (int64_t i = 0; i < count; ++i) out[i] = id;
    return;
  }
  const auto copy = [&](const auto* own) EDGEWISE_LAMBDA {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Id>(own[ranks[i]]);
  };
  if (ids.data == nullptr) {
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Id>(edges.begin + ranks[i]);
  } else if (ids.wide) {
    copy(static_cast<const int64_t*>(ids.data) + edges.begin);
  } else {
    copy(static_cast<const std::int32_t*>(ids.data) + edges.begin);
  }
}

/// Where one of the `values` beats the `best` so far, it takes that place and notes its `rank`.
template <class T, int kVectors, class Ranks>
EDGEWISE_INLINE void compete(const Vec<T>* values, Ranks rank, Vec<T>* best, Ranks* ranks) {
  Vec<T> sum = values[0];
  unrolled<kVectors - 1>([&](int k) EDGEWISE_LAMBDA { sum += values[k + 1]; });
  if (has_nan<T>(sum)) [[unlikely]] {
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
      // NaN beats every number, and nothing beats it.
      // NOLINTNEXTLINE(misc-redundant-expression)
      const Mask<T> wins = ~(values[k] <= best[k]) & (best[k] == best[k]);
      best[k] = wins ? values[k] : best[k];
      ranks[k] = wins ? rank : ranks[k];
    });
    return;
  }
  // Here the next edge waits for one maximum. For the comparisons above it waits far longer.
  unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
    ranks[k] = values[k] > best[k] ? rank : ranks[k];
    const Vec<T> value = rounded(values[k]);  // keeps the compiler from sharing the comparison
    best[k] = value > best[k] ? value : best[k];
  });
}

template <class T, Form kForm, int kVectors>
__attribute__((noinline)) void select_tile(const Task& task, const Tile& tile, Range rows) {
  // Unsigned, so that a row may hold 2^32 edges.
  using Rank = std::make_unsigned_t<Integer<T>>;
  const SpmmProblem& problem = task.problem;
  const int64_t width = problem.messages.broadcast.groups * problem.messages.broadcast.inner;
  const Real<T> sign = problem.reduce == Reduce::kMin ? -1 : 1;
  // If only one operand has winners and its ids fit a lane, they serve as the ranks.
  const Input lhs = problem.messages.lhs;
  const bool ranks_are_ids = problem.lhs_winners != nullptr && problem.rhs_winners == nullptr &&
                             !lhs.at_row && problem.wide_winners == (sizeof(Rank) == 8);
  for (int64_t row = rows.begin; (row = next_row(task, row, rows.end)) < rows.end; ++row) {
    const RowTile own = begin_row<T>(task, tile, row);
    const auto rank_at = [&](int64_t position) EDGEWISE_LAMBDA {
      const int64_t known = smaller(position, own.edges.end - 1);
      const int64_t rank = ranks_are_ids ? id_at(lhs.ids, known) : known - own.edges.begin;
      return LanesOf<Rank, T>{} + static_cast<Rank>(rank);
    };
    Vec<T> best[kVectors];
    LanesOf<Rank, T> ranks[kVectors];
    int64_t position = own.edges.begin;
    LanesOf<Rank, T> rank = position < own.edges.end ? rank_at(position) : ~LanesOf<Rank, T>{};
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
      best[k] = splat<T>(own.edges.begin == own.edges.end ? 0 * sign : -kInfinity<T>);
      ranks[k] = rank;
    });
    Vec<T> values[kVectors];
    visit<T, kForm, kVectors>(
        task, tile, row, own.edges,
        [&](int k, Vec<T> value) EDGEWISE_LAMBDA { values[k] = value * sign; },
        [&]() EDGEWISE_LAMBDA {
          compete<T, kVectors>(values, rank, best, ranks);
          rank = rank_at(++position);
        });
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { best[k] *= sign; });
    store_tile<T, kVectors>(static_cast<T*>(problem.out) + own.at, best, tile.size);

    if (ranks_are_ids) {
      auto* const out = static_cast<Real<T>*>(problem.lhs_winners);
      fetch_later_row<Real<T>>(problem.rows, row, out, width, tile.column, tile.size);
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA { best[k] = bit_cast<Vec<T>>(ranks[k]); });
      store_tile<Real<T>, kVectors>(out + own.at, best, tile.size);
      continue;
    }
    Rank flat[kVectors * kLanes<T>];
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
      const LanesOf<Rank, T> copy = ranks[k];
      __builtin_memcpy(flat + (k * kLanes<T>), &copy, sizeof copy);
    });
    const auto write = [&](const Input& operand, void* out) {
      if (out == nullptr) return;
      const auto write_as = [&]<class Id>(Id* ids) {
        fetch_later_row<Id>(problem.rows, row, ids, width, tile.column, tile.size);
        write_winners(operand, own.node, own.edges, flat, tile.size, ids + own.at);
      };
      problem.wide_winners ? write_as(static_cast<int64_t*>(out))
                           : write_as(static_cast<std::int32_t*>(out));
    };
    write(problem.messages.lhs, problem.lhs_winners);
    write(problem.messages.rhs, problem.rhs_winners);
  }
}

template <class T, Form kForm, Fold kFold, int kVectors>
EDGEWISE_INLINE void run_tile(const Task& task, const Tile& tile, Range rows) {
  if constexpr (kVectors > 1) {
    if (tile.size <= (kVectors - 1) * kLanes<T>) {
      run_tile<T, kForm, kFold, kVectors - 1>(task, tile, rows);
      return;
    }
  }
  if constexpr (kFold == Fold::kSelect) {
    select_tile<T, kForm, kVectors>(task, tile, rows);
  } else if constexpr (kFold == Fold::kExtreme) {
    extreme_tile<T, kForm, kVectors>(task, tile, rows);
  } else {
    sum_tile<T, kForm, kVectors>(task, tile, rows);
  }
}

/// The rows from `rows.begin` on whose edges the window holds, once it has been moved if need be.
/// A row too long for it is a block of its own.
Range next_block(Window<2>& window, Range rows) {
  constexpr int64_t kMostRows = 64;
  const auto start_of = [&](int64_t row) { return id_at(window.rows.offsets, row); };
  const int64_t start = start_of(rows.begin);
  if (start_of(rows.begin + 1) > window.held.end && in_range(start, window.rows.edges)) {
    window.move_to(rows.begin, start);
  }
  int64_t end = rows.begin + 1;
  while (end < smaller(rows.end, rows.begin + kMostRows) && start_of(end + 1) <= window.held.end)
    ++end;
  return {rows.begin, end};
}

template <class T, Form kForm, Fold kFold>
void run_tiles(const Task& task, Range rows) {
  // The other folds need two or three registers for each vector, and only AVX-512 has 32.
  constexpr bool kHasRoom = kFold == Fold::kSum || kVectorBytes == 64;
  constexpr int kMostVectors =
      kHasRoom && kForm != Form::kGeneral ? kMostTileVectors : kMostGeneralVectors;
  constexpr int64_t kMostColumns = kMostVectors * kLanes<T>;
  const Broadcast& broadcast = task.problem.messages.broadcast;
  const GroupStart* starts = task.operands.starts;
  const int64_t groups = kForm == Form::kHeads ? 1 : broadcast.groups;
  const int64_t inner = broadcast.inner * (broadcast.groups / groups);
  const bool one_tile = groups == 1 && inner <= kMostColumns;
  while (rows.begin < rows.end) {
    const Range block = one_tile ? rows : next_block(task.window, rows);
    rows.begin = block.end;
    int turn = task.share.index;
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t first = 0; first < inner; first += kMostColumns) {
        if (turn-- != 0) continue;
        turn = task.share.count - 1;
        Tile tile{starts[group],
                  first,
                  (group * inner) + first,
                  smaller(kMostColumns, inner - first),
                  {}};
        if constexpr (kForm == Form::kHeads) {
          for (int64_t k = 0; k * kLanes<T> < tile.size; ++k) {
            tile.factors[k] = starts[(first + (k * kLanes<T>)) / broadcast.inner].rhs;
          }
          tile.start.rhs = tile.factors[0];
        }
        run_tile<T, kForm, kFold, kMostVectors>(task, tile, block);
      }
    }
  }
}

/// Whether the groups lie end to end in the lhs, in whole vectors that leave most of a tile empty.
template <class T>
bool has_short_heads(const Broadcast& broadcast, const GroupStart* starts) {
  if (broadcast.groups == 1 || broadcast.lhs_scalar || broadcast.inner % kLanes<T> != 0 ||
      2 * broadcast.inner > kMostTileVectors * kLanes<T>) {
    return false;
  }
  for (int64_t group = 0; group < broadcast.groups; ++group) {
    if (starts[group].lhs != group * broadcast.inner) return false;
  }
  return true;
}

/// If most of the `rows` are empty, as in a frontier or a rare relation, writes all as if they
/// were.
bool clear_if_mostly_empty(const SpmmProblem& problem, Range rows, Share share) {
  const Ids offsets = problem.rows.offsets;
  const auto edges =
      static_cast<std::uint64_t>(id_at(offsets, rows.end)) - id_at(offsets, rows.begin);
  const int64_t count = rows.end - rows.begin;
  const auto half = static_cast<std::uint64_t>(count / 2);
  if (edges >= half || share.count > 1 || problem.addend != nullptr ||
      problem.rows.nodes.data != nullptr) {
    return false;
  }
  const int64_t width = problem.messages.broadcast.groups * problem.messages.broadcast.inner;
  const auto fill = [&](void* matrix, int byte, int64_t element) {
    if (matrix == nullptr) return;
    __builtin_memset(static_cast<char*>(matrix) + (rows.begin * width * element), byte,
                     count * width * element);
  };
  with_float_type(problem.messages.dtype, [&]<class T>(T) { fill(problem.out, 0, sizeof(T)); });
  fill(problem.lhs_winners, -1, problem.wide_winners ? 8 : 4);
  fill(problem.rhs_winners, -1, problem.wide_winners ? 8 : 4);
  return true;
}

}  // namespace

template <>
void spmm_rows<kIsa>(const SpmmProblem& problem, const Operands& operands, const Source& addend,
                     Range rows, Share share, Cache cache) {
  Window<2> window(problem.rows, operands.lhs, operands.rhs);
  const bool skips_empty_rows = clear_if_mostly_empty(problem, rows, share);
  const Task task{problem, operands, addend, window, share, cache, skips_empty_rows};
  const Messages& messages = problem.messages;
  const bool copies = messages.combine == Combine::kCopy;
  const bool scales = messages.combine == Combine::kMul &&
                      (messages.broadcast.rhs_scalar || messages.broadcast.inner == 1);
  const bool sums = problem.reduce != Reduce::kMax && problem.reduce != Reduce::kMin;
  const bool selects = problem.lhs_winners != nullptr || problem.rhs_winners != nullptr;
  with_float_type(messages.dtype, [&]<class T>(T) {
    if (!sums && !copies) {
      run_tiles<T, Form::kGeneral, Fold::kSelect>(task, rows);
    } else if (!sums && selects) {
      run_tiles<T, Form::kCopy, Fold::kSelect>(task, rows);
    } else if (!sums) {
      run_tiles<T, Form::kCopy, Fold::kExtreme>(task, rows);
    } else if (copies) {
      run_tiles<T, Form::kCopy, Fold::kSum>(task, rows);
    } else if (scales && has_short_heads<T>(messages.broadcast, operands.starts)) {
      run_tiles<T, Form::kHeads, Fold::kSum>(task, rows);
    } else if (scales) {
      run_tiles<T, Form::kScale, Fold::kSum>(task, rows);
    } else {
      run_tiles<T, Form::kGeneral, Fold::kSum>(task, rows);
    }
  });
}

}  // namespace edgewise::cpu
