#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"
#include "edgewise/neighbors.h"

// Random walks. Every device takes the same ones. A GPU is waited for once, to refuse bad seeds and
// weights, and may read the relations from pinned host memory.
namespace edgewise {

/// A relation to walk along: its CSR, and a weight for each edge id.
struct Paths {
  Adjacency csr;
  std::optional<Weights> weights;
};

/// The walks from some seeds. One that has ended is padded with -1.
struct Walks {
  View seeds;
  /// Walk i depends on this and on i alone.
  std::uint64_t key = 0;
  /// Output, (seeds, steps + 1).
  View nodes;
  /// Output, (seeds, steps).
  std::optional<View> edges;
};

/// Step s follows `relations[metapath[s]]`, unless the walk ends first, which it does with the
/// float64 probability `stop[s]`. Those two arrays are always on the CPU.
void random_walk(const Context& context, std::span<const Paths> relations, const View& metapath,
                 const View& stop, const Walks& walks);

/// node2vec: a step back weighs 1/p, one to a node with an edge to the last one 1, and any other
/// 1/q. `pairs` holds source * nodes + destination of every edge, ascending, as int64.
void node2vec_walk(const Context& context, const Paths& paths, const View& pairs, double p,
                   double q, const Walks& walks);

/// Writes the most frequent nodes in each row of `visits` to that row of `nodes`, most frequent
/// first, and their frequencies to `counts`. Negative nodes are ignored; unused slots count 0.
void most_visited(const Context& context, const View& visits, const View& nodes,
                  const View& counts);

}  // namespace edgewise
