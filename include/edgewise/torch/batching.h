#pragma once

#include <vector>

#include "edgewise/torch/graph.h"

namespace edgewise {

/// The disjoint union. The graphs have one device and id type, and the same features; one without
/// nodes or edges needs none for them. A batch among them counts as its members.
Graph batch(const std::vector<Graph>& graphs);

/// The members of a batch, with their rows of its features.
std::vector<Graph> unbatch(const Graph& graph);

}  // namespace edgewise
