#pragma once

#include <ATen/core/Tensor.h>

#include "edgewise/spmm.h"
#include "edgewise/torch/graph.h"

// Ops over each graph of a batch. Any other graph is a batch of one.
namespace edgewise {

/// One row for each graph. A graph without nodes, or without edges, gets 0.
at::Tensor readout_nodes(const Graph& graph, const at::Tensor& values,
                         Reduce reduce = Reduce::kSum);
at::Tensor readout_edges(const Graph& graph, const at::Tensor& values,
                         Reduce reduce = Reduce::kSum);

at::Tensor softmax_nodes(const Graph& graph, const at::Tensor& values);
at::Tensor softmax_edges(const Graph& graph, const at::Tensor& values);

/// Gives each node, or each edge, its graph's row of `values`.
at::Tensor broadcast_nodes(const Graph& graph, const at::Tensor& values);
at::Tensor broadcast_edges(const Graph& graph, const at::Tensor& values);

/// One row for each run of `lengths[i]` rows of `values`. An empty run gives 0.
at::Tensor segment_reduce(const at::Tensor& lengths, const at::Tensor& values,
                          Reduce reduce = Reduce::kSum);

}  // namespace edgewise
