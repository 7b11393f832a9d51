#include <utility>

#include "cpu/backend.h"
#include "cpu/call.h"
#include "cpu/isa.h"
#include "cpu/parallel.h"
#include "ops/messages.h"

namespace edgewise::cpu {
namespace {

/// A product with a scalar has its own loop, which looks for the scalar on the right.
SpmmProblem with_scalar_on_the_right(SpmmProblem problem) {
  Broadcast& broadcast = problem.messages.broadcast;
  if (problem.messages.combine == Combine::kMul && broadcast.lhs_scalar) {
    std::swap(problem.messages.lhs, problem.messages.rhs);
    std::swap(problem.lhs_winners, problem.rhs_winners);
    std::swap(broadcast.lhs_scalar, broadcast.rhs_scalar);
    std::swap(broadcast.lhs_strides, broadcast.rhs_strides);
  }
  return problem;
}

}  // namespace

void run(const Context& context, const SpmmProblem& problem) {
  const SpmmProblem ordered = with_scalar_on_the_right(problem);
  const Messages& messages = ordered.messages;
  const int64_t rows = ordered.rows.count;
  const int64_t width = message_width(messages);
  advise_huge_pages(ordered.out, rows * width * size_of(messages.dtype));
  for (void* winners : {ordered.lhs_winners, ordered.rhs_winners}) {
    advise_huge_pages(winners, rows * width * (ordered.wide_winners ? 8 : 4));
  }

  Call call("spmm");
  const auto starts = group_starts(messages.broadcast);
  const Operands operands{call.source(messages.lhs, messages.dtype),
                          call.source(messages.rhs, messages.dtype), starts.data()};
  const Source addend =
      call.source(ordered.addend, ordered.addend_stride != 0 ? rows : 1, width, messages.dtype);
  const auto kernel = with_isa([](auto isa) { return &spmm_rows<isa.value>; });
  for_row_ranges(context, ordered.rows, width,
                 [&](Range range) { kernel(ordered, operands, addend, range); });
  call.finish();
}

}  // namespace edgewise::cpu
