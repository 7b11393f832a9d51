#include "edgewise/torch/nn/sageconv.h"

#include <torch/nn/init.h>

#include "autograd/primitives.h"
#include "graph/access.h"
#include "nn/layers.h"
#include "ops/operands.h"
#include "runtime/fail.h"

namespace edgewise::nn {

SAGEConvImpl::SAGEConvImpl(SAGEConvOptions given) : options(std::move(given)) {
  SAGEConvImpl::reset();
}

void SAGEConvImpl::reset() {
  const int64_t size = options.in_feats().src;
  const int64_t out = options.out_feats();
  detail::check_layer_sizes("SAGEConv", {size, options.in_feats().dst, out});
  detail::check_dropout("SAGEConv", options.feat_drop());
  if (options.aggregator() == Aggregator::kGcn && options.in_feats().dst != size) {
    detail::refuse("SAGEConv", "Aggregator::kGcn adds a node's features to its neighbours', so ",
                   "the two input sizes must be equal.");
  }
  const auto add = [&](const char* name, int64_t from, int64_t to, bool with_bias) {
    torch::nn::Linear map = detail::add_linear(*this, name, from, to, with_bias);
    torch::nn::init::xavier_uniform_(map->weight, torch::nn::init::calculate_gain(torch::kReLU));
    return map;
  };
  if (options.aggregator() == Aggregator::kPool) fc_pool = add("fc_pool", size, size, true);
  if (options.aggregator() == Aggregator::kLstm) {
    lstm = register_module("lstm",
                           torch::nn::LSTM(torch::nn::LSTMOptions(size, size).batch_first(true)));
  }
  fc_neigh = add("fc_neigh", size, out, false);
  if (options.aggregator() != Aggregator::kGcn) {
    fc_self = add("fc_self", options.in_feats().dst, out, options.bias());
  } else if (options.bias()) {
    bias = register_parameter("bias", torch::zeros({out}));
  }
}

at::Tensor SAGEConvImpl::forward(const Graph& graph, const NodeInputs& features,
                                 const at::Tensor& edge_weight) {
  using namespace detail;
  const char* layer = "SAGEConv";
  const Aggregator aggregator = options.aggregator();
  const NodeInputs h =
      layer_inputs(layer, graph, features, is_training() ? options.feat_drop() : 0);
  const InputSize sizes = options.in_feats();
  check_input_size(layer, h.src, sizes.src);
  check_input_size(layer, h.dst, sizes.dst);

  const RelationPtr& relation = only_relation(layer, graph);
  const Combine combine = edge_weight.defined() ? Combine::kMul : Combine::kCopy;
  Tensor out;
  if (aggregator == Aggregator::kMean) {
    out = mean(graph, h, edge_weight);
  } else if (aggregator == Aggregator::kGcn) {
    out = mean_with_self(graph, h, edge_weight);
  } else if (aggregator == Aggregator::kPool) {
    // ReLU keeps the order of unweighted messages, and a block has far fewer destinations.
    const Tensor mapped = linear_map(h.src, fc_pool);
    out = checked_spmm(layer, relation, on_src(edge_weight.defined() ? mapped.relu() : mapped),
                       combine, on_edges(edge_weight), Reduce::kMax);
    out = join(h.dst, edge_weight.defined() ? out : out.relu());
  } else {
    out = checked_sddmm(layer, relation, on_src(h.src), combine, on_edges(edge_weight));
    out = join(h.dst, last_states(graph, out));
  }
  return activated(options.norm(), activated(options.activation(), out));
}

at::Tensor SAGEConvImpl::join(const at::Tensor& dst, const at::Tensor& neighbours) const {
  return detail::linear_map(neighbours, fc_neigh->weight, detail::linear_map(dst, fc_self));
}

at::Tensor SAGEConvImpl::mean(const Graph& graph, const NodeInputs& h,
                              const at::Tensor& edge_weight) const {
  using namespace detail;
  const Relation& relation = *only_relation("SAGEConv", graph);
  const bool learns = fc_neigh->weight.requires_grad();
  if (transforms_first(relation, h.src, options.out_feats(), learns, edge_weight)) {
    return aggregate(graph, linear_map(h.src, fc_neigh),
                     {0, -1, edge_weight, linear_map(h.dst, fc_self)});
  }
  return join(h.dst, aggregate(graph, h.src, {0, -1, edge_weight}));
}

at::Tensor SAGEConvImpl::mean_with_self(const Graph& graph, NodeInputs h,
                                        const at::Tensor& edge_weight) const {
  using namespace detail;
  const Relation& relation = *only_relation("SAGEConv", graph);
  const bool learns = fc_neigh->weight.requires_grad();
  const bool first = transforms_first(relation, h.src, options.out_feats(), learns, edge_weight);
  if (first) {
    const Tensor mapped = linear_map(h.src, fc_neigh);
    h = {mapped, h.dst.is_same(h.src) ? mapped : linear_map(h.dst, fc_neigh)};
  }
  // In 16 bits a large degree would be rounded, and its sum could overflow.
  Tensor out = aggregate(graph, widened(h.src), {0, 0, widened(edge_weight), widened(h.dst)});
  out = (out / as_row_factors(relation.degrees(Target::kDst) + 1, out)).to(h.src.scalar_type());
  if (!first) out = linear_map(out, fc_neigh);
  return bias.defined() ? out + bias : out;
}

at::Tensor SAGEConvImpl::last_states(const Graph& graph, const at::Tensor& messages) {
  if (messages.dim() != 2) detail::refuse("SAGEConv", "the LSTM takes one vector for each node.");
  const at::Tensor degrees = graph.in_degrees().to(at::kLong);
  at::Tensor states = messages.new_zeros({degrees.size(0), messages.size(1)});
  if (graph.num_edges() == 0) return states;
  const at::Tensor by_node = std::get<1>(graph.edges().second.sort(/*stable=*/true, 0, false));
  const at::Tensor starts = degrees.cumsum(0) - degrees;
  // Nodes of one degree make one batch of sequences.
  const at::Tensor lengths = std::get<0>(at::_unique(degrees)).cpu();
  for (int64_t i = 0; i < lengths.size(0); ++i) {
    const auto length = lengths[i].item<int64_t>();
    if (length == 0) continue;
    const at::Tensor nodes = (degrees == length).nonzero();
    const at::Tensor edges = by_node.take(starts.take(nodes) + at::arange(length, nodes.options()));
    const at::Tensor sequences =
        messages.index_select(0, edges.flatten()).unflatten(0, edges.sizes());
    const at::Tensor last = std::get<0>(std::get<1>(lstm->forward(sequences))).squeeze(0);
    states.index_copy_(0, nodes.squeeze(1), last.to(states.scalar_type()));
  }
  return states;
}

}  // namespace edgewise::nn
