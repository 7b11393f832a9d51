#pragma once

#include <algorithm>

#include "cpu/runtime/parallel.h"
#include "cpu/runtime/prefetch.h"
#include "ops/picking.h"

namespace edgewise::cpu {

/// `Row::survey` for a random choice by weights. It writes each edge's `Row::weight` to `out`.
Row::Survey read_weights(const Picker& picker, const Row& row, double* out);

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

// Far enough ahead to keep all of a core's line-fill buffers busy.
inline constexpr int64_t kLookahead = 32;

/// The cost of a seed, in elements. With weights, all of its edges are read.
inline int64_t seed_cost(const Picker& picker) {
  const Rows& rows = picker.graph.rows;
  return kRandomRead * (picker.weights.given ? 1 + (rows.edges / (rows.count + 1)) : 1);
}

/// The row of one `seed`. It asks for what the next ones up to `end` will need.
inline Row row_of(const Picker& picker, Ids seeds, int64_t seed, int64_t end) {
  if (picker.weights.given && seed + 4 < end) {
    const Row later(picker, id_at(seeds, seed + 4));
    for (int64_t at = 0; at < kLookahead; at += 8)
      prefetch(picker.graph.edge_ids, later.begin() + at);
    fetch_weights(picker, Row(picker, id_at(seeds, seed + 1)));
  }
  if (seed + kLookahead < end) prefetch(picker.graph.rows.offsets, id_at(seeds, seed + kLookahead));
  return {picker, id_at(seeds, seed)};
}

}  // namespace edgewise::cpu
