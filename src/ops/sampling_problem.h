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
  /// Null, or a byte for each row modulo `marks_mask` + 1, which is 0 if no such row is excluded.
  const std::uint8_t* marks = nullptr;
  std::uint64_t marks_mask = 0;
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
