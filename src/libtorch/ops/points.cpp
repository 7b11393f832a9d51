#include "ops/points.h"

#include <ATen/Functions.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <tuple>

#include "edgewise/op_schemas.h"
#include "edgewise/points.h"
#include "edgewise/radius.h"
#include "graph/membership.h"
#include "runtime/call.h"
#include "runtime/fail.h"

namespace edgewise::detail {
namespace {

using MaybeTensor = std::optional<Tensor>;

std::tuple<Tensor, Tensor, Tensor> radius_pairs_op(const Tensor& points, const MaybeTensor& sizes,
                                                   const MaybeTensor& cells,
                                                   const MaybeTensor& periodic, double radius,
                                                   double p, bool self_loop,
                                                   int64_t max_neighbors) {
  Call call("radius_graph", points.device());
  const auto view = [&](const MaybeTensor& given) {
    return call.optional_view(given.value_or(Tensor()));
  };
  std::vector<Tensor> made;
  radius_pairs(call.context(),
               {call.view(points), view(sizes), view(cells), view(periodic), radius, p, self_loop,
                max_neighbors},
               [&](DType dtype, int64_t count) {
                 const auto type = dtype == DType::kInt64 ? at::kLong : points.scalar_type();
                 return call.view(made.emplace_back(points.new_empty({count}, type)));
               });
  const Tensor shifts = made[2].view({made[0].size(0), view(cells) ? points.size(1) : 0});
  if (max_neighbors == 0) return {made[0], made[1], shifts};
  const auto [sources, order] = made[0].sort(/*stable=*/true, 0, /*descending=*/false);
  return {sources, made[1].index_select(0, order), shifts.index_select(0, order)};
}

/// The `k` nearest to each of one set of `points`, the nearest first.
Tensor nearest_in_set(const Tensor& points, int64_t k) {
  const int64_t count = points.size(0);
  Tensor found = points.new_empty({count, k}, at::kLong);
  constexpr int64_t kTreeDimensions = 8;
  if (points.is_cpu() && points.size(1) <= kTreeDimensions) {
    Call call("knn_graph", points.device());
    const PointSets set{call.view(points), call.view(found.new_full({1}, count))};
    nearest_points(call.context(), set, set, /*use_tree=*/true, call.view(found));
    return found;
  }
  if (points.is_cpu() && !points.isfinite().all().item<bool>()) {
    refuse("knn_graph", "x holds NaN or infinite coordinates.");
  }
  // In float64 and about their mean, products are as exact as float32 differences.
  const Tensor wide = points.to(at::kDouble).sub(points.mean(0));
  const Tensor norms = wide.square().sum(1);
  const int64_t rows = std::max<int64_t>((1 << 22) / count, 1);
  for (int64_t first = 0; first < count; first += rows) {
    const Tensor ranks = at::addmm(norms, wide.slice(0, first, first + rows), wide.t(), 1, -2);
    found.slice(0, first, first + rows).copy_(std::get<1>(ranks.topk(k, 1, /*largest=*/false)));
  }
  return found;
}

/// Every algorithm is exact, so its name is only a hint.
Tensor nearest_op(const Tensor& sets, const MaybeTensor& sizes, int64_t k,
                  const std::string& /*algorithm*/) {
  const Tensor points = sets.detach().flatten(0, 1);
  const std::vector<int64_t> counts =
      sizes && sizes->defined() ? on_host(*sizes) : std::vector(sets.size(0), sets.size(1));
  const auto is_bad = [&](int64_t count) { return count < 0 || count > points.size(0); };
  if (std::ranges::any_of(counts, is_bad) ||
      std::reduce(counts.begin(), counts.end()) != points.size(0)) {
    refuse("knn_graph", "segs must be lengths that add up to the number of points.");
  }
  Tensor found = points.new_full({points.size(0), k}, -1, at::kLong);
  int64_t first = 0;
  for (const int64_t count : counts) {
    if (count == 0) continue;
    const Tensor own = nearest_in_set(points.narrow(0, first, count), std::min(k, count));
    found.narrow(0, first, count).narrow(1, 0, own.size(1)).copy_(own.add(first));
    first += count;
  }
  return found;
}

}  // namespace

void define_point_ops(torch::Library& library) {
  // Their results have no derivatives, so autograd has nothing to record.
  constexpr auto kAnywhere = c10::DispatchKey::CompositeImplicitAutograd;
  library.def(op_schema("radius_pairs")).impl("radius_pairs", kAnywhere, &radius_pairs_op);
  library.def(op_schema("nearest")).impl("nearest", kAnywhere, &nearest_op);
}

}  // namespace edgewise::detail
