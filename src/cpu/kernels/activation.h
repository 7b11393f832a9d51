#pragma once

#include <cstdint>

#include "edgewise/perceptron.h"
#include "edgewise/system.h"

namespace edgewise::cpu {

/// An activation of `count` numbers, in float32 or float64.
struct Activating {
  DType dtype;
  Activation activation;
  std::int64_t count;
  const void* in;
  /// If not null, `out` is this times the derivative, and may be this itself.
  const void* grad;
  void* out;
};

template <Isa>
void activate(const Activating& task);

}  // namespace edgewise::cpu
