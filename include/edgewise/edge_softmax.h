#pragma once

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

namespace edgewise {

/// The softmax of each column of `scores` over the edges of each destination (CSC) or source (CSR).
void edge_softmax(const Context& context, const Adjacency& adjacency, const View& scores,
                  const View& out);

/// The gradient of the scores, from the softmax and its gradient.
void edge_softmax_backward(const Context& context, const Adjacency& adjacency, const View& softmax,
                           const View& grad, const View& out);

}  // namespace edgewise
