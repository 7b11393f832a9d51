#pragma once

#include <cstdint>
#include <vector>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

// New edges from those of a COO adjacency. These run on the CPU alone.
namespace edgewise {

/// Writes the distinct (source, destination) pairs of `coo` in ascending order, and returns their
/// number. Pair i has the edges `order[starts[i]]` to `order[starts[i + 1] - 1]`, in id order.
/// Each output needs room for every edge, and `starts` for one more.
std::int64_t coalesce(const Context& context, const Adjacency& coo, const View& src,
                      const View& dst, const View& starts, const View& order);

/// The pairs of different edges in a square `coo` whose second starts where the first ends, in
/// ascending order: all first edges, then all second ones. Without `backtracking`, the second must
/// not end where the first starts.
std::vector<std::int64_t> consecutive_edges(const Context& context, const Adjacency& coo,
                                            bool backtracking);

}  // namespace edgewise
