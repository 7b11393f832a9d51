#pragma once

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

// Once node features outgrow the cache, an op on the CPU waits for memory on every edge. Taking
// the rows community by community finds most neighbours' features still cached. Each row keeps its
// edges in order, so results do not change.
namespace edgewise {

/// Writes a permutation of the nodes that keeps communities together, from a square CSR or CSC.
/// Returns false, writing nothing, if that would gain little over the nodes' own order.
bool order_by_community(const Context& context, const Adjacency& adjacency, const View& order);

/// Copies the rows of `adjacency` to the views of `out`, in the order of `out.row_ids`.
/// `out` may have another id type. Without edge ids it serves only ops that do not read them.
void reorder_rows(const Context& context, const Adjacency& adjacency, const Adjacency& out);

}  // namespace edgewise
