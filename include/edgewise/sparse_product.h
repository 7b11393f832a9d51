#pragma once

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

// The product C = A B of sparse matrices in CSR. These run on the CPU alone, and each thread needs
// a few words for every column of B. An entry of A or B that is stored twice stands for the sum.
namespace edgewise {

/// Writes the number of distinct entries in each row of C to the int64 vector `counts`.
void count_product(const Context& context, const Adjacency& a, const Adjacency& b,
                   const View& counts);

/// Writes the ascending columns of each row to `c.second`. `c.first` holds the running counts.
void list_product(const Context& context, const Adjacency& a, const Adjacency& b,
                  const Adjacency& c);

/// A matrix, and its float32 or float64 value for each edge id.
struct SparseMatrix {
  Adjacency entries;
  View values;
};

/// Writes the values of `c`, which must hold every entry of the product once.
void multiply(const Context& context, const SparseMatrix& a, const SparseMatrix& b,
              const SparseMatrix& c);

/// Writes to the values of `a` those that C B^T has at its entries, which is the gradient of a
/// product for its left factor. `c` must hold every entry of the product once.
void multiply_back(const Context& context, const SparseMatrix& a, const SparseMatrix& b,
                   const SparseMatrix& c);

}  // namespace edgewise
