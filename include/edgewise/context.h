#pragma once

#include <cstddef>
#include <functional>

#include "edgewise/view.h"

namespace edgewise {

/// Where and how one call runs. The library keeps no state between calls.
struct Context {
  Device device;
  /// The most CPU threads to use. Results do not depend on it.
  int threads = 1;
  /// The cudaStream_t on which CUDA work is queued.
  void* stream = nullptr;
  /// Whether a CUDA op must give the same bits on every run. CPU ops always do.
  bool deterministic = false;
  /// Returns workspace on `device`, aligned to 64 bytes. It is called on the calling thread, and
  /// the caller may free the memory, in stream order, once the op has returned.
  std::function<void*(std::size_t bytes)> allocate;
};

}  // namespace edgewise
