#include "edgewise/points.h"

#include "cpu/runtime/wide_floats.h"
#include "cpu/search/points.h"
#include "cuda/distances.h"
#include "ops/backend.h"
#include "ops/sampling_outputs.h"

namespace edgewise {
namespace {

void check_points(const Checker& check, const View& points) {
  cpu::wide_float_type(check, "the points", points);
  check.matrix("points", points, points.dtype, points.rows(), points.width());
}

}  // namespace

void farthest_points(const Context& context, const View& points, const View& picks) {
  const Checker check{"farthest_points", context};
  check_points(check, points);
  check.require(points.ndim == 3 && points.shape[1] > 0 && picks.width() > 0,
                "the points need three dimensions, and each set a first pick.");
  check.matrix("picks", picks, DType::kInt64, points.rows(), picks.width());
  if (!uses_cuda(check)) {
    cpu::farthest_points(check, points, picks);
  } else if constexpr (cuda::kCompiled) {
    cuda::farthest_points(context, points, picks);
  }
}

void close_pairs(const Context& context, const View& points, double radius,
                 const AllocateIds& allocate) {
  const Checker check{"close_pairs", context};
  check_points(check, points);
  check.require(radius >= 0, "the radius must not be negative.");
  check.require(uses_cuda(check), "this op runs on a GPU alone.");
  if constexpr (cuda::kCompiled) {
    cuda::close_pairs(context, points, radius, checked(check, allocate));
  }
}

}  // namespace edgewise
