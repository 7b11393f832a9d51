#pragma once

#include <cstdint>
#include <optional>

#include "edgewise/context.h"
#include "edgewise/view.h"

// Short steps of a minibatch on the CPU. As several calls of torch or numpy, each would cost many
// times its work, since the kernels in between push that code out of the cache.
namespace edgewise {

/// For runs of these `lengths`, writes where each starts and where the last ends to `offsets`, and
/// the numbers from 0 to `rows`. The lengths must add up to the length of `rows`.
void lay_out_runs(const Context& context, const View& lengths, const View& offsets,
                  const View& rows);

/// Writes each of the ids in `values` to the places of `out` from its offset up to the next.
void repeat_ids(const Context& context, const View& values, const View& offsets, const View& out);

/// Writes to `counts` how many of `rows` lie in each of the runs of these `lengths`. Returns false
/// unless the rows come run by run.
bool count_in_runs(const Context& context, const View& lengths, const View& rows,
                   const View& counts);

/// Whether two neighbours among the `offsets` of CSR or CSC are equal.
bool has_empty_row(const Context& context, const View& offsets);

/// Fills `out` with uniform ids below `bound`. Each depends on `key` and on its place alone.
void draw_ids(const Context& context, std::uint64_t key, std::int64_t bound, const View& out);

/// Writes the distinct pairs (`row_of_edge[e]`, e) of `edges`, ascending, to the first rows of an
/// int64 matrix with two columns and a row for each of `edges`. Returns their number. Given
/// `wanted_rows`, it leaves out most pairs of other rows.
std::int64_t pair_with_rows(const Context& context, const View& row_of_edge, const View& edges,
                            const std::optional<View>& wanted_rows, const View& out);

}  // namespace edgewise
