// The thresholds are those of Python's _kernels/locality.py, which gives their reasons.
#include "edgewise/locality.h"

#include <limits>

#include "call.h"

namespace edgewise::detail {
namespace {

constexpr int64_t kLeastGatheredBytes = 1 << 23;
constexpr int64_t kLeastGatheredRowBytes = 32;
constexpr int64_t kLeastDegree = 4;
constexpr int64_t kUsesBeforePlanning = 2;

bool can_gain(const Relation& relation, Format format, const Tensor& features) {
  const int64_t bytes = features.numel() * features.element_size();
  const int64_t nodes = relation.count(Target::kDst);
  const int64_t edges = relation.count(Target::kEdge);
  return bytes >= kLeastGatheredBytes && bytes >= kLeastGatheredRowBytes * features.size(0) &&
         features.is_cpu() && format != Format::kCoo && relation.has(format) &&
         relation.count(Target::kSrc) == nodes && nodes <= edges / kLeastDegree &&
         edges <= std::numeric_limits<std::int32_t>::max();
}

}  // namespace

Adjacency gathering(Call& call, const Relation& relation, Format format, const Tensor& features) {
  const Adjacency plain = call.adjacency(relation, format);
  if (!can_gain(relation, format, features)) return plain;
  if (relation.count_large_gather() <= kUsesBeforePlanning) return plain;

  const auto find_order = [&]() -> Arrays {
    const Tensor found = at::empty({plain.num_dst}, at::kInt);
    return {order_by_community(call.context(), plain, call.view(found)) ? found : Tensor(), {}};
  };
  const Tensor order = relation.plan("node order", find_order).first;
  if (!order.defined()) return plain;

  const auto in_order = [&](const Arrays& arrays) {
    Adjacency adjacency = call.adjacency(relation, format, arrays);
    adjacency.row_ids = call.view(order);
    return adjacency;
  };
  const auto reorder = [&] {
    Arrays arrays{order.new_empty({plain.num_dst + 1}), order.new_empty({plain.num_edges()}),
                  order.new_empty({plain.num_edges()})};
    reorder_rows(call.context(), plain, in_order(arrays));
    return arrays;
  };
  return in_order(relation.plan(format == Format::kCsr ? "ordered csr" : "ordered csc", reorder));
}

}  // namespace edgewise::detail
