#pragma once

#include <cstdint>

#include "ops/host_device.h"

namespace edgewise {

using std::int64_t;

/// The first index from `begin` to `end` at which `holds` is false. It is true for all before.
template <class Predicate>
EDGEWISE_HOST_DEVICE int64_t first_not(int64_t begin, int64_t end, const Predicate& holds) {
  // The answers cannot be predicted, so this does not branch on them.
  for (int64_t left = end - begin; left > 0;) {
    const int64_t half = (left + 1) / 2;
    begin += half * static_cast<int64_t>(holds(begin + half - 1));
    left -= half;
  }
  return begin;
}

}  // namespace edgewise
