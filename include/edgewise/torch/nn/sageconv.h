#pragma once

#include <torch/arg.h>
#include <torch/nn/cloneable.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/rnn.h>
#include <torch/nn/pimpl.h>

#include <cstdint>

#include "edgewise/torch/graph.h"
#include "edgewise/torch/nn/inputs.h"

namespace edgewise::nn {

/// How n[v] is made from the neighbours' w[e] * h[u].
enum class Aggregator : std::uint8_t {
  kMean,
  kGcn,   ///< the mean with the node among its own neighbours; there is no fc_self
  kPool,  ///< the maximum of w[e] * relu(fc_pool(h[u]))
  kLstm,  ///< the last state of an LSTM over them, in the order of the edge ids
};

struct SAGEConvOptions {
  SAGEConvOptions(InputSize in_feats, std::int64_t out_feats,
                  Aggregator aggregator = Aggregator::kMean)
      : in_feats_(in_feats), out_feats_(out_feats), aggregator_(aggregator) {}

  TORCH_ARG(InputSize, in_feats);
  TORCH_ARG(std::int64_t, out_feats);
  TORCH_ARG(Aggregator, aggregator);
  TORCH_ARG(double, feat_drop) = 0;
  TORCH_ARG(bool, bias) = true;
  TORCH_ARG(Activation, norm);
  TORCH_ARG(Activation, activation);
};

/// Hamilton, Ying and Leskovec (2017): h'[v] = norm(activation(fc_self(h[v]) + fc_neigh(n[v]))).
class SAGEConvImpl : public torch::nn::Cloneable<SAGEConvImpl> {
 public:
  explicit SAGEConvImpl(SAGEConvOptions given);
  SAGEConvImpl(InputSize in_feats, std::int64_t out_feats,
               Aggregator aggregator = Aggregator::kMean)
      : SAGEConvImpl(SAGEConvOptions(in_feats, out_feats, aggregator)) {}

  void reset() override;

  /// Maps (sources, *, in_feats), or a pair, to (destinations, *, out_feats).
  at::Tensor forward(const Graph& graph, const NodeInputs& features,
                     const at::Tensor& edge_weight = {});

  SAGEConvOptions options;
  torch::nn::Linear fc_pool{nullptr};
  torch::nn::LSTM lstm{nullptr};
  torch::nn::Linear fc_neigh{nullptr};
  torch::nn::Linear fc_self{nullptr};
  at::Tensor bias;  ///< for Aggregator::kGcn alone

 private:
  [[nodiscard]] at::Tensor mean(const Graph& graph, const NodeInputs& h,
                                const at::Tensor& edge_weight) const;
  [[nodiscard]] at::Tensor mean_with_self(const Graph& graph, NodeInputs h,
                                          const at::Tensor& edge_weight) const;
  [[nodiscard]] at::Tensor join(const at::Tensor& dst, const at::Tensor& neighbours) const;
  at::Tensor last_states(const Graph& graph, const at::Tensor& messages);
};

TORCH_MODULE(SAGEConv);

}  // namespace edgewise::nn
