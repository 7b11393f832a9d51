#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <utility>

// What the layers have in common. Their parameters have the names and shapes of Python's.
namespace edgewise::nn {

/// Any function of a tensor, such as `torch::relu`. An empty one does nothing.
using Activation = std::function<at::Tensor(const at::Tensor&)>;

/// One tensor of node features, or {those of the sources, those of the destinations}.
struct NodeInputs {
  NodeInputs(at::Tensor nodes) : src(std::move(nodes)) {}  // NOLINT(misc-explicit-constructor)
  NodeInputs(at::Tensor sources, at::Tensor destinations)
      : src(std::move(sources)), dst(std::move(destinations)) {}

  at::Tensor src;
  at::Tensor dst;
};

/// One input size, or {that of the sources, that of the destinations}.
struct InputSize {
  InputSize(std::int64_t size) : src(size), dst(size) {}  // NOLINT(misc-explicit-constructor)
  InputSize(std::int64_t sources, std::int64_t destinations)
      : src(sources), dst(destinations), is_pair(true) {}

  std::int64_t src;
  std::int64_t dst;
  bool is_pair = false;
};

}  // namespace edgewise::nn
