#pragma once

#include "cpu/messages/window.h"
#include "edgewise/system.h"

namespace edgewise::cpu {

/// Sums of `values`, in float32 or float64, over rows that each have an edge, and mostly few.
struct ShortRows {
  DType dtype;
  Ids offsets;  // which ascend strictly
  Source values;
  const void* scales;  // null, or a number for each of the `edges`
  Ids edge_ids;
  int64_t edges;
};

/// Writes the sums of `rows` to `out`, `stride` elements apart. They must be whole lines.
template <Isa>
void sum_short_rows(const ShortRows& problem, Range rows, void* out, int64_t stride);

}  // namespace edgewise::cpu
