#include <cstring>

#include "cpu/messages/backend.h"
#include "cpu/runtime/call.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "ops/messages.h"

namespace edgewise::cpu {

void run(const Context& context, const SddmmProblem& problem) {
  const Messages& messages = problem.messages;
  const int64_t edges = problem.rows.edges;
  const int64_t width = message_width(messages);
  if (messages.broadcast.inner == 0) {  // dot products of nothing
    std::memset(problem.out, 0, edges * width * size_of(messages.dtype));
    return;
  }
  Call call("sddmm");
  const auto starts = group_starts(messages.broadcast);
  const Operands operands{call.gathered(context, messages.lhs, messages.dtype, edges),
                          call.gathered(context, messages.rhs, messages.dtype, edges),
                          starts.data()};
  const Source out = call.output(problem.out, edges, width, messages.dtype, problem.edge_ids);
  const auto kernel = with_isa([](auto isa) { return &sddmm_rows<isa.value>; });
  for_row_ranges(context, problem.rows, messages.broadcast.groups * messages.broadcast.inner,
                 [&](Range rows) { kernel(problem, operands, out, rows); });
  call.finish();
}

}  // namespace edgewise::cpu
