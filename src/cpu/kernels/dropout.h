#pragma once

#include <cstdint>

#include "cpu/runtime/faults.h"
#include "edgewise/system.h"

namespace edgewise::cpu {

inline constexpr int kTwisterWords = 624;

/// Draws `count` bytes from a twister's `words`, of which `used` are spent. A byte is 1 if its 53
/// bits are below `threshold`. Returns how many of the words are spent then.
template <Isa>
int draw_bytes(std::uint32_t* words, int used, std::uint64_t threshold, std::uint8_t* mask,
               int64_t count);

struct Masking {
  DType dtype;
  const void* values;
  const std::uint8_t* mask;
  double scale;
  void* out;
};

template <Isa>
void mask_values(const Masking& problem, Range range);

}  // namespace edgewise::cpu
