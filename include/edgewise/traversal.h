#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

// Searches of a square CSR, along the edges, or of a square CSC, against them. They take the edges
// of a row in their stored order, and run on the CPU alone.
namespace edgewise {

/// Node or edge ids in consecutive groups of `sizes[i]`.
struct Frontiers {
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> sizes;
  /// From a depth-first search: a Step for each edge.
  std::vector<std::int64_t> labels;
};

/// How a depth-first search passes an edge: to a new node, back from it, or to a known one.
enum class Step : std::uint8_t { kForward, kReverse, kNonTree };

/// The nodes by their distance from `sources` or, with `edges`, the edges that first reach them.
Frontiers breadth_first(const Context& context, const Adjacency& adjacency, const View& sources,
                        bool edges);

/// The nodes by the length of the longest path to them. Throws if there is a cycle.
Frontiers topological(const Context& context, const Adjacency& adjacency);

/// Searches from each source on its own. Group i holds the i-th edge of every search that has one.
Frontiers depth_first(const Context& context, const Adjacency& adjacency, const View& sources,
                      bool reverse_steps, bool nontree_steps);

/// Writes a row of int64 for each source: the fewest edges to every node, or -1. The paths from
/// `sources[i]` do not enter `barriers[i]`.
void hop_distances(const Context& context, const Adjacency& adjacency, const View& sources,
                   const std::optional<View>& barriers, const View& distances);

/// Takes the nodes in random order, and pairs each free one with a free neighbour: along the
/// heaviest edge whose float64 weight is not negative or, without weights, any. Writes the lower id
/// of each node's pair, or its own.
void match_neighbors(const Context& context, const Adjacency& adjacency,
                     const std::optional<View>& weights, std::uint64_t key, const View& clusters);

}  // namespace edgewise
