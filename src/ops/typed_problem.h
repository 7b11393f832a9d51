#pragma once

#include "edgewise/context.h"
#include "ops/problem.h"

// The checked arguments of the typed products, and their back ends.
namespace edgewise {

/// Rows of (blocks, in) and (blocks, out) elements. They are the edges of `types`.
struct TypedRows {
  Neighbours types;
  DType dtype;
  int64_t blocks;
  int64_t in;
  int64_t out;
};

struct TypedProductProblem {
  TypedRows rows;
  const void* a;
  const void* matrices;
  bool transposed;
  void* out;
};

struct TypedOuterProblem {
  TypedRows rows;
  const void* a;
  const void* b;
  void* out;
};

namespace cpu {
void run(const Context& context, const TypedProductProblem& problem);
void run(const Context& context, const TypedOuterProblem& problem);
}  // namespace cpu

namespace cuda {
void run(const Context& context, const TypedProductProblem& problem);
void run(const Context& context, const TypedOuterProblem& problem);
}  // namespace cuda

}  // namespace edgewise