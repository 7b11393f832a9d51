#pragma once

#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include <map>
#include <string>

namespace edgewise {

/// The tensors of a file from Python's `torch.save(model.state_dict(), path)`, on the CPU. If the
/// file is a checkpoint such as {"model": model.state_dict(), "epoch": 3}, `entry` is the key.
/// No code in the file runs.
std::map<std::string, at::Tensor> read_state_dict(const std::string& path,
                                                  const std::string& entry = "");

/// Copies those tensors into the module's parameters and buffers, which keep their device and
/// type. Unless every name and shape matches, it throws and changes nothing.
void load_weights(torch::nn::Module& module, const std::string& path,
                  const std::string& entry = "");

}  // namespace edgewise
