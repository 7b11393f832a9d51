#pragma once

#include "edgewise/torch/graph.h"

// Both keep the features, and a batch stays a batch.
namespace edgewise {

/// Appends an edge from each node to itself, even if it has one. Their features are ones.
Graph add_self_loop(const Graph& graph);

Graph remove_self_loop(const Graph& graph);

}  // namespace edgewise
