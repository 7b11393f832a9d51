#include "cpu/sampling/sampling.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "cuda/sampling.h"
#include "edgewise/gather.h"
#include "edgewise/labor.h"
#include "edgewise/neighbors.h"
#include "edgewise/relabel.h"
#include "edgewise/walks.h"
#include "ops/backend.h"
#include "ops/picker.h"

namespace edgewise {
namespace {

Checker on_cpu(const char* op, const Context& context) {
  const Checker check{op, context};
  check.require_cpu();
  return check;
}

IdsOut ids_out(const Checker& check, const char* name, const View& view, DType dtype, int64_t rows,
               int64_t width = 1) {
  return {check.matrix(name, view, dtype, rows, width), dtype == DType::kInt64};
}

template <class T>
T* vector_of(const Checker& check, const char* name, const std::optional<View>& view,
             int64_t rows) {
  const DType dtype = std::is_floating_point_v<T> ? DType::kFloat64 : DType::kInt64;
  return static_cast<T*>(check.matrix(name, view, dtype, rows, 1));
}

Picker picker_of(const Checker& check, const Paths& paths, const Walks& walks) {
  check.require(paths.csr.format == Format::kCsr, "walks need the CSR format.");
  check.require(paths.csr.second.dtype == walks.seeds.dtype, "the id types differ.");
  return picker_of(check, paths.csr, {1, Choice::kWithReplacement, 0, paths.weights, {}, {}});
}

WalkProblem walk_problem(const Checker& check, const Walks& walks, int64_t steps) {
  const int64_t count = walks.seeds.rows();
  const DType idtype = walks.seeds.dtype;
  check.require(steps >= 0, "the walks have no room for their seeds.");
  return {check.ids("the array of seeds", walks.seeds, count),
          count,
          steps,
          walks.key,
          ids_out(check, "the output of nodes", walks.nodes, idtype, count, steps + 1),
          walks.edges ? ids_out(check, "the output of edges", *walks.edges, idtype, count, steps)
                      : IdsOut{}};
}

}  // namespace

void refuse_walk(const char* op, int64_t node, int64_t fault) {
  if (fault == kBadWeight) {
    fail(op, "an edge from node ", node, " has a probability that is negative, NaN or infinite.");
  }
  fail(op, "node ", node, " or one of its edges is out of range.");
}

void gather_rows(const Context& context, const Buffer& source, int64_t rows, const View& ids,
                 const Buffer& out) {
  const Checker check{"gather_rows", context};
  const int64_t count = ids.rows();
  const Ids wanted = check.ids("the array of ids", ids, count);
  check.require(out.device == context.device, "the output is on ", out.device,
                " but the call runs on ", context.device, '.');
  if (count == 0 || out.bytes == 0) return;
  const int64_t row_bytes = out.bytes / count;
  check.require(row_bytes > 0 && out.bytes % count == 0 && source.bytes % row_bytes == 0 &&
                    source.bytes / row_bytes == rows,
                "the rows of the source and of the output differ in size.");
  run(check, GatherProblem{bytes_of(check, "the source", source), rows, row_bytes, wanted, count,
                           bytes_of(check, "the output", out)});
}

int64_t relabel(const Context& context, int64_t bound, const View& known, const View& ids,
                const View& labels, const std::optional<View>& unique) {
  const Checker check = on_cpu("relabel", context);
  const Ids first = check.ids("the array of known ids", known, known.rows());
  const Ids rest = check.ids("the array of ids", ids, ids.rows());
  check.require(bound >= 0 && first.wide == rest.wide, "the bound or an id type is wrong.");
  const int64_t room = known.rows() + std::min(bound, ids.rows());
  check.require(rest.wide || known.rows() <= INT32_MAX, "int32 labels cannot count the known ids.");
  const cpu::IdsToLabel list{rest, ids.rows(),
                             ids_out(check, "the output of labels", labels, ids.dtype, ids.rows())};
  const IdsOut out =
      unique ? ids_out(check, "the output of ids", *unique, ids.dtype, room) : IdsOut{};
  return cpu::relabel(context,
                      {bound, first, known.rows(), {&list, 1}, unique.has_value(), out, {}})
      .labels;
}

void random_walk(const Context& context, std::span<const Paths> relations, const View& metapath,
                 const View& stop, const Walks& walks) {
  const Checker check{"random_walk", context};
  std::vector<Picker> pickers;
  for (const Paths& paths : relations) pickers.push_back(picker_of(check, paths, walks));
  const int64_t steps = metapath.rows();
  const Context host = host_or(context, {});
  const Checker on_host{check.op, host};
  const Ids path = on_host.ids("the metapath", metapath, steps);
  for (int64_t step = 0; step < steps; ++step) {
    check.require(cpu::in_range(id_at(path, step), std::ssize(relations)), "step ", step,
                  " of the metapath names no relation.");
  }
  const WalkProblem problem = walk_problem(check, walks, steps);
  const auto* stops = vector_of<double>(on_host, "the array of stop probabilities", stop, steps);
  if (!uses_cuda(check)) {
    cpu::random_walk(context, problem, pickers, path, stops);
  } else if constexpr (cuda::kCompiled) {
    cuda::random_walk(context, problem, pickers, path, stops);
  }
}

void node2vec_walk(const Context& context, const Paths& paths, const View& pairs, double p,
                   double q, const Walks& walks) {
  const Checker check{"node2vec_walk", context};
  const Picker graph = picker_of(check, paths, walks);
  const int64_t nodes = paths.csr.num_src;
  check.require(p > 0 && q > 0 && std::isfinite(p) && std::isfinite(q),
                "p and q must be positive and finite, but are ", p, " and ", q, '.');
  check.require(nodes == paths.csr.num_dst && (nodes == 0 || nodes <= INT64_MAX / nodes),
                "the graph must have one set of nodes, whose pairs int64 can count.");
  const WalkProblem problem = walk_problem(check, walks, walks.nodes.width() - 1);
  const Context place = host_or(context, pairs.device);
  const SecondOrderStep choose(
      graph,
      vector_of<int64_t>({check.op, place}, "the array of pairs", pairs, graph.graph.rows.edges), p,
      q);
  if (!uses_cuda(check)) {
    cpu::node2vec_walk(context, problem, choose);
  } else if constexpr (cuda::kCompiled) {
    cuda::node2vec_walk(context, problem, choose);
  }
}

void most_visited(const Context& context, const View& visits, const View& nodes,
                  const View& counts) {
  const Checker check{"most_visited", context};
  const int64_t rows = visits.rows();
  const int64_t slots = nodes.width();
  const Ids visited = check.ids("the array of visits", visits, rows, visits.width());
  run(check,
      VisitsProblem{visited, rows, visits.width(), slots,
                    ids_out(check, "the output of nodes", nodes, visits.dtype, rows, slots),
                    ids_out(check, "the output of counts", counts, visits.dtype, rows, slots)});
}

void labor(const Context& context, const Candidates& candidates, const LaborRule& rule,
           const View& importances) {
  const Checker check{"labor", context};
  const int64_t rows = candidates.offsets.rows() - 1;
  const int64_t edges = candidates.nodes.rows();
  const auto* offsets =
      vector_of<int64_t>(check, "the array of offsets", candidates.offsets, rows + 1);
  check.require(rows >= 0 && (uses_cuda(check) || (offsets[0] == 0 && offsets[rows] == edges &&
                                                   std::is_sorted(offsets, offsets + rows + 1))),
                "the offsets must rise from 0 to the number of edges.");
  check.require(rule.rounds == 0 || candidates.labels, "importance sampling needs labels.");
  check.require(rule.progress >= 0 && rule.progress <= 1, "the progress must be from 0 to 1.");
  const LaborProblem problem{
      rule.fanout,
      rule.rounds < 0 ? kMostLaborRounds : std::min(rule.rounds, kMostLaborRounds),
      rule.rounds < 0,
      variates_of(rule),
      {{offsets, true}, rows, edges},
      check.ids("the array of nodes", candidates.nodes, edges),
      candidates.labels ? check.ids("the array of labels", *candidates.labels, edges) : Ids{},
      vector_of<double>(check, "the array of weights", candidates.weights, edges),
      vector_of<double>(check, "the output", importances, edges)};
  if (!uses_cuda(check)) {
    cpu::labor(context, problem);
  } else if constexpr (cuda::kCompiled) {
    cuda::labor(context, problem);
  }
}

}  // namespace edgewise
