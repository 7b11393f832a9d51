#pragma once

#include <optional>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

// The step of a relational layer: sum the neighbours of each pair of a type and a node, and
// multiply that sum by the type's matrix. The sums stay in the cache, a few at a time, where `spmm`
// and `typed_product` would store a row for each pair. CPU only, in float32 and float64.
namespace edgewise {

/// Edges that are grouped by pairs. The pairs come type by type, and then by ascending node.
struct TypedPairs {
  Adjacency edges;             ///< CSC or CSR, with a row for each pair, none of them empty
  Adjacency types;             ///< CSC without edge ids, from the pairs to their types
  View nodes;                  ///< the node of each pair
  std::optional<View> scales;  ///< what each edge multiplies its neighbour's values by
};

/// `out[node, k]` = the sum over the node's pairs of `sum[pair, k] @ matrices[type, k]`.
///
/// `values` is (neighbours, blocks, in) and `out` is (nodes, blocks, out). `matrices` is
/// (types, blocks, in, out), or (types, blocks, out, in) if `transposed`.
void typed_sum(const Context& context, const TypedPairs& pairs, const View& values,
               const View& matrices, bool transposed, const View& out);

/// `out[type, k]` = the sum over the type's pairs of `outer(sum[pair, k], rows[node, k])`.
///
/// `values` is (neighbours, blocks, in), `rows` is (nodes, blocks, out) and `out` is (types,
/// blocks, in, out).
void typed_sum_outer(const Context& context, const TypedPairs& pairs, const View& values,
                     const View& rows, const View& out);

}  // namespace edgewise
