#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/runtime/call.h"
#include "cpu/runtime/isa.h"
#include "edgewise/spmm.h"
#include "ops/check.h"

namespace edgewise {
namespace {

// One thread does the work, on an output that must stay in its cache. With more, a sort pays.
constexpr int64_t kMostAddedBytes = 1 << 23;
constexpr int64_t kMostOutputBytes = 1 << 22;

}  // namespace

bool spmm_unsorted(const Context& context, const Adjacency& adjacency, const Message& message,
                   const View& out, const std::optional<View>& scale) {
  const Checker check{"spmm", context};
  const Neighbours graph = check.structure(adjacency, {Format::kCoo, Format::kCsc});
  const View& values = message.lhs.values;
  check.require(message.lhs.target == Target::kDst &&
                    message.combine == (message.rhs ? Combine::kMul : Combine::kCopy) &&
                    (!message.rhs || message.rhs->target != Target::kSrc),
                "a message must be its destination's row, times a factor of that or of the edge.");

  PushProblem problem{};
  problem.dtype = check.float_type("lhs", values);
  problem.rows = graph.rows;
  problem.width = values.width();
  problem.num_senders = adjacency.num_dst;
  problem.num_receivers = adjacency.num_src;
  const int64_t row_bytes = problem.width * size_of(problem.dtype);
  if (context.device.is_cuda() || size_of(problem.dtype) < 4 || adjacency.edge_ids ||
      std::min({row_bytes, problem.num_senders, problem.num_receivers}) == 0 ||
      graph.rows.edges > kMostAddedBytes / row_bytes ||
      problem.num_receivers > kMostOutputBytes / row_bytes) {
    return false;
  }

  problem.receivers = graph.nodes;
  if (adjacency.format == Format::kCoo) {
    problem.senders = std::exchange(problem.receivers, {adjacency.first.data, graph.nodes.wide});
  }
  problem.values = check.matrix("lhs", values, problem.dtype, problem.num_senders, problem.width);
  if (message.rhs) {
    problem.has_edge_factors = message.rhs->target == Target::kEdge;
    const int64_t count = problem.has_edge_factors ? graph.rows.edges : problem.num_senders;
    problem.factors = check.matrix("rhs", message.rhs->values, problem.dtype, count, 1);
  }
  problem.scale = check.matrix("scale", scale, problem.dtype, problem.num_receivers, 1);
  problem.out = check.matrix("out", out, problem.dtype, problem.num_receivers, problem.width);

  cpu::Call call("spmm");
  std::vector<std::int32_t> counts(problem.num_receivers);
  const auto kernel = cpu::with_isa([](auto isa) { return &cpu::push_rows<isa.value>; });
  const bool is_done = kernel(problem, counts.data(), call.fault());
  call.finish();
  return is_done;
}

}  // namespace edgewise
