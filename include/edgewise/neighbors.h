#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "edgewise/adjacency.h"
#include "edgewise/buffer.h"
#include "edgewise/context.h"

// Picks edges from the rows of a CSR or CSC adjacency. Every device picks the same ones. On a GPU
// the adjacency, the weights and the tag offsets may lie in pinned host memory.
namespace edgewise {

/// A mask has one byte per element, and weighs 1 where that is not 0.
enum class WeightType : std::uint8_t { kMask, kFloat32, kFloat64, kInt32, kInt64 };

/// The size of one weight in bytes.
constexpr int size_of(WeightType type) {
  if (type == WeightType::kMask) return 1;
  return type == WeightType::kFloat32 || type == WeightType::kInt32 ? 4 : 8;
}

struct Weights {
  Buffer values;
  WeightType type = WeightType::kFloat32;
};

/// The random choices never pick an edge of weight 0. The others list their picks best first.
enum class Choice : std::uint8_t { kDistinct, kWithReplacement, kLargest, kSmallest };

struct PickRule {
  /// How many edges to pick in each row, or -1 for all.
  std::int64_t fanout = -1;
  Choice choice = Choice::kDistinct;
  /// The random picks for seed i depend on this and on i alone.
  std::uint64_t key = 0;
  /// One for each edge id, or with `tag_offsets` for each tag.
  std::optional<Weights> weights;
  /// (rows, tags + 1): where the edges of each tag start within their row.
  std::optional<View> tag_offsets;
  /// int64 pairs (row, the id of an edge in it) that are never picked, distinct and ascending.
  std::optional<View> excluded;
};

/// The rows `seeds` of one relation, and how to pick from them. Picked ids have the seeds' type.
/// That is the adjacency's too, except that the CPU also takes int64 seeds for int32 rows.
struct PickRequest {
  Adjacency adjacency;
  View seeds;
  PickRule rule;
};

/// Makes an output: a vector of `count` ids on the context's device, which the caller then owns.
/// It is called on the calling thread.
using AllocateIds = std::function<View(DType idtype, std::int64_t count)>;

/// The picks of all requests, end to end, in arrays that were allocated in this order.
struct Picks {
  /// int64. For each request: 0, and then where the picks of each seed end among its own.
  View offsets;
  /// int64. The position of each pick in its adjacency.
  View positions;
  /// The node at its far end.
  View nodes;
  /// How many picks each request has.
  std::vector<std::int64_t> counts;
};

/// Picks from any number of relations with one id type. It waits for a GPU once, to learn the
/// counts. Bad seeds and weights are refused in the name of `caller`.
Picks pick_neighbors(const Context& context, const char* caller,
                     std::span<const PickRequest> requests, const AllocateIds& allocate);

/// Picks as whole edges. These arrays were allocated after those of the picks, in this order.
struct PickedEdges {
  Picks picks;
  /// The node that each pick was made for.
  View seeds;
  View edge_ids;
};

/// `pick_neighbors`, with the near end and the id of each edge. It runs on the CPU alone.
PickedEdges pick_edges(const Context& context, const char* caller,
                       std::span<const PickRequest> requests, const AllocateIds& allocate);

}  // namespace edgewise
