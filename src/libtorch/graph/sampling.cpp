// Neighbour sampling. The core picks and renumbers the edges of all relations, in one call.
#include "edgewise/torch/sampling.h"

#include "edgewise/blocks.h"
#include "graph/access.h"
#include "graph/ids.h"
#include "runtime/call.h"
#include "runtime/fail.h"
#include "runtime/keys.h"

namespace edgewise {
namespace detail {
namespace {

/// A tensor for each node type, or for each edge type, in the schema's order.
using ByType = std::vector<Tensor>;

/// The edges that were picked from one relation, seed by seed, in the graph's id type.
struct DrawnEdges {
  Tensor indptr;
  Tensor sources;
  Tensor edge_ids;
};

/// Makes the core's outputs on `device`, and lists them in `made`.
AllocateIds allocating(Call& call, c10::Device device, std::vector<Tensor>& made) {
  return [&call, &made, device](DType idtype, int64_t count) {
    const auto type = idtype == DType::kInt64 ? at::kLong : at::kInt;
    return call.view(made.emplace_back(at::empty({count}, at::TensorOptions(device).dtype(type))));
  };
}

NodeTensors of_only_type(const char* caller, const Graph& graph, const Tensor& seeds) {
  refuse_block(caller, graph);
  const std::vector<std::string>& ntypes = GraphAccess::topology(graph).schema().ntypes();
  if (ntypes.size() != 1) {
    refuse(caller, "the graph has the node types ", describe(ntypes),
           ", so give the seeds by type, such as {{\"", ntypes[0], "\", ids}}.");
  }
  return {{ntypes[0], seeds}};
}

/// A type that is not named has none.
ByType checked_seeds(const char* caller, const Graph& graph, const NodeTensors& given) {
  refuse_block(caller, graph);
  const Topology& topology = GraphAccess::topology(graph);
  const at::TensorOptions options = topology.relations()[0]->id_options();
  ByType seeds(topology.node_counts().size(), at::empty({0}, options));
  for (const auto& [ntype, ids] : given) {
    const TypeId type = topology.schema().node_type(caller, ntype);
    check_id_range(caller, "seeds", ids, topology.node_counts()[type]);
    seeds[type] = ids.to(options);
  }
  return seeds;
}

/// In a type that the core reads. Undefined for an edge type that has none.
ByType checked_probabilities(const char* caller, const Topology& topology,
                             const SamplingOptions& options) {
  EdgeTensors all = options.probabilities_by_type;
  if (options.probabilities.defined()) {
    if (topology.relations().size() != 1) {
      refuse(caller, "the graph has several edge types, so give probabilities_by_type.");
    }
    all.emplace_back(EdgeKey(), options.probabilities);
  }
  ByType weights(topology.relations().size());
  for (const auto& [key, given] : all) {
    const TypeId type = topology.schema().edge_type(caller, key);
    const int64_t edges = topology.relations()[type]->count(Target::kEdge);
    if (!given.defined() || weights[type].defined()) {
      refuse(caller, "the probabilities of ", describe(topology.schema().etypes()[type]),
             " are undefined, or are given twice.");
    }
    if (given.layout() != at::kStrided || given.is_complex() || given.dim() == 0 ||
        given.size(0) != edges || given.numel() != edges || given.device() != topology.device()) {
      refuse(caller, "the probabilities must be one real number for each of ", edges, " edges on ",
             topology.device(), ", but have shape ", given.sizes(), " on ", given.device(), '.');
    }
    const bool is_read_as_it_is =
        given.scalar_type() == at::kBool || given.scalar_type() == at::kFloat;
    weights[type] =
        (is_read_as_it_is ? given : given.to(at::kDouble)).detach().resolve_neg().contiguous();
  }
  return weights;
}

Weights native_weights(const Tensor& weights, Device device) {
  WeightType type = WeightType::kMask;
  if (weights.scalar_type() == at::kFloat) type = WeightType::kFloat32;
  if (weights.scalar_type() == at::kDouble) type = WeightType::kFloat64;
  return {{weights.data_ptr(), weights.numel() * weights.element_size(), device}, type};
}

Picks pick_and_number(Call& call, const char* caller, const Topology& topology, const ByType& seeds,
                      const std::vector<PickRequest>& requests, const AllocateIds& allocate) {
  std::vector<NodeSet> sets;
  sets.reserve(seeds.size());
  for (TypeId type = 0; type < seeds.size(); ++type) {
    sets.push_back({call.view(seeds[type]), topology.node_counts()[type]});
  }
  std::vector<int64_t> far_types;
  far_types.reserve(requests.size());
  for (TypeId type = 0; type < requests.size(); ++type) {
    far_types.push_back(static_cast<int64_t>(topology.schema().ends(type).src));
  }
  return edgewise::sample_block(call.context(), caller, requests, sets, far_types, allocate).picks;
}

/// The picks of each edge type. If `nodes` is given, it receives for each node type its seeds and
/// then its other sources as they first appear, and the picked sources are places in those.
std::vector<DrawnEdges> pick_edges(const char* caller, const Graph& graph, const ByType& seeds,
                                   int64_t fanout, const SamplingOptions& options,
                                   ByType* nodes = nullptr) {
  const Topology& topology = GraphAccess::topology(graph);
  const ByType weights = checked_probabilities(caller, topology, options);
  Call call(caller, graph.device());
  std::vector<PickRequest> requests;
  ByType edge_ids;
  for (TypeId type = 0; type < weights.size(); ++type) {
    PickRule rule;
    rule.fanout = fanout;
    rule.choice = options.replace ? Choice::kWithReplacement : Choice::kDistinct;
    rule.key = next_key();
    if (weights[type].defined())
      rule.weights = native_weights(weights[type], call.context().device);
    const Relation& relation = *topology.relations()[type];
    const Arrays csc = relation.arrays(Format::kCsc);
    edge_ids.push_back(csc.edge_ids);
    requests.push_back({call.adjacency(relation, Format::kCsc, csc),
                        call.view(seeds[topology.schema().ends(type).dst]), rule});
  }
  std::vector<Tensor> made;
  const AllocateIds allocate = allocating(call, graph.device(), made);
  Picks picks;
  if (nodes == nullptr) {
    picks = pick_neighbors(call.context(), caller, requests, allocate);
  } else {
    picks = pick_and_number(call, caller, topology, seeds, requests, allocate);
    nodes->assign(made.begin() + 3, made.end());
  }
  const Tensor offsets = made.at(0).to(graph.idtype());
  const ByType positions = made.at(1).split_with_sizes(picks.counts);
  const ByType sources = made.at(2).split_with_sizes(picks.counts);

  std::vector<DrawnEdges> picked;
  int64_t start = 0;
  for (TypeId type = 0; type < requests.size(); ++type) {
    const int64_t length = requests[type].seeds.rows() + 1;
    picked.push_back({offsets.narrow(0, start, length), sources[type],
                      edge_ids[type].defined() ? edge_ids[type].index_select(0, positions[type])
                                               : positions[type].to(graph.idtype())});
    start += length;
  }
  return picked;
}

/// A graph of these relations, which holds the ids that the picked edges had.
Graph sampled_graph(const SchemaPtr& schema, std::vector<int64_t> node_counts,
                    std::vector<RelationPtr> relations, const std::vector<DrawnEdges>& picked) {
  Graph graph = GraphAccess::make(
      std::make_shared<Topology>(schema, std::move(node_counts), std::move(relations)));
  for (TypeId type = 0; type < picked.size(); ++type) {
    GraphAccess::edge_frames(graph)[type].set(kEdgeId, picked[type].edge_ids);
  }
  return graph;
}

/// Every node type stands among its sources and among its destinations.
Graph sampled_block(const char* caller, const Graph& graph, const ByType& seeds, int64_t fanout,
                    const SamplingOptions& options) {
  const Topology& topology = GraphAccess::topology(graph);
  ByType nodes;
  const std::vector<DrawnEdges> picked = pick_edges(caller, graph, seeds, fanout, options, &nodes);
  for (TypeId type = 0; type < seeds.size(); ++type) {
    nodes.push_back(nodes[type].slice(0, 0, seeds[type].size(0)));
  }
  std::vector<int64_t> counts;
  for (const Tensor& ids : nodes) counts.push_back(ids.size(0));

  const SchemaPtr schema = block_schema(topology.schema());
  std::vector<RelationPtr> relations;
  relations.reserve(picked.size());
  for (TypeId type = 0; type < picked.size(); ++type) {
    relations.push_back(make_relation(Format::kCsc, {picked[type].indptr, picked[type].sources},
                                      counts[schema->ends(type).src],
                                      counts[schema->ends(type).dst]));
  }
  Graph block = sampled_graph(schema, counts, relations, picked);
  for (TypeId type = 0; type < nodes.size(); ++type) {
    GraphAccess::node_frames(block)[type].set(kNodeId, nodes[type]);
  }
  return block;
}

}  // namespace
}  // namespace detail

Graph sample_neighbors(const Graph& graph, const NodeTensors& seeds, int64_t fanout,
                       const SamplingOptions& options) {
  using namespace detail;
  const Topology& topology = GraphAccess::topology(graph);
  const ByType ends = checked_seeds(__func__, graph, seeds);
  const std::vector<DrawnEdges> picked = pick_edges(__func__, graph, ends, fanout, options);
  std::vector<RelationPtr> relations;
  for (TypeId type = 0; type < picked.size(); ++type) {
    const auto& [indptr, sources, edge_ids] = picked[type];
    const auto [src, dst] = topology.schema().ends(type);
    const Tensor destinations =
        ends[dst].repeat_interleave(indptr.diff().to(at::kLong), 0, sources.size(0));
    relations.push_back(make_relation(Format::kCoo, {sources, destinations},
                                      topology.node_counts()[src], topology.node_counts()[dst]));
  }
  return sampled_graph(topology.shared_schema(), topology.node_counts(), relations, picked);
}

Graph sample_block(const Graph& graph, const NodeTensors& seeds, int64_t fanout,
                   const SamplingOptions& options) {
  return detail::sampled_block(__func__, graph, detail::checked_seeds(__func__, graph, seeds),
                               fanout, options);
}

std::vector<Graph> sample_blocks(const Graph& graph, const NodeTensors& seeds,
                                 const std::vector<int64_t>& fanouts,
                                 const SamplingOptions& options) {
  using namespace detail;
  ByType ends = checked_seeds(__func__, graph, seeds);
  std::vector<Graph> blocks;
  for (std::size_t layer = fanouts.size(); layer-- > 0;) {
    blocks.insert(blocks.begin(), sampled_block(__func__, graph, ends, fanouts[layer], options));
    for (TypeId type = 0; type < ends.size(); ++type) {
      ends[type] = GraphAccess::node_frames(blocks.front())[type][kNodeId];
    }
  }
  return blocks;
}

Graph sample_neighbors(const Graph& graph, const at::Tensor& seeds, int64_t fanout,
                       const SamplingOptions& options) {
  return sample_neighbors(graph, detail::of_only_type(__func__, graph, seeds), fanout, options);
}

Graph sample_block(const Graph& graph, const at::Tensor& seeds, int64_t fanout,
                   const SamplingOptions& options) {
  return sample_block(graph, detail::of_only_type(__func__, graph, seeds), fanout, options);
}

std::vector<Graph> sample_blocks(const Graph& graph, const at::Tensor& seeds,
                                 const std::vector<int64_t>& fanouts,
                                 const SamplingOptions& options) {
  return sample_blocks(graph, detail::of_only_type(__func__, graph, seeds), fanouts, options);
}

}  // namespace edgewise
