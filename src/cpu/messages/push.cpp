#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "cpu/runtime/call.h"
#include "cpu/runtime/isa.h"
#include "edgewise/spmm.h"
#include "ops/check.h"

namespace edgewise {
namespace {

// One thread does the work, on an output that must stay in its cache. With more, a sort pays, and
// sooner where more threads would share the sum after it.
constexpr int64_t kMostAddedBytes = 1 << 23;
constexpr int64_t kMostOutputBytes = 1 << 22;

bool is_small(const Context& context, const PushProblem& problem) {
  const int64_t row_bytes = problem.width * size_of(problem.dtype);
  return std::min({row_bytes, problem.num_senders, problem.num_receivers}) > 0 &&
         problem.rows.edges <= kMostAddedBytes / std::max(context.threads / 2, 1) / row_bytes &&
         problem.num_receivers <= kMostOutputBytes / std::clamp(context.threads, 1, 4) / row_bytes;
}

/// Fills in the operands, or returns false if the message is not of a kind that is pushed.
bool read_message(const Checker& check, const Message& message, Target onto, PushProblem& problem) {
  if (message.combine != (message.rhs ? Combine::kMul : Combine::kCopy)) return false;
  const auto data_of = [&](const char* name, const Operand& operand, int64_t width) {
    const int64_t rows = operand.target == Target::kEdge ? problem.rows.edges : problem.num_senders;
    return check.matrix(name, operand.values, problem.dtype, rows, width);
  };
  Operand values = message.lhs;
  std::optional<Operand> factors = message.rhs;
  if (factors && factors->values.width() > values.values.width()) std::swap(values, *factors);
  if (values.target == onto || values.values.width() != problem.width) return false;
  problem.values = data_of("an operand", values, problem.width);
  problem.has_edge_values = values.target == Target::kEdge;
  if (!factors) return true;
  const int64_t count = factors->values.width();
  if (factors->target == onto || (count != 1 && count != problem.width)) return false;
  problem.factors = data_of("an operand", *factors, count);
  problem.has_edge_factors = factors->target == Target::kEdge;
  problem.has_wide_factors = count > 1;
  return true;
}

}  // namespace

bool spmm_unsorted(const Context& context, const Adjacency& adjacency, const Message& message,
                   Reduce reduce, Target onto, const View& out, const SpmmOptions& options) {
  const Checker check{"spmm", context};
  check.require(reduce == Reduce::kSum || reduce == Reduce::kMean, "max and min need a sort.");
  check.require(!options.lhs_winners && !options.rhs_winners, "only max and min have winners.");
  check.require(onto != Target::kEdge, "sums go onto the sources or the destinations.");
  const bool onto_sources = onto == Target::kSrc;
  const Neighbours graph =
      check.structure(adjacency, {Format::kCoo, onto_sources ? Format::kCsc : Format::kCsr});

  PushProblem problem{};
  problem.dtype = check.float_type("out", out);
  problem.rows = graph.rows;
  problem.width = out.width();
  problem.num_senders = onto_sources ? adjacency.num_dst : adjacency.num_src;
  problem.num_receivers = onto_sources ? adjacency.num_src : adjacency.num_dst;
  if (context.device.is_cuda() || size_of(problem.dtype) < 4 || adjacency.edge_ids ||
      !is_small(context, problem) || !read_message(check, message, onto, problem)) {
    return false;
  }
  problem.receivers = graph.nodes;
  if (adjacency.format == Format::kCoo) {
    problem.senders = {adjacency.first.data, graph.nodes.wide};
    if (onto_sources) std::swap(problem.senders, problem.receivers);
  }
  const int64_t rows = problem.num_receivers;
  const bool shared = options.addend && options.addend->rows() == 1;
  problem.averages = reduce == Reduce::kMean;
  problem.scale = check.matrix("scale", options.scale, problem.dtype, rows, 1);
  problem.addend =
      check.matrix("addend", options.addend, problem.dtype, shared ? 1 : rows, problem.width);
  problem.addend_stride = shared ? 0 : problem.width;
  problem.out = check.matrix("out", out, problem.dtype, rows, problem.width);

  cpu::Call call("spmm");
  std::vector<std::int32_t> counts(rows);
  const std::unique_ptr<std::byte[]> spare(new std::byte[rows * cpu::kMostSpareBytes]);
  const auto kernel = cpu::with_isa([](auto isa) { return &cpu::push_rows<isa.value>; });
  const bool is_done = kernel(problem, counts.data(), spare.get(), call.fault());
  call.finish();
  return is_done;
}

}  // namespace edgewise
