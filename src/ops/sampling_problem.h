#pragma once

#include <cstdint>

#include "edgewise/neighbors.h"
#include "ops/ids.h"
#include "ops/problem.h"

// The checked arguments of the sampling ops that have a CUDA kernel.
namespace edgewise {

struct WeightArray {
  bool given;
  WeightType type;
  const void* data;
  int64_t size;
};

/// Some of the pairs of excluded edges, by their places.
struct ExcludedRun {
  std::uint32_t begin;
  std::uint32_t end;
};

/// What spares the CPU most searches among the excluded edges. Its arrays may be null.
struct ExcludedIndex {
  /// By a row's id & `row_mask`: the run that holds the pairs of all such rows.
  const ExcludedRun* runs;
  std::uint64_t row_mask;
  /// By an edge's id & `edge_mask`: a bit that is set if such an edge is excluded.
  const std::uint64_t* bits;
  std::uint64_t edge_mask;
};

/// The rows of an adjacency, and how to pick from them. See PickRule.
struct Picker {
  Neighbours graph;
  WeightArray weights;
  int64_t fanout;
  Choice choice;
  std::uint64_t key;
  Ids tag_offsets;
  const int64_t* excluded;
  int64_t num_excluded;
  ExcludedIndex index = {};
};

/// What stands in place of the count of a row that cannot be sampled.
enum PickFault : std::int8_t { kBadSeed = -1, kBadWeight = -2, kBadStructure = -3, kBadTags = -4 };

struct CountProblem {
  Picker picker;
  Ids seeds;
  int64_t num_seeds;
  int64_t* counts;
};

struct PickProblem {
  Picker picker;
  Ids seeds;
  /// Where the picks of each seed go.
  Rows slots;
  int64_t* positions;
  IdsOut nodes;
  /// On the CPU: whether the positions were picked while they were counted.
  bool has_positions = false;
};

/// `rows` of `width` visits, and room for the `slots` most frequent of each.
struct VisitsProblem {
  Ids visits;
  int64_t rows;
  int64_t width;
  int64_t slots;
  IdsOut nodes;
  IdsOut counts;
};

struct GatherProblem {
  const void* source;
  int64_t rows;
  int64_t row_bytes;
  Ids ids;
  int64_t count;
  void* out;
};

}  // namespace edgewise
