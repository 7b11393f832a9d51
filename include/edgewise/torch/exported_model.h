#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "edgewise/torch/graph.h"

namespace edgewise {

/// One argument of a model's `forward`: a tensor, a graph, a dict of tensors, or a list of blocks.
using ModelArgument = std::variant<at::Tensor, Graph, NodeTensors, std::vector<Graph>>;

/// A model that Python's `dgl.export.save_package` compiled. It needs libtorch 2.6 or newer.
class ExportedModel {
 public:
  /// Loads the package at `path`. A package holds machine code, so load only those that you trust.
  explicit ExportedModel(const std::string& path);

  /// Runs the model on the `arguments` of its `forward`.
  ///
  /// A graph needs the types and the features of the example that the model was exported with. It
  /// may have more features, and either id type. Any other difference in a type, in a device or in
  /// a size that was fixed throws.
  ///
  /// The results are named by their keys in a dict, or by their places in a tuple: "0", "1" and so
  /// on. A single tensor is "0". Nested keys are joined with dots.
  [[nodiscard]] std::map<std::string, at::Tensor> run(
      const std::vector<ModelArgument>& arguments) const;

 private:
  struct Package;
  std::shared_ptr<Package> package_;
};

}  // namespace edgewise
