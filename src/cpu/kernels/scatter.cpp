#include "cpu/kernels/edges.h"

namespace edgewise::cpu {
namespace {

// The winners of a row are fetched so many rows ahead, and then the lines that they point to.
constexpr int64_t kWinnersAhead = 8;
constexpr int64_t kTargetsAhead = 2;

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
  const auto add_row = [&](int64_t start, int64_t later, const auto& column_of) EDGEWISE_LAMBDA {
#pragma GCC unroll 4
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      const int64_t winner = winners[start + column];
      const int64_t to = column_of(column);
      const auto ahead = static_cast<std::uint64_t>(winners[later + column]);
      cpu::prefetch(out, static_cast<int64_t>((ahead * problem.out_width) + to), sizeof(*out));
      if (in_range(winner, problem.out_rows)) [[likely]] {
        out[(winner * problem.out_width) + to] += load_one(values + start + column);
      } else if (winner != -1) {
        valid = false;
      }
    }
  };
  for (int64_t column = columns.begin; column < columns.end; ++column) {
    if (!in_range(id_at(problem.columns, column), problem.out_width)) return false;
  }
  for (int64_t index = 0; index < problem.rows && columns.begin < columns.end; ++index) {
    const int64_t coming = start_of(index + kWinnersAhead) + columns.begin;
    prefetch(winners + coming, columns.end - columns.begin);
    prefetch(values + coming, columns.end - columns.begin);
    const int64_t start = start_of(index);
    const int64_t later = start_of(index + kTargetsAhead);
    if (problem.columns.data == nullptr) {
      add_row(start, later, [](int64_t column) EDGEWISE_LAMBDA { return column; });
    } else {
      add_row(start, later,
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
