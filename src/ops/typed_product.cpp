#include "edgewise/typed_product.h"

#include <algorithm>

#include "cpu/runtime/wide_floats.h"
#include "ops/backend.h"

namespace edgewise {
namespace {

// Up to this size, a block and a chunk of rows stay in a core's own caches.
constexpr int64_t kMostSideOnCpu = 128;
// About what a GPU gets done while its host makes one call of a BLAS.
constexpr int64_t kMostProductsForType = std::uint64_t{1} << 27U;
// A GPU computes this many columns at once, however few there are.
constexpr int64_t kLeastSideOnGpu = 32;
// For the gradient of a batch of small blocks, a BLAS has one multiprocessor add up all the rows.
constexpr int64_t kMostSideOfSmallBlock = 64;

TypedRows typed_rows(const Checker& check, const Adjacency& types, const View& a,
                     const View& other) {
  const DType dtype = check.float_type("a", a);
  check.require(uses_cuda(check) || cpu::is_wide_float(dtype),
                "the rows must be float32 or float64.");
  check.require(a.ndim == 3 && other.ndim == 3, "rows must have the shape (rows, blocks, size).");
  return {check.structure(types, {Format::kCsc}), dtype, a.shape[1], a.shape[2], other.shape[2]};
}

}  // namespace

bool suits_typed_product(Device device, DType dtype, int64_t in, int64_t out, int64_t rows_per_type,
                         int64_t blocks) {
  if (std::min(in, out) <= 0) return false;
  if (!device.is_cuda()) return cpu::is_wide_float(dtype) && std::max(in, out) <= kMostSideOnCpu;
  if (blocks > 1 && std::max(in, out) <= kMostSideOfSmallBlock) return true;
  const int64_t products = std::max(in, kLeastSideOnGpu) * std::max(out, kLeastSideOnGpu);
  return std::max<int64_t>(rows_per_type * blocks, 1) <= kMostProductsForType / products;
}

void typed_product(const Context& context, const Adjacency& types, const View& a,
                   const View& matrices, bool transposed, const View& out) {
  const Checker check{"typed_product", context};
  const TypedRows typed = typed_rows(check, types, a, out);
  const int64_t rows = typed.types.rows.edges;
  run(check,
      TypedProductProblem{typed, check.matrix("a", a, typed.dtype, rows, typed.blocks * typed.in),
                          check.matrix("matrices", matrices, typed.dtype, types.num_dst,
                                       typed.blocks * typed.in * typed.out),
                          transposed,
                          check.matrix("out", out, typed.dtype, rows, typed.blocks * typed.out)});
}

void typed_outer(const Context& context, const Adjacency& types, const View& a, const View& b,
                 const View& out) {
  const Checker check{"typed_outer", context};
  const TypedRows typed = typed_rows(check, types, a, b);
  const int64_t rows = typed.types.rows.edges;
  run(check,
      TypedOuterProblem{typed, check.matrix("a", a, typed.dtype, rows, typed.blocks * typed.in),
                        check.matrix("b", b, typed.dtype, rows, typed.blocks * typed.out),
                        check.matrix("out", out, typed.dtype, types.num_dst,
                                     typed.blocks * typed.in * typed.out)});
}

}  // namespace edgewise
