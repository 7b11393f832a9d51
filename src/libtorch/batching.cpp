#include "edgewise/torch/batching.h"

#include <algorithm>

#include "access.h"
#include "fail.h"
#include "ids.h"

namespace edgewise {
namespace detail {
namespace {

RelationPtr one_group(int64_t rows, c10::Device device) {
  return make_segments(at::full({1}, rows, at::TensorOptions(device).dtype(at::kLong)), rows);
}

void join_features(const char* what, const std::vector<const Features*>& parts, Features& whole) {
  const auto has_rows = [](const Features* part) { return part->rows() > 0; };
  const auto found = std::ranges::find_if(parts, has_rows);
  const Features& model = found == parts.end() ? *parts[0] : **found;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (has_rows(parts[i]) && parts[i]->size() != model.size()) {
      refuse("batch", "graph ", i, " has ", parts[i]->size(), ' ', what,
             " features, but an earlier one has ", model.size(), '.');
    }
  }
  for (const auto& [name, like] : model) {
    std::vector<Tensor> pieces{like.slice(0, 0, 0)};
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!has_rows(parts[i])) continue;
      if (!parts[i]->contains(name)) {
        refuse("batch", "graph ", i, " lacks the ", what, " feature '", name, "'.");
      }
      const Tensor& piece = pieces.emplace_back((*parts[i])[name]);
      if (piece.dtype() != like.dtype() || piece.sizes().slice(1) != like.sizes().slice(1)) {
        refuse("batch", "the ", what, " feature '", name, "' of graph ", i,
               " differs from an earlier one in its type or in the shape of its rows.");
      }
    }
    whole.set(name, at::cat(pieces));
  }
}

/// The rows of a batch, graph by graph.
struct Grouped {
  explicit Grouped(const Relation& groups) {
    const Arrays csc = groups.arrays(Format::kCsc);
    order = csc.second;
    starts = csc.first;
    const Tensor counts = starts.diff().to(at::kCPU, at::kLong);
    sizes.assign(counts.data_ptr<int64_t>(), counts.data_ptr<int64_t>() + counts.numel());
  }

  [[nodiscard]] std::vector<Tensor> split(const Tensor& values) const {
    return values.index_select(0, order).split_with_sizes(sizes);
  }

  Tensor order;
  Tensor starts;
  std::vector<int64_t> sizes;
};

}  // namespace

RelationPtr groups_of(const Tensor& owners, int64_t num_graphs) {
  const Tensor wide = owners.to(at::kLong);
  const int64_t rows = wide.size(0);
  return make_relation(Format::kCoo, {at::arange(rows, wide.options()), wide}, rows, num_graphs);
}

RelationPtr node_groups(const char* caller, const Graph& graph) {
  refuse_block(caller, graph);
  const RelationPtr& members = GraphAccess::members(graph);
  return members ? members : one_group(graph.num_nodes(), graph.device());
}

RelationPtr edge_groups(const Graph& graph) {
  const RelationPtr& members = GraphAccess::members(graph);
  if (!members) return one_group(graph.num_edges(), graph.device());
  const Tensor owners = members->arrays(Format::kCoo).second;
  return groups_of(owners.index_select(0, graph.edges().second), graph.batch_size());
}

}  // namespace detail

Graph batch(const std::vector<Graph>& graphs) {
  using detail::GraphAccess;
  std::vector<Graph> members;
  for (const Graph& graph : graphs) std::ranges::move(unbatch(graph), std::back_inserter(members));
  if (members.empty()) detail::refuse("batch", "the list of graphs is empty.");
  std::vector<at::Tensor> sources;
  std::vector<at::Tensor> destinations;
  std::vector<const Features*> node_data;
  std::vector<const Features*> edge_data;
  std::vector<int64_t> first_nodes;
  std::vector<int64_t> edge_counts;
  std::vector<int64_t> node_counts;
  int64_t nodes = 0;
  int64_t edges = 0;
  for (const Graph& graph : members) {
    detail::refuse_block("batch", graph);
    if (graph.device() != graphs[0].device() || graph.idtype() != graphs[0].idtype()) {
      detail::refuse("batch", "graph ", sources.size(),
                     " differs from the first in its device or its id type.");
    }
    auto [src, dst] = graph.edges();
    sources.push_back(std::move(src));
    destinations.push_back(std::move(dst));
    node_data.push_back(&graph.ndata());
    edge_data.push_back(&graph.edata());
    first_nodes.push_back(nodes);
    nodes += node_counts.emplace_back(graph.num_nodes());
    edges += edge_counts.emplace_back(graph.num_edges());
    detail::check_count("batch", std::max(nodes, edges), graph.idtype());
  }

  const auto wide = at::TensorOptions(graphs[0].device()).dtype(at::kLong);
  const at::Tensor offsets = at::tensor(first_nodes, wide)
                                 .to(graphs[0].idtype())
                                 .repeat_interleave(at::tensor(edge_counts, wide), 0, edges);
  const detail::Arrays coo{at::cat(sources).add_(offsets), at::cat(destinations).add_(offsets)};
  Graph whole = GraphAccess::make(detail::make_relation(Format::kCoo, coo, nodes, nodes), false);
  GraphAccess::set_members(whole, detail::make_segments(at::tensor(node_counts, wide), nodes));
  detail::join_features("node", node_data, whole.ndata());
  detail::join_features("edge", edge_data, whole.edata());
  return whole;
}

std::vector<Graph> unbatch(const Graph& graph) {
  using detail::GraphAccess;
  const detail::RelationPtr& members = GraphAccess::members(graph);
  if (!members) return {graph};
  if (graph.batch_size() == 0) return {};
  const detail::Grouped nodes(*members);
  const detail::Grouped edges(*detail::edge_groups(graph));

  const at::Tensor places =
      at::empty_like(nodes.order)
          .index_copy_(0, nodes.order, at::arange(graph.num_nodes(), nodes.order.options()));
  const at::Tensor local =
      (places - nodes.starts.index_select(0, members->arrays(Format::kCoo).second))
          .to(graph.idtype());
  const auto [src, dst] = graph.edges();
  const std::vector<at::Tensor> sources = edges.split(local.index_select(0, src));
  const std::vector<at::Tensor> destinations = edges.split(local.index_select(0, dst));

  std::vector<Graph> parts;
  parts.reserve(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const int64_t size = nodes.sizes[i];
    parts.push_back(GraphAccess::make(
        detail::make_relation(Format::kCoo, {sources[i], destinations[i]}, size, size), false));
  }
  for (const auto& [name, values] : graph.ndata()) {
    const std::vector<at::Tensor> pieces = nodes.split(values);
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].ndata().set(name, pieces[i]);
  }
  for (const auto& [name, values] : graph.edata()) {
    const std::vector<at::Tensor> pieces = edges.split(values);
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].edata().set(name, pieces[i]);
  }
  return parts;
}

}  // namespace edgewise
