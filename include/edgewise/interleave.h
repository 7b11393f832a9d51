#pragma once

#include <span>

#include "edgewise/buffer.h"
#include "edgewise/context.h"

namespace edgewise {

/// Rows of any type in consecutive runs, such as the edges of each graph of a batch.
struct Runs {
  Buffer rows;
  View lengths;  // int32 or int64
};

/// Writes the first run of `a`, the first of `b`, the second of `a` and so on to `out`. Both have
/// as many runs, and rows of `row_bytes`. It runs on the CPU alone.
void interleave_runs(const Context& context, const Runs& a, const Runs& b, std::int64_t row_bytes,
                     const Buffer& out);

/// Writes the `pieces` end to end to `out`, which they must fill. It runs on the CPU alone.
void join_pieces(const Context& context, std::span<const Buffer> pieces, const Buffer& out);

}  // namespace edgewise
