#pragma once

#include "edgewise/adjacency.h"
#include "edgewise/context.h"
#include "ops/problem.h"

// As in edgewise/locality.h, on checked arguments.
namespace edgewise::cpu {

bool order_by_community(const Neighbours& graph, const View& order);
void reorder_rows(const Context& context, const Neighbours& from, Ids order, const Adjacency& out);

}  // namespace edgewise::cpu
