#pragma once

#include "cpu/messages/backend.h"
#include "cuda/backend.h"
#include "ops/check.h"
#include "ops/typed_problem.h"

namespace edgewise {

/// Whether a call runs on a GPU. It is refused if this build has no kernels for one.
inline bool uses_cuda(const Checker& check) {
  if (!check.context.device.is_cuda()) return false;
  check.require(cuda::kCompiled,
                "Edgewise was built without CUDA. Build it again with nvcc on the PATH.");
  return true;
}

/// Hands a checked problem to the back end of the context's device.
template <class Problem>
void run(const Checker& check, const Problem& problem) {
  if (!uses_cuda(check)) {
    cpu::run(check.context, problem);
  } else if constexpr (cuda::kCompiled) {
    cuda::run(check.context, problem);
  }
}

}  // namespace edgewise
