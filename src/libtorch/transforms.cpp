#include "edgewise/torch/transforms.h"

#include "access.h"
#include "ids.h"

namespace edgewise {
namespace {

/// The same nodes, with their features and their batch, and these edges.
Graph with_edges(const Graph& graph, const at::Tensor& src, const at::Tensor& dst) {
  using detail::GraphAccess;
  const int64_t nodes = graph.num_nodes();
  Graph made =
      GraphAccess::make(detail::make_relation(Format::kCoo, {src, dst}, nodes, nodes), false);
  GraphAccess::set_members(made, GraphAccess::members(graph));
  made.ndata() = graph.ndata();
  return made;
}

}  // namespace

Graph add_self_loop(const Graph& graph) {
  detail::refuse_block("add_self_loop", graph);
  detail::check_count("add_self_loop", graph.num_nodes() + graph.num_edges(), graph.idtype());
  const auto [src, dst] = graph.edges();
  const at::Tensor nodes = at::arange(graph.num_nodes(), src.options());
  Graph made = with_edges(graph, at::cat({src, nodes}), at::cat({dst, nodes}));
  for (const auto& [name, values] : graph.edata()) {
    std::vector<int64_t> shape = values.sizes().vec();
    shape[0] = graph.num_nodes();
    made.edata().set(name, at::cat({values, values.new_ones(shape)}));
  }
  return made;
}

Graph remove_self_loop(const Graph& graph) {
  detail::refuse_block("remove_self_loop", graph);
  const auto [src, dst] = graph.edges();
  const at::Tensor kept = (src != dst).nonzero().squeeze(1);
  Graph made = with_edges(graph, src.index_select(0, kept), dst.index_select(0, kept));
  made.edata() = graph.edata().select(kept);
  return made;
}

}  // namespace edgewise
