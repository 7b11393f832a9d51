#pragma once

#include <torch/library.h>

namespace edgewise {

/// Defines the ops that a model exported from Python calls, with Python's schemas. A program that
/// links edgewise::torch has them as `edgewise::spmm` and so on before `main`, with no call to
/// this.
void define_ops(torch::Library& library);

}  // namespace edgewise
