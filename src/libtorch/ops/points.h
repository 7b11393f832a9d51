#pragma once

#include <torch/library.h>

namespace edgewise::detail {

/// Defines the searches among points, as python/edgewise/_kernels/point_ops.py does.
void define_point_ops(torch::Library& library);

}  // namespace edgewise::detail
