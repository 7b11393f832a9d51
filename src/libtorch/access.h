#pragma once

#include <utility>

#include "edgewise/torch/graph.h"
#include "relation.h"

namespace edgewise::detail {

/// The parts of a Graph, for the rest of the front end.
struct GraphAccess {
  static Graph make(RelationPtr relation, bool is_block) { return {std::move(relation), is_block}; }
  static const RelationPtr& relation(const Graph& graph) { return graph.relation_; }
  /// From each node to its graph, or null. No edge runs from one graph to another.
  static const RelationPtr& members(const Graph& graph) { return graph.members_; }
  static void set_members(Graph& graph, RelationPtr members) {
    graph.members_ = std::move(members);
  }
};

/// The relation from nodes, or from edges, to their graphs. The rows are its sources and its edges.
RelationPtr node_groups(const char* caller, const Graph& graph);
RelationPtr edge_groups(const Graph& graph);

/// That relation for rows that belong to the graphs `owners`.
RelationPtr groups_of(const Tensor& owners, int64_t num_graphs);

void refuse_block(const char* caller, const Graph& graph);

}  // namespace edgewise::detail
