#pragma once

#include <cstdint>

#include "cpu/runtime/faults.h"
#include "edgewise/system.h"

namespace edgewise::cpu {

/// So many elements share a key of their random bits.
inline constexpr int64_t kDropoutRun = 256;

struct Dropout {
  DType dtype;
  const void* values;
  int64_t count;
  std::uint64_t seed;
  std::uint32_t threshold;  // see ops/dropout.h
  double keep_scale;
  void* out;
};

template <Isa>
void drop_runs(const Dropout& problem, Range runs);

}  // namespace edgewise::cpu
