#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "edgewise/context.h"
#include "edgewise/view.h"

// The products of a layer: very many rows, and small matrices of weights. They run on the CPU
// alone, in float32 and float64. Results do not depend on the number of threads.
namespace edgewise {

/// Whether these ops beat torch's BLAS on many rows and weights of `in` by `out` elements.
/// That is known of AMD's processors, on which Intel's MKL leaves out its best kernels.
bool suits_linear(std::int64_t in, std::int64_t out);

/// One product of a sum. `x` is (rows, in) and `weight` is (out, in).
struct LinearTerm {
  View x;
  View weight;
};

/// `out = addend + the sum of x @ transpose(weight)` over the terms, in one pass over the rows.
/// The addend is a vector that all rows share, or has the shape of `out`. It may be `out` itself.
void linear(const Context& context, std::span<const LinearTerm> terms,
            const std::optional<View>& addend, const View& out);

/// The gradients that are wanted of one term. Each needs the other operand.
struct TermGradients {
  std::optional<View> x;
  std::optional<View> weight;
  std::optional<View> x_grad;
  std::optional<View> weight_grad;
};

/// The gradients of `linear`, in one pass over `grad`. `bias_grad` is the sum of its rows.
void linear_gradients(const Context& context, const View& grad,
                      std::span<const TermGradients> terms, const std::optional<View>& bias_grad);

}  // namespace edgewise
