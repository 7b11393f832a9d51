#pragma once

#include <torch/arg.h>
#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <cstdint>

#include "edgewise/torch/graph.h"
#include "edgewise/torch/nn/inputs.h"

namespace edgewise::nn {

/// What the message along u -> v is divided by.
enum class Norm : std::uint8_t {
  kBoth,   ///< sqrt(out_degree(u) * in_degree(v))
  kLeft,   ///< out_degree(u)
  kRight,  ///< in_degree(v)
  kNone,
};

struct GraphConvOptions {
  GraphConvOptions(std::int64_t in_feats, std::int64_t out_feats)
      : in_feats_(in_feats), out_feats_(out_feats) {}

  TORCH_ARG(std::int64_t, in_feats);
  TORCH_ARG(std::int64_t, out_feats);
  TORCH_ARG(Norm, norm) = Norm::kBoth;
  TORCH_ARG(bool, weight) = true;
  TORCH_ARG(bool, bias) = true;
  TORCH_ARG(Activation, activation);
  /// Whether to give a node without incoming edges the bias alone, rather than refuse the graph.
  TORCH_ARG(bool, allow_zero_in_degree) = false;
};

/// Kipf and Welling (2017): h'[v] = activation(b + sum over u -> v of w[e] / norm * h[u] W).
class GraphConvImpl : public torch::nn::Cloneable<GraphConvImpl> {
 public:
  explicit GraphConvImpl(GraphConvOptions given);
  GraphConvImpl(std::int64_t in_feats, std::int64_t out_feats)
      : GraphConvImpl(GraphConvOptions(in_feats, out_feats)) {}

  void reset() override;

  /// Maps (sources, *, in_feats) to (destinations, *, out_feats).
  at::Tensor forward(const Graph& graph, const NodeInputs& features,
                     const at::Tensor& edge_weight = {}) const;

  GraphConvOptions options;
  at::Tensor weight;
  at::Tensor bias;
};

TORCH_MODULE(GraphConv);

}  // namespace edgewise::nn
