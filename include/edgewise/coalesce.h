#pragma once

#include <cstdint>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

namespace edgewise {

/// Writes the distinct (source, destination) pairs of `coo` in ascending order, and returns their
/// number. Pair i has the edges `order[starts[i]]` to `order[starts[i + 1] - 1]`, in id order.
/// Each output needs room for every edge, and `starts` for one more. Runs on the CPU alone.
std::int64_t coalesce(const Context& context, const Adjacency& coo, const View& src,
                      const View& dst, const View& starts, const View& order);

}  // namespace edgewise
