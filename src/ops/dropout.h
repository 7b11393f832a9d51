#pragma once

#include <cstdint>

#include "ops/host_device.h"

// Counter-based random bits for attention dropout. A weight is dropped when its bits are below
// the threshold. Every pass and back end, the portable one in Python too, gets the same mask.
namespace edgewise {

/// MurmurHash3's finaliser, on a uint32_t or a vector of them.
template <class Bits>
EDGEWISE_HOST_DEVICE static inline Bits mix_bits(Bits bits) {
  bits = (bits ^ (bits >> 16U)) * 0x85EBCA6BU;
  bits = (bits ^ (bits >> 13U)) * 0xC2B2AE35U;
  return bits ^ (bits >> 16U);
}

template <class Bits>
EDGEWISE_HOST_DEVICE static inline Bits dropout_bits(std::uint64_t seed, std::uint64_t edge,
                                                     Bits head) {
  const std::uint64_t keyed = edge ^ seed;
  const std::uint32_t low = mix_bits(static_cast<std::uint32_t>(keyed));
  const std::uint32_t key = mix_bits(low + static_cast<std::uint32_t>(keyed >> 32U));
  return mix_bits<Bits>(head * 0x9E3779B9U + key);
}

}  // namespace edgewise
