#include "cuda/backend.h"
#include "edgewise/system.h"

namespace edgewise {

BuildInfo build_info() {
#ifdef _OPENMP
  constexpr bool kOpenMp = true;
#else
  constexpr bool kOpenMp = false;
#endif
  return {EDGEWISE_COMPILER, kOpenMp, EDGEWISE_CUDA_VERSION, EDGEWISE_CUDA_ARCHITECTURES};
}

const char* cuda_problem(int device_index) {
  if constexpr (cuda::kCompiled) {
    return cuda::problem(device_index);
  } else {
    return "Edgewise was built without CUDA";
  }
}

}  // namespace edgewise
