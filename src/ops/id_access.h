#pragma once

#include <cstdint>

#include "ops/host_device.h"
#include "ops/problem.h"

// Reads and writes ids of either width. The per-ISA files have their own, in cpu/ids.h.
namespace edgewise {

/// An int32 or int64 array to write.
struct IdsOut {
  void* data;
  bool wide;
};

EDGEWISE_HOST_DEVICE inline int64_t load(Ids ids, int64_t index) {
  if (ids.data == nullptr) return index;
  return ids.wide ? static_cast<const int64_t*>(ids.data)[index]
                  : static_cast<const std::int32_t*>(ids.data)[index];
}

EDGEWISE_HOST_DEVICE inline void store(IdsOut ids, int64_t index, int64_t id) {
  if (ids.wide) {
    static_cast<int64_t*>(ids.data)[index] = id;
  } else {
    static_cast<std::int32_t*>(ids.data)[index] = static_cast<std::int32_t>(id);
  }
}

}  // namespace edgewise
