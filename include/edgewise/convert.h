#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

// Changes of structure. `compress` and `expand` also run on a GPU, for which they do not wait.
namespace edgewise {

/// Sorts `coo` by source (CSR) or destination (CSC) into the views of `out`, keeping the edges of
/// a row in id order. Returns false, having written only `out.first`, if the CPU finds that they
/// were sorted already. On the CPU, `out` may lack edge ids, and may be int32 where `coo` is int64.
bool compress(const Context& context, const Adjacency& coo, const Adjacency& out);

/// Writes the edges of a CSR or CSC adjacency to the views of `coo`, in id order.
void expand(const Context& context, const Adjacency& compressed, const Adjacency& coo);

/// Writes where each of some `rows` of a CSR or CSC adjacency starts, and where the last ends, when
/// they are put end to end. They may repeat. Returns the number of their edges.
std::int64_t measure_rows(const Context& context, const Adjacency& compressed, const View& rows,
                          const View& offsets);

/// Copies the far ends of those edges, and their ids if asked. All four views have one id type.
void copy_rows(const Context& context, const Adjacency& compressed, const View& rows,
               const View& offsets, const View& nodes, const std::optional<View>& edge_ids);

/// A float32 or float64 for each edge by its id, and room for those of the chosen edges.
struct EdgeValues {
  View all;
  View chosen;
};

/// `copy_rows`, with the values of the edges in place of their ids.
void copy_rows_with_values(const Context& context, const Adjacency& compressed, const View& rows,
                           const View& offsets, const View& nodes, const EdgeValues& values);

/// Writes one over the degree of each source or destination, or over its square root if `roots`,
/// to a column of float32 or float64. A node without edges counts as having one. CPU only.
void inverse_degrees(const Context& context, const Adjacency& adjacency, bool of_sources,
                     bool roots, const View& out);

/// Writes the disjoint union of COO `parts` to the views of `coo`.
void concatenate(const Context& context, std::span<const Adjacency> parts, const Adjacency& coo);

}  // namespace edgewise
