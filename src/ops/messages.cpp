#include "ops/messages.h"

#include <algorithm>

namespace edgewise {
namespace {

Input resolve(const Checker& check, const char* name, const Adjacency& adjacency,
              const Operand& operand, DType dtype) {
  const bool wide = adjacency.second.dtype == DType::kInt64;
  Input input{};
  input.width = operand.values.width();
  if (operand.target == Target::kEdge) {
    input.rows = adjacency.num_edges();
    input.ids = {adjacency.edge_ids ? adjacency.edge_ids->data : nullptr, wide};
  } else {
    const bool source = operand.target == Target::kSrc;
    const bool in_first = source && adjacency.format == Format::kCoo;
    input.rows = source ? adjacency.num_src : adjacency.num_dst;
    input.at_row = adjacency.format == (source ? Format::kCsr : Format::kCsc);
    if (!input.at_row) input.ids = {(in_first ? adjacency.first : adjacency.second).data, wide};
  }
  input.data = check.matrix(name, operand.values, dtype, input.rows, input.width);
  return input;
}

/// The size of a feature dimension counted from the last; missing ones have size 1.
int64_t size_from_end(const View& view, int back) {
  return back < view.ndim - 1 ? view.shape[view.ndim - 1 - back] : 1;
}

/// Trailing dimensions that both operands walk in the same way merge into the run.
Broadcast plan_broadcast(const Checker& check, const View& lhs, const View& rhs, bool dot) {
  Broadcast plan{};
  plan.groups = plan.inner = 1;
  int64_t lhs_stride = 1;
  int64_t rhs_stride = 1;
  for (int back = 0; back < std::max(lhs.ndim, rhs.ndim) - 1; ++back) {
    const int64_t left = size_from_end(lhs, back);
    const int64_t right = size_from_end(rhs, back);
    const bool summed = dot && back == 0;
    check.require(left == right || (!summed && (left == 1 || right == 1)), "the shapes ", lhs,
                  " and ", rhs, summed ? " differ in their last size." : " do not broadcast.");
    const int64_t size = left == 1 ? right : left;
    if (size == 1) continue;
    const bool lhs_repeats = left != size;
    const bool rhs_repeats = right != size;
    const bool same_walk = lhs_repeats == plan.lhs_scalar && rhs_repeats == plan.rhs_scalar;
    if (summed || (!dot && plan.ndim == 0 && (plan.inner == 1 || same_walk))) {
      plan.inner *= size;
      plan.lhs_scalar = lhs_repeats;
      plan.rhs_scalar = rhs_repeats;
    } else {
      plan.groups *= size;
      plan.sizes[plan.ndim] = size;
      plan.lhs_strides[plan.ndim] = lhs_repeats ? 0 : lhs_stride;
      plan.rhs_strides[plan.ndim] = rhs_repeats ? 0 : rhs_stride;
      ++plan.ndim;
    }
    lhs_stride *= left;
    rhs_stride *= right;
  }
  return plan;
}

}  // namespace

Messages plan_messages(const Checker& check, const Adjacency& adjacency, const Message& message) {
  check.require(message.rhs.has_value() == (message.combine != Combine::kCopy),
                "copy takes one operand, and every other combination takes two.");
  const View& lhs = message.lhs.values;
  Messages messages{};
  messages.dtype = check.float_type("lhs", lhs);
  messages.combine = message.combine;
  messages.lhs = resolve(check, "lhs", adjacency, message.lhs, messages.dtype);
  if (message.rhs) {
    check.require(check.float_type("rhs", message.rhs->values) == lhs.dtype, "lhs is ", lhs.dtype,
                  " but rhs is ", message.rhs->values.dtype, '.');
    messages.rhs = resolve(check, "rhs", adjacency, *message.rhs, messages.dtype);
  }
  messages.broadcast = plan_broadcast(check, lhs, message.rhs ? message.rhs->values : lhs,
                                      message.combine == Combine::kDot);
  return messages;
}

}  // namespace edgewise
