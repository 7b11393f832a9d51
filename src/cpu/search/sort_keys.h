#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>

namespace edgewise::cpu {

/// Writes distinct `keys` that are not negative to `out`, in ascending order.
inline void sort_keys(std::span<const std::int64_t> keys, std::int64_t* out) {
  using Ints [[gnu::vector_size(16)]] = std::int32_t;
  constexpr std::size_t kMostCounted = 400;
  constexpr std::size_t kGroup = 16;
  std::int64_t all_bits = 0;
  for (const std::int64_t key : keys) all_bits |= key;  // NOLINT(bugprone-signed-bitwise)
  if (keys.size() > kMostCounted || all_bits > std::numeric_limits<std::int32_t>::max()) {
    std::sort(out, std::ranges::copy(keys, out).out);
    return;
  }
  // Counting the smaller keys takes more steps than sorting, but no branch that is hard to predict.
  std::int32_t narrow[kMostCounted + kGroup];
  std::int32_t ranks[kMostCounted + kGroup];
  std::fill_n(narrow + keys.size(), kGroup, 0);
  for (std::size_t i = 0; i < keys.size(); ++i) narrow[i] = static_cast<std::int32_t>(keys[i]);
  for (std::size_t first = 0; first < keys.size(); first += kGroup) {
    Ints group[kGroup / 4];
    Ints smaller[kGroup / 4] = {};
    std::memcpy(group, narrow + first, sizeof group);
    for (std::size_t other = 0; other < keys.size(); ++other) {
      for (std::size_t i = 0; i < kGroup / 4; ++i) smaller[i] -= group[i] > narrow[other];
    }
    std::memcpy(ranks + first, smaller, sizeof smaller);
  }
  for (std::size_t i = 0; i < keys.size(); ++i) out[ranks[i]] = keys[i];
}

}  // namespace edgewise::cpu
