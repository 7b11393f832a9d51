#pragma once

#include <cuda_runtime.h>

namespace shim {

inline constexpr unsigned kMaxThreads = 1024;

/// Runs `thread` for each of `threads`, a number of whole warps, in each block of the grid.
void run_grid(dim3 grid, unsigned threads, const std::function<void()>& thread);

}  // namespace shim
