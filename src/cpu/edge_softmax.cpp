#include "cpu/backend.h"
#include "cpu/call.h"
#include "cpu/isa.h"
#include "cpu/parallel.h"

namespace edgewise::cpu {

void run(const Context& context, const SoftmaxProblem& problem) {
  constexpr int64_t kPasses = 3;
  const int64_t width = problem.values.width;
  Call call("edge_softmax");
  const Source values = call.source(problem.values, problem.dtype);
  const Source grad = call.source(problem.grad, problem.dtype);
  const Source out =
      call.output(problem.out, problem.rows.edges, width, problem.dtype, problem.values.ids);
  const auto kernel = with_isa([](auto isa) { return &softmax_rows<isa.value>; });
  for_row_ranges(context, problem.rows, kPasses * width,
                 [&](Range rows) { kernel(problem, values, grad, out, rows); });
  call.finish();
}

}  // namespace edgewise::cpu
