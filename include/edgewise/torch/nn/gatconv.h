#pragma once

#include <torch/arg.h>
#include <torch/nn/cloneable.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/pimpl.h>

#include <cstdint>

#include "edgewise/torch/graph.h"
#include "edgewise/torch/nn/inputs.h"
#include "edgewise/torch/ops.h"

namespace edgewise::nn {

struct GATConvOptions {
  GATConvOptions(InputSize in_feats, std::int64_t out_feats, std::int64_t num_heads)
      : in_feats_(in_feats), out_feats_(out_feats), num_heads_(num_heads) {}

  /// A pair gives sources and destinations each their own W.
  TORCH_ARG(InputSize, in_feats);
  TORCH_ARG(std::int64_t, out_feats);
  TORCH_ARG(std::int64_t, num_heads);
  TORCH_ARG(double, feat_drop) = 0;
  TORCH_ARG(double, attn_drop) = 0;
  TORCH_ARG(double, negative_slope) = 0.2;
  TORCH_ARG(bool, residual) = false;
  TORCH_ARG(Activation, activation);
  /// Whether to give a node without incoming edges the bias alone, rather than refuse the graph.
  TORCH_ARG(bool, allow_zero_in_degree) = false;
  TORCH_ARG(bool, bias) = true;
};

/// Veličković et al. (2018). For each head, with z = W h:
///
///     a[e] = w[e] * dropout(softmax over u -> v of leaky_relu(attn_l . z[u] + attn_r . z[v]))
///     h'[v] = activation(b + residual(h[v]) + sum over u -> v of a[e] * z[u])
class GATConvImpl : public torch::nn::Cloneable<GATConvImpl> {
 public:
  explicit GATConvImpl(GATConvOptions given);
  GATConvImpl(InputSize in_feats, std::int64_t out_feats, std::int64_t num_heads)
      : GATConvImpl(GATConvOptions(in_feats, out_feats, num_heads)) {}

  void reset() override;

  /// Maps (sources, *, in_feats), or a pair, to (destinations, *, num_heads, out_feats).
  at::Tensor forward(const Graph& graph, const NodeInputs& features,
                     const at::Tensor& edge_weight = {}) const;
  /// Also returns a, as (edges, *, num_heads, 1).
  [[nodiscard]] Attended forward_with_attention(const Graph& graph, const NodeInputs& features,
                                                const at::Tensor& edge_weight = {}) const;

  GATConvOptions options;
  torch::nn::Linear fc{nullptr};
  torch::nn::Linear fc_src{nullptr};
  torch::nn::Linear fc_dst{nullptr};
  torch::nn::Linear res_fc{nullptr};
  at::Tensor attn_l;
  at::Tensor attn_r;
  at::Tensor bias;

 private:
  [[nodiscard]] Attended attend(const Graph& graph, const NodeInputs& features,
                                const at::Tensor& edge_weight, bool with_weights) const;
};

TORCH_MODULE(GATConv);

}  // namespace edgewise::nn
