// Threads own whole cache lines of columns, so sums need no atomics and keep their order.
#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "cpu/messages/backend.h"
#include "cpu/runtime/call.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"

namespace edgewise::cpu {
namespace {

int64_t element_bytes(const ScatterProblem& problem) {
  return size_of(accumulator_of(problem.dtype));
}

/// How many threads share the columns, if each takes at least so many `lines` of a row.
int64_t count_shares(const Context& context, const ScatterProblem& problem, int64_t lines) {
  const int64_t most = lines_for(problem.width * element_bytes(problem)) / lines;
  const int64_t threads = problem.columns.data == nullptr ? context.threads : 1;
  return task_count(problem.rows * problem.width, std::min(threads, most));
}

Range share_of(const ScatterProblem& problem, int64_t index, int64_t count) {
  const int64_t line = kMaxVectorBytes / element_bytes(problem);
  const Range lines = even_part(lines_for(problem.width * element_bytes(problem)), index, count);
  return {lines.begin * line, std::min(lines.end * line, problem.width)};
}

/// Adds these `columns` of the values to the rows at `out`, which begin with the first of them.
void scatter(ScatterProblem problem, Range columns, void* out, Fault fault) {
  problem.out = out;
  const auto kernel = with_isa([](auto isa) { return &scatter_columns<isa.value>; });
  if (!kernel(problem, columns)) raise(fault);
}

void scatter_in_place(const Context& context, const ScatterProblem& problem, Fault fault) {
  const int64_t element = element_bytes(problem);
  const int64_t bytes = problem.out_rows * problem.out_width * element;
  auto* const out = static_cast<std::byte*>(problem.out);
  const int64_t fills = task_count(bytes / element, context.threads);
  parallel_for(context.threads, fills, [&](int64_t index) {
    const Range part = even_part(bytes, index, fills);
    std::memset(out + part.begin, 0, part.end - part.begin);
  });
  const int64_t shares = count_shares(context, problem, 4);
  parallel_for(context.threads, shares, [&](int64_t index) {
    const Range columns = share_of(problem, index, shares);
    scatter(problem, columns, out + (columns.begin * element), fault);
  });
}

/// Each thread adds up its columns in memory of its own. A processor also fetches the lines beside
/// the one that it needs, and would keep taking them from the others, at up to thrice the cost.
void scatter_in_strips(const Context& context, const ScatterProblem& problem, int64_t count,
                       Fault fault) {
  const int64_t element = element_bytes(problem);
  std::vector<std::unique_ptr<Line[]>> strips(count);
  std::vector<int64_t> row_bytes(count);
  parallel_for(context.threads, count, [&](int64_t index) {
    const Range columns = share_of(problem, index, count);
    ScatterProblem own = problem;
    own.out_width = columns.end - columns.begin;
    row_bytes[index] = own.out_width * element;
    const int64_t bytes = own.out_rows * row_bytes[index];
    strips[index] = std::make_unique_for_overwrite<Line[]>(lines_for(bytes));
    advise_huge_pages(strips[index].get(), bytes);
    std::memset(strips[index].get(), 0, bytes);
    scatter(own, columns, strips[index].get(), fault);
  });
  for_ranges(context, problem.out_rows, problem.width, [&](Range rows) {
    auto* out = static_cast<std::byte*>(problem.out) + (rows.begin * problem.width * element);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t i = 0; i < count; ++i) {
        const auto* sums = reinterpret_cast<const std::byte*>(strips[i].get());
        out = std::copy_n(sums + (row * row_bytes[i]), row_bytes[i], out);
      }
    }
  });
}

}  // namespace

void run(const Context& context, const ScatterProblem& problem) {
  advise_huge_pages(problem.out, problem.out_rows * problem.out_width * element_bytes(problem));
  Call call("scatter_winners");
  const int64_t strips = count_shares(context, problem, 2);
  // In a result with many more rows, as edges have, threads seldom meet and a copy costs more.
  if (strips > 1 && problem.out_rows <= 2 * problem.rows) {
    scatter_in_strips(context, problem, strips, call.fault());
  } else {
    scatter_in_place(context, problem, call.fault());
  }
  call.finish();
}

}  // namespace edgewise::cpu
