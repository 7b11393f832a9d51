#include "edgewise/locality.h"

#include "cpu/structure/locality.h"
#include "edgewise/convert.h"
#include "ops/check.h"

namespace edgewise {

bool order_by_community(const Context& context, const Adjacency& adjacency, const View& order) {
  const Checker check{"order_by_community", context};
  check.require_cpu();
  const Neighbours graph = check.structure(adjacency, {Format::kCsc, Format::kCsr});
  check.require(adjacency.num_src == adjacency.num_dst && adjacency.num_src <= INT32_MAX,
                "there must be as many sources as destinations, and fewer than 2^31.");
  check.ids("order", order, graph.rows.count);
  return cpu::order_by_community(graph, order);
}

void reorder_rows(const Context& context, const Adjacency& adjacency, const Adjacency& out) {
  const Checker check{"reorder_rows", context};
  check.require_cpu();
  const Neighbours from = check.structure(adjacency, {Format::kCsc, Format::kCsr});
  const Neighbours to = Checker{check.op, context, kTakesRowIds}.structure(out, {adjacency.format});
  check.require(out.row_ids && to.rows.edges == from.rows.edges &&
                    out.num_src == adjacency.num_src && out.num_dst == adjacency.num_dst,
                "the output needs the input's sizes, and row ids.");
  check.require(to.nodes.wide || (to.rows.edges <= INT32_MAX && out.num_src <= INT32_MAX &&
                                  out.num_dst <= INT32_MAX),
                "the graph is too large for int32 ids.");
  const View order = out.row_ids.value_or(View{});
  check.require(measure_rows(context, adjacency, order, out.first) == from.rows.edges,
                "the row ids must be a permutation.");
  copy_rows(context, adjacency, order, out.first, out.second, out.edge_ids);
}

}  // namespace edgewise
