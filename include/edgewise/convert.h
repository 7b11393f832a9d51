#pragma once

#include <span>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

// Changes of structure. These run on the CPU alone; on a GPU they are the framework's sorts.
namespace edgewise {

/// Sorts `coo` by source (CSR) or destination (CSC) into the views of `out`, keeping the edges of
/// a row in id order. Returns false, having written only `out.first`, if they were sorted already.
bool compress(const Context& context, const Adjacency& coo, const Adjacency& out);

/// Writes the edges of a CSR or CSC adjacency to the views of `coo`, in id order.
void expand(const Context& context, const Adjacency& compressed, const Adjacency& coo);

/// Writes the disjoint union of COO `parts` to the views of `coo`.
void concatenate(const Context& context, std::span<const Adjacency> parts, const Adjacency& coo);

}  // namespace edgewise
