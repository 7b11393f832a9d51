#include <algorithm>
#include <cstring>

#include "cpu/messages/backend.h"
#include "cpu/runtime/call.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"

namespace edgewise::cpu {

void run(const Context& context, const ScatterProblem& problem) {
  const int64_t element = size_of(accumulator_of(problem.dtype));
  const int64_t bytes = problem.out_rows * problem.out_width * element;
  advise_huge_pages(problem.out, bytes);
  const int64_t fills = task_count(bytes / element, context.threads);
  parallel_for(context.threads, fills, [&](int64_t index) {
    const Range part = even_part(bytes, index, fills);
    std::memset(static_cast<std::byte*>(problem.out) + part.begin, 0, part.end - part.begin);
  });

  // Threads own whole cache lines of columns, so sums need no atomics and keep their order.
  // With a line or two of each row, two threads can take three times as long as one.
  constexpr int64_t kLeastLines = 4;
  const int64_t line = kMaxVectorBytes / element;
  const int64_t lines = (problem.width + line - 1) / line;
  const int64_t limit =
      problem.columns.data != nullptr ? 1 : std::min<int64_t>(context.threads, lines / kLeastLines);
  const int64_t tasks = task_count(problem.rows * problem.width, limit);
  Call call("scatter_winners");
  const auto kernel = with_isa([](auto isa) { return &scatter_columns<isa.value>; });
  parallel_for(context.threads, tasks, [&](int64_t index) {
    const Range part = even_part(lines, index, tasks);
    if (!kernel(problem, {part.begin * line, std::min(part.end * line, problem.width)})) {
      raise(call.fault());
    }
  });
  call.finish();
}

}  // namespace edgewise::cpu
