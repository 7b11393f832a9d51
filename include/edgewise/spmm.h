#pragma once

#include <cstdint>
#include <optional>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"
#include "edgewise/message.h"

namespace edgewise {

enum class Reduce : std::uint8_t { kSum, kMean, kMax, kMin };

struct SpmmOptions {
  /// Sum and mean: one factor for each output row.
  std::optional<View> scale;
  /// Sum and mean: added after scaling. It has one row, or one for each output row.
  std::optional<View> addend;
  /// Max and min: these receive, for each output element, the operand's row in the first winning
  /// message, or -1 where there was none. Both are int32 or both int64, in the output's shape.
  std::optional<View> lhs_winners;
  std::optional<View> rhs_winners;
};

/// Reduces messages onto destinations (CSC) or sources (CSR) without storing them.
/// A node without messages gets 0. NaN wins max and min. Combine::kDot is not taken.
void spmm(const Context& context, const Adjacency& adjacency, const Message& message, Reduce reduce,
          const View& out, const SpmmOptions& options = {});

/// The sum or mean that `spmm` makes onto the sources or destinations, to the last bit, but from
/// COO or from the rows of the other end. So a small graph that is used once needs no sort. Returns
/// false if `spmm` must do the work: on a GPU, in 16 bits, for edges that are not in id order, for
/// hubs, large sizes and rows that are not whole vectors, and for other messages than a row of the
/// far end or the edge, times at most a number or row of those.
bool spmm_unsorted(const Context& context, const Adjacency& adjacency, const Message& message,
                   Reduce reduce, Target onto, const View& out, const SpmmOptions& options = {});

/// The adjoint of max and min: zeroes `out`, then adds `values[r, c]` to
/// `out[winners[r, c], columns[c]]` wherever the winner is not -1.
/// `columns` is int64 and defaults to the identity. `out` has the accumulator type of `values`.
/// The CPU takes the rows in `order`, if given: a permutation such as `order_by_community` finds.
void scatter_winners(const Context& context, const View& values, const View& winners,
                     const std::optional<View>& columns, const View& out,
                     const std::optional<View>& order = {});

}  // namespace edgewise
