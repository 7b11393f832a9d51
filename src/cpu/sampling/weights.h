#pragma once

#include <algorithm>

#include "cpu/runtime/prefetch.h"
#include "ops/picking.h"

namespace edgewise::cpu {

/// Asks for the weights of a `row`. They are stored by edge id, so each is a cache miss.
[[gnu::always_inline]] inline void fetch_weights(const Picker& picker, const Row& row) {
  // More cache lines than this would leave the second level again before they are read.
  constexpr int64_t kMostFetched = 4096;
  if (picker.graph.edge_ids.data == nullptr || picker.tag_offsets.data != nullptr) return;
  const int bytes = size_of(picker.weights.type);
  for (int64_t at = row.begin(); at < std::min(row.end(), row.begin() + kMostFetched); ++at) {
    prefetch(picker.weights.data, id_at(picker.graph.edge_ids, at), bytes);
  }
}

}  // namespace edgewise::cpu
