#pragma once

#include <cstdint>

#include "edgewise/view.h"

namespace edgewise {

/// Contiguous bytes in the caller's memory, for elements that a View has no type for.
struct Buffer {
  void* data = nullptr;
  std::int64_t bytes = 0;
  Device device;
};

}  // namespace edgewise
