#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "edgewise/torch/graph.h"

// The files of Python's save_graphs and load_graphs, which are also DGL's.
namespace edgewise {

struct GraphFile {
  std::vector<Graph> graphs;
  std::map<std::string, at::Tensor> labels;
};

/// Reads all the graphs, or those at `indices`, and all the labels, onto the CPU. It refuses a
/// graph with several types of nodes or edges, and drops the name of a single type.
GraphFile load_graphs(const std::string& path,
                      const std::optional<std::vector<std::int64_t>>& indices = std::nullopt);

/// Replaces `path` only once the new file is whole. The tensors may be on any device.
void save_graphs(const std::string& path, const std::vector<Graph>& graphs,
                 const std::map<std::string, at::Tensor>& labels = {});

}  // namespace edgewise
