#include <algorithm>

#include "cpu/messages/backend.h"
#include "cpu/messages/staging.h"
#include "cpu/runtime/call.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "ops/messages.h"

namespace edgewise::cpu {
namespace {

/// If one row holds most of the edges, as in the readout of one graph, threads share its columns.
int column_shares(const Context& context, const SpmmProblem& problem, Fault fault) {
  const int64_t width = message_width(problem.messages);
  const int64_t tasks = task_count(work_in(problem.rows, width), context.threads);
  if (tasks == 1) return 1;
  const int64_t median = std::max<int64_t>(row_part(problem.rows, 0, 2).end - 1, 0);
  const Range edges = positions(problem.rows, median, fault);
  return 2 * (edges.end - edges.begin) > problem.rows.edges + problem.rows.count
             ? static_cast<int>(tasks)
             : 1;
}

bool is_spmv(const SpmmProblem& problem) {
  const Messages& messages = problem.messages;
  return message_width(messages) == 1 &&
         (messages.combine == Combine::kCopy || messages.combine == Combine::kMul) &&
         problem.lhs_winners == nullptr && problem.rhs_winners == nullptr && !messages.lhs.at_row &&
         !messages.rhs.at_row;
}

/// On Intel's processors, rows that are already in an outer cache are best fetched all the way to
/// the first level. They mostly are if they are few, or are read community by community.
Cache cache_for([[maybe_unused]] const Rows& rows, [[maybe_unused]] const Source& lhs) {
#ifdef __x86_64__
  constexpr int64_t kMostCachedBytes = 32 << 20;
  constexpr int64_t kLeastRowBytes = 256;  // Narrower rows gain nothing.
  const bool is_read_again = rows.edges >= 2 * lhs.input.rows;
  const bool stays_cached =
      rows.nodes.data != nullptr || lhs.input.rows * lhs.row_bytes <= kMostCachedBytes;
  if (lhs.row_bytes >= kLeastRowBytes && is_read_again && stays_cached &&
      __builtin_cpu_is("intel")) {
    return Cache::kFirst;
  }
#endif
  return Cache::kSecond;
}

void reduce_rows(const Context& context, const SpmmProblem& problem, Call& call) {
  const Messages& messages = problem.messages;
  const int64_t rows = problem.rows.count;
  const int64_t width = message_width(messages);
  advise_huge_pages(problem.out, rows * width * size_of(messages.dtype));
  for (void* winners : {problem.lhs_winners, problem.rhs_winners}) {
    advise_huge_pages(winners, rows * width * (problem.wide_winners ? 8 : 4));
  }

  const auto starts = group_starts(messages.broadcast);
  const Operands operands{call.gathered(context, messages.lhs, messages.dtype, problem.rows.edges),
                          call.gathered(context, messages.rhs, messages.dtype, problem.rows.edges),
                          starts.data()};
  const Source addend =
      call.source(problem.addend, problem.addend_stride != 0 ? rows : 1, width, messages.dtype);
  const Cache cache = cache_for(problem.rows, operands.lhs);
  with_isa([&](auto isa) {
    const auto reduce = [&](Range range, Share share) {
      spmm_rows<isa.value>(problem, operands, addend, range, share, cache);
    };
    if (is_spmv(problem)) {
      for_row_ranges(context, problem.rows, width,
                     [&](Range range) { spmv_rows<isa.value>(problem, operands, range); });
    } else if (const int shares = column_shares(context, problem, call.fault()); shares > 1) {
      parallel_for(context.threads, shares,
                   [&](int64_t index) { reduce({0, rows}, {static_cast<int>(index), shares}); });
    } else {
      for_row_ranges(context, problem.rows, width, [&](Range range) { reduce(range, {0, 1}); });
    }
  });
}

}  // namespace

void run(const Context& context, const SpmmProblem& problem) {
  Call call("spmm");
  const int64_t edges = problem.rows.edges;
  // Only weights on the edges are each read once. Winners need the ids that staging takes away.
  if (problem.messages.rhs.rows == edges && problem.rhs_winners == nullptr &&
      pays_to_stage(problem.messages)) {
    const auto weights = stage(context, problem.messages, edges, call.fault());
    SpmmProblem staged = problem;
    staged.messages.rhs.data = weights.get();
    staged.messages.rhs.ids.data = nullptr;
    reduce_rows(context, staged, call);
  } else {
    reduce_rows(context, problem, call);
  }
  call.finish();
}

}  // namespace edgewise::cpu
