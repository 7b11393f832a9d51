#pragma once

#include <cstdint>
#include <optional>

#include "edgewise/labor.h"
#include "edgewise/neighbors.h"

// Temporal sampling, and layer-neighbour sampling with an exact fan-out. Both look at each edge of
// a row: those that are eligible race, at speeds that are their weights. Every device picks the
// same edges, except among parallel ones that share their luck. A GPU is waited for once, and may
// read the times of nodes and edges from pinned host memory.
namespace edgewise {

/// Admits what lies strictly between two times, which each seed has for itself.
struct Period {
  /// int32, int64, float32 or float64: one for each far end, or for each edge id.
  View times;
  /// int64 for integer times, else float64.
  View before;
  /// The same. By default nothing is too old.
  std::optional<View> after;
};

struct Race {
  std::optional<Period> of_nodes;
  std::optional<Period> of_edges;
  /// Whether an edge's luck is that of its far end, so that seeds tend to pick the same nodes.
  bool shares_luck = false;
  /// The fraction of the nodes whose shared luck comes from `next_key`, not from the rule's key.
  double progress = 0;
  std::uint64_t next_key = 0;
  /// Admits only what `labor` would pick from the row by this rule, which must have no rounds.
  /// It cannot be combined with weights.
  std::optional<LaborRule> thinning;
};

/// As `pick_neighbors` for one request, whose choice must be a random one, without tags.
Picks race_neighbors(const Context& context, const char* caller, const PickRequest& request,
                     const Race& race, const AllocateIds& allocate);

}  // namespace edgewise
