#pragma once

#include <torch/arg.h>
#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <memory>
#include <utility>

#include "edgewise/spmm.h"
#include "edgewise/torch/graph.h"
#include "edgewise/torch/nn/inputs.h"

namespace edgewise::nn {

struct GINConvOptions {
  TORCH_ARG(Reduce, aggregator) = Reduce::kSum;
  TORCH_ARG(double, init_eps) = 0;
  TORCH_ARG(bool, learn_eps) = false;
  TORCH_ARG(Activation, activation);
};

/// Xu et al. (2019): h'[v] = activation(apply_func((1 + eps) h[v] + aggregator of w[e] * h[u])).
class GINConvImpl : public torch::nn::Cloneable<GINConvImpl> {
 public:
  explicit GINConvImpl(GINConvOptions given = {})
      : GINConvImpl(nullptr, nullptr, std::move(given)) {}

  /// `function` is any module from a tensor to a tensor, such as a Linear or a Sequential.
  template <class Impl>
  explicit GINConvImpl(const torch::nn::ModuleHolder<Impl>& function, GINConvOptions given = {})
      : GINConvImpl(
            function.ptr(),
            [](Module& module, const at::Tensor& h) -> at::Tensor {
              return dynamic_cast<Impl&>(module).forward(h);
            },
            std::move(given)) {}

  void reset() override;

  at::Tensor forward(const Graph& graph, const NodeInputs& features,
                     const at::Tensor& edge_weight = {}) const;

  GINConvOptions options;
  std::shared_ptr<Module> apply_func;
  at::Tensor eps;

 private:
  using Forward = at::Tensor (*)(Module&, const at::Tensor&);

  GINConvImpl(std::shared_ptr<Module> function, Forward call, GINConvOptions given);
  void register_parts();

  Forward call_;
};

TORCH_MODULE(GINConv);

}  // namespace edgewise::nn
