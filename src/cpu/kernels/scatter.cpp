#include "cpu/kernels/edges.h"

namespace edgewise::cpu {
namespace {

// Sums are fetched about so many numbers ahead, and the winners that name them sooner still.
constexpr int64_t kNumbersAhead = 384;
// A result of this size is cached anyway.
constexpr int64_t kMostCachedBytes = 1 << 20;

/// With one number in each row, the prefetches would cost more than the sums.
template <class T, class Id>
bool scatter_numbers(const ScatterProblem problem) {
  const auto* winners = static_cast<const Id*>(problem.winners.data);
  auto* out = static_cast<Real<T>*>(problem.out);
  for (int64_t row = 0; row < problem.rows; ++row) {
    if (in_range(winners[row], problem.out_rows)) {
      out[winners[row]] += load_one(static_cast<const T*>(problem.values) + row);
    } else if (winners[row] != -1) {
      return false;
    }
  }
  return true;
}

/// The problem is a copy, so that the compiler knows that no store changes it.
template <class T, class Id>
bool scatter(const ScatterProblem problem, Range columns) {
  const bool is_plain = problem.order.data == nullptr && problem.columns.data == nullptr;
  if (is_plain && problem.width == 1 && problem.out_width == 1 && columns.begin < columns.end) {
    return scatter_numbers<T, Id>(problem);
  }
  const auto* values = static_cast<const T*>(problem.values);
  const auto* winners = static_cast<const Id*>(problem.winners.data);
  auto* out = static_cast<Real<T>*>(problem.out);
  bool valid = true;
  const auto start_of = [&](int64_t index) EDGEWISE_LAMBDA {
    const int64_t row = id_at(problem.order, smaller(index, problem.rows - 1));
    valid &= in_range(row, problem.rows);
    return in_range(row, problem.rows) ? row * problem.width : 0;
  };
  const int64_t count = columns.end - columns.begin;
  const int64_t ahead = smaller(2 + (kNumbersAhead / (count + 1)), 32);
  const bool is_cached = problem.out_rows * problem.out_width * sizeof(*out) <= kMostCachedBytes;
  const auto add_row = [&](int64_t index, const auto& column_of) EDGEWISE_LAMBDA {
    if (!is_cached) {
      const int64_t coming = start_of(index + (2 * ahead)) + columns.begin;
      prefetch(winners + coming, count);
      prefetch(values + coming, count);
      // These waits overlap only in a loop that does nothing else.
      const Id* later = winners + start_of(index + ahead);
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        const auto row = static_cast<std::uint64_t>(later[column]) * problem.out_width;
        cpu::prefetch(out, static_cast<int64_t>(row + column_of(column)), sizeof(*out));
      }
    }
    const int64_t start = start_of(index);
#pragma GCC unroll 8
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      const int64_t winner = winners[start + column];
      if (in_range(winner, problem.out_rows)) [[likely]] {
        out[(winner * problem.out_width) + column_of(column)] += load_one(values + start + column);
      } else if (winner != -1) {
        valid = false;
      }
    }
  };
  for (int64_t column = columns.begin; column < columns.end; ++column) {
    const bool is_mapped = problem.columns.data != nullptr;
    if (is_mapped && !in_range(id_at(problem.columns, column), problem.out_width)) return false;
  }
  for (int64_t index = 0; index < problem.rows && count > 0; ++index) {
    if (problem.columns.data == nullptr) {
      add_row(index, [&](int64_t column) EDGEWISE_LAMBDA { return column - columns.begin; });
    } else {
      add_row(index,
              [&](int64_t column) EDGEWISE_LAMBDA { return id_at(problem.columns, column); });
    }
  }
  return valid;
}

}  // namespace

template <>
bool scatter_columns<kIsa>(const ScatterProblem& problem, Range columns) {
  return with_float_type(problem.dtype, [&]<class T>(T) {
    return (problem.winners.wide ? scatter<T, int64_t> : scatter<T, std::int32_t>)(problem,
                                                                                   columns);
  });
}

}  // namespace edgewise::cpu
