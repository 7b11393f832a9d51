#pragma once

#include <cstdint>
#include <optional>

#include "edgewise/context.h"
#include "edgewise/view.h"

// The products of a layer: very many rows, and one small matrix of weights. They run on the CPU
// alone, in float32 and float64. Results do not depend on the number of threads.
namespace edgewise {

/// Whether these ops beat torch's BLAS on many rows and weights of `in` by `out` elements.
/// That is known of AMD's processors, on which Intel's MKL leaves out its best kernels.
bool suits_linear(std::int64_t in, std::int64_t out);

/// `out = x @ weight + addend`, where `x` is (rows, in) and `weight` is (in, out).
/// The addend has one row, or as many as `x`.
void linear(const Context& context, const View& x, const View& weight,
            const std::optional<View>& addend, const View& out);

/// `weight_grad = transpose(grad) @ x`, which is (out, in), and `bias_grad` = the sum of the rows
/// of `grad`, as one row.
void linear_gradients(const Context& context, const View& x, const View& grad,
                      const View& weight_grad, const std::optional<View>& bias_grad);

}  // namespace edgewise
