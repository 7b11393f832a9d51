#include "edgewise/dropout.h"

#include "cpu/kernels/dropout.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "ops/check.h"
#include "ops/dropout.h"

namespace edgewise {

void dropout(const Context& context, const View& values, double rate, std::uint64_t seed,
             const View& out) {
  const Checker check{"dropout", context};
  check.require_cpu();
  check.require(rate >= 0 && rate <= 1, "the rate must be from 0 to 1, but is ", rate, '.');
  const DType dtype = check.float_type("values", values);
  const int64_t rows = values.rows();
  const cpu::Dropout problem{dtype,
                             check.matrix("values", values, dtype, rows, values.width()),
                             rows * values.width(),
                             seed,
                             drop_threshold(rate),
                             keep_scale(rate),
                             check.matrix("out", out, dtype, rows, values.width())};
  advise_huge_pages(problem.out, problem.count * size_of(dtype));
  const auto kernel = cpu::with_isa([](auto isa) { return &cpu::drop_runs<isa.value>; });
  const int64_t runs = (problem.count + cpu::kDropoutRun - 1) / cpu::kDropoutRun;
  cpu::for_ranges(context, runs, cpu::kDropoutRun,
                  [&](cpu::Range range) { kernel(problem, range); });
}

}  // namespace edgewise
