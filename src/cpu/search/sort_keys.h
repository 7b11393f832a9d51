#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

#include "cpu/kernels/sieve.h"
#include "cpu/runtime/isa.h"

namespace edgewise::cpu {

/// Writes distinct `keys` that are not negative to `out`, in ascending order.
inline void sort_keys(std::span<const std::int64_t> keys, std::int64_t* out) {
  constexpr std::size_t kMostCounted = 400;
  if (std::ranges::is_sorted(keys)) {
    std::ranges::copy(keys, out);
    return;
  }
  std::int64_t all_bits = 0;
  for (const std::int64_t key : keys) all_bits |= key;  // NOLINT(bugprone-signed-bitwise)
  if (keys.size() > kMostCounted || all_bits > std::numeric_limits<std::int32_t>::max()) {
    std::sort(out, std::ranges::copy(keys, out).out);
    return;
  }
  // Counting the smaller keys takes more steps than sorting, but no branch that is hard to predict.
  std::int32_t narrow[kMostCounted + kSpareLanes];
  std::int32_t ranks[kMostCounted + kSpareLanes];
  std::fill_n(narrow + keys.size(), kSpareLanes, 0);
  for (std::size_t i = 0; i < keys.size(); ++i) narrow[i] = static_cast<std::int32_t>(keys[i]);
  with_isa([](auto isa) { return &count_smaller<isa()>; })(narrow, std::ssize(keys), ranks);
  for (std::size_t i = 0; i < keys.size(); ++i) out[ranks[i]] = keys[i];
}

}  // namespace edgewise::cpu
