#pragma once

#include <cstdint>

#include "ops/host_device.h"
#include "ops/problem.h"

// Reads and writes ids of either width. The functions have internal linkage, so that a
// per-ISA file cannot give its copy to callers on a processor that lacks its instructions.
namespace edgewise {

/// An int32 or int64 array to write.
struct IdsOut {
  void* data;
  bool wide;
};

EDGEWISE_HOST_DEVICE static inline int64_t id_at(Ids ids, int64_t index) {
  if (ids.data == nullptr) return index;
  return ids.wide ? static_cast<const int64_t*>(ids.data)[index]
                  : static_cast<const std::int32_t*>(ids.data)[index];
}

EDGEWISE_HOST_DEVICE static inline void set_id(IdsOut ids, int64_t index, int64_t id) {
  if (ids.wide) {
    static_cast<int64_t*>(ids.data)[index] = id;
  } else {
    static_cast<std::int32_t*>(ids.data)[index] = static_cast<std::int32_t>(id);
  }
}

/// One of 64 bits, by a number modulo 64.
EDGEWISE_HOST_DEVICE static inline std::uint64_t bit_of(int64_t number) {
  return std::uint64_t{1} << (static_cast<std::uint64_t>(number) % 64);
}

}  // namespace edgewise
