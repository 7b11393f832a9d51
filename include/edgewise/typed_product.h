#pragma once

#include <cstdint>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

// Products of rows with the matrix of their type, in one call for all types. `types` is a CSC
// adjacency whose edges are the rows and whose destinations are the types. A matrix may be
// block-diagonal; a full one has one block. The CPU takes float32 and float64 alone.
namespace edgewise {

/// Whether these ops suit blocks of `in` by `out` elements, or one call of a BLAS for each type is
/// faster. On a GPU that depends on the `rows_per_type`, on average, and on the `blocks` of a row.
bool suits_typed_product(Device device, DType dtype, std::int64_t in, std::int64_t out,
                         std::int64_t rows_per_type = 0, std::int64_t blocks = 1);

/// `out[i, k] = a[i, k] @ matrices[type of i, k]`, or with `transposed` times its transpose.
///
/// `a` is (rows, blocks, in) and `out` is (rows, blocks, out). `matrices` is
/// (types, blocks, in, out), or (types, blocks, out, in) if `transposed`.
void typed_product(const Context& context, const Adjacency& types, const View& a,
                   const View& matrices, bool transposed, const View& out);

/// `out[t, k]` = the sum of `outer(a[i, k], b[i, k])` over the rows i of the type t.
///
/// `a` is (rows, blocks, in), `b` is (rows, blocks, out) and `out` is (types, blocks, in, out).
void typed_outer(const Context& context, const Adjacency& types, const View& a, const View& b,
                 const View& out);

}  // namespace edgewise
